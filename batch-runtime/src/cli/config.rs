//! Settings from the command line, the environment and `batch.toml`, in that order of precedence.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use batch_core::error::Result;
use clap::ArgMatches;
use clap::parser::ValueSource;
use serde::Deserialize;

use super::output::shell_word;
use super::usage_error;
use crate::control::JobRegistry;
use crate::repository::JobRepository;
use crate::step::Settings;

type StepSettings = BTreeMap<String, BTreeMap<String, toml::Value>>;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    database: Option<String>,
    table_prefix: Option<String>,
    #[serde(default)]
    jobs: BTreeMap<String, StepSettings>,
}

pub(super) struct Config {
    pub database: PathBuf,
    pub table_prefix: String,
    /// The flags that led to this repository, to repeat in suggested commands.
    pub flags: String,
    jobs: BTreeMap<String, StepSettings>,
}

impl Config {
    pub fn load(matches: &ArgMatches, registry: &JobRegistry) -> Result<Self> {
        let named = matches.get_one::<PathBuf>("config").map(PathBuf::as_path);
        let path = named.or(Some(Path::new("batch.toml")).filter(|default| default.exists()));
        let file = path
            .map(|path| {
                read(path, registry)
                    .map_err(|why| usage_error(format!("{}: {why}", path.display())))
            })
            .transpose()?
            .unwrap_or_default();
        let beside_the_file = |database: String| match path.and_then(Path::parent) {
            Some(directory) if !database.contains(':') => directory.join(database),
            _ => database.into(),
        };
        let typed = ["database", "table-prefix", "config", "jobs"]
            .into_iter()
            .filter_map(|flag| {
                let value = matches.try_get_raw(flag).ok()??.next()?.to_string_lossy();
                let value = shell_word(&value);
                (matches.value_source(flag) == Some(ValueSource::CommandLine))
                    .then(|| format!(" --{flag} {value}"))
            });
        Ok(Self {
            database: matches
                .get_one("database")
                .cloned()
                .or(file.database.map(beside_the_file))
                .unwrap_or(JobRepository::DEFAULT_LOCATION.into()),
            table_prefix: matches
                .get_one("table-prefix")
                .cloned()
                .or(file.table_prefix)
                .unwrap_or(JobRepository::DEFAULT_PREFIX.into()),
            flags: typed.collect(),
            jobs: file.jobs,
        })
    }

    pub fn settings<'a>(
        &self,
        job: &str,
        typed: impl IntoIterator<Item = &'a String>,
    ) -> Result<Settings> {
        let mut settings = Settings::default();
        for (step, values) in self.jobs.get(job).into_iter().flatten() {
            for (name, value) in values {
                let value = value
                    .as_str()
                    .map_or_else(|| serde_json::json!(value).to_string(), str::to_owned);
                settings.set(&format!("{step}.{name}={value}"))?;
            }
        }
        let from_environment = std::env::var("BATCH_SET").unwrap_or_default();
        from_environment
            .split([',', ' '])
            .filter(|setting| !setting.is_empty())
            .try_for_each(|setting| settings.set(setting))?;
        typed
            .into_iter()
            .try_for_each(|setting| settings.set(setting))?;
        Ok(settings)
    }
}

fn read(path: &Path, registry: &JobRegistry) -> Result<File> {
    let text = std::fs::read_to_string(path)?;
    // The library's own message quotes the line, which may hold a password.
    let file: File = toml::from_str(&text).map_err(|error| {
        let line = error.span().map_or(0, |span| {
            text.bytes()
                .take(span.start)
                .filter(|byte| *byte == b'\n')
                .count()
        });
        format!("line {}: {}", line + 1, error.message())
    })?;
    file.jobs
        .keys()
        .try_for_each(|job| registry.find(job).map(drop))?;
    Ok(file)
}
