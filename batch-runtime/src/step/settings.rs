use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use batch_core::error::{Result, fail};

use super::{ChunkSize, Options};
use crate::fault::{Backoff, SkipLimit};
use crate::repository::LaunchError;

const NAMES: [&str; 9] = [
    "chunk",
    "skip_limit",
    "retry_limit",
    "backoff",
    "rate_limit",
    "threads",
    "concurrency",
    "workers",
    "resume",
];

/// Changes to steps' settings for one launch. They are no part of the instance's identity.
///
/// ```
/// let mut settings = batch_runtime::Settings::default();
/// settings.set("import.chunk=1000")?;
/// assert!(settings.set("import.chunks=1000").is_err());
/// # Ok::<(), batch_runtime::Error>(())
/// ```
#[derive(Debug, Clone, Default)]
pub struct Settings(Vec<Setting>);

#[derive(Debug, Clone)]
struct Setting {
    text: String,
    step: String,
    change: Change,
    used: Arc<AtomicBool>,
}

#[derive(Debug, Clone, Copy)]
enum Change {
    Chunk(ChunkSize),
    SkipLimit(SkipLimit),
    RetryLimit(u32),
    Backoff(Backoff),
    RateLimit(Option<f64>),
    Workers(usize),
    PartitionWorkers(usize),
    ResumeByRecord,
}

impl Settings {
    /// Adds `STEP.NAME=VALUE`. A later one overrides an earlier one.
    pub fn set(&mut self, text: &str) -> Result<(), LaunchError> {
        let invalid = |why: String| {
            LaunchError::InvalidParameters(format!("the setting `{text}` is not valid: {why}"))
        };
        let parts = text
            .rsplit_once('=')
            .and_then(|(key, value)| Some((key.trim().rsplit_once('.')?, value.trim())));
        let ((step, name), value) = parts
            .ok_or_else(|| invalid("write STEP.NAME=VALUE, as in import.chunk=1000".to_owned()))?;
        let change = Change::parse(&name.replace('-', "_"), value).map_err(invalid)?;
        self.0.push(Setting {
            text: text.to_owned(),
            step: step.to_owned(),
            change,
            used: Arc::default(),
        });
        Ok(())
    }

    /// These settings followed by `later`, none of them used yet.
    pub(crate) fn and(&self, later: &Self) -> Self {
        Self(
            self.0
                .iter()
                .chain(&later.0)
                .map(|setting| Setting {
                    used: Arc::default(),
                    ..setting.clone()
                })
                .collect(),
        )
    }

    /// Each setting's step, without its key, and its text.
    pub(crate) fn steps(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|setting| {
            (
                setting.step.split('[').next().unwrap_or_default(),
                setting.text.as_str(),
            )
        })
    }

    pub(crate) fn unused(&self) -> Vec<String> {
        self.0
            .iter()
            .filter(|setting| !setting.used.load(Relaxed))
            .map(|setting| setting.text.clone())
            .collect()
    }

    pub(super) fn apply(&self, options: &mut Options) -> Result<()> {
        let names = [
            options.name.clone(),
            options.full_name(),
            options.alias.clone().unwrap_or_default(),
        ];
        for Setting {
            text, change, used, ..
        } in self
            .0
            .iter()
            .filter(|setting| names.contains(&setting.step))
        {
            used.store(true, Relaxed);
            match *change {
                Change::PartitionWorkers(count) if options.partition_workers.is_some() => {
                    options.partition_workers = Some(count)
                }
                Change::PartitionWorkers(_) if options.alias.is_none() => {
                    fail!("`{text}` does not apply: the step has no partitions")
                }
                // A partitioned step leaves the other settings to its partitions, and they leave
                // this one to it.
                Change::PartitionWorkers(_) => {}
                Change::ResumeByRecord if options.partition_workers.is_some() => {
                    options.resume_by_record = true
                }
                _ if options.partition_workers.is_some() => {}
                Change::Chunk(size) if options.chunk.is_some() => options.chunk = Some(size),
                Change::ResumeByRecord if options.chunk.is_some() => {
                    options.resume_by_record = true
                }
                Change::SkipLimit(limit) if options.skip.is_some() => {
                    options.skip_limit = Some(limit)
                }
                Change::RetryLimit(limit) if options.retries => {
                    options.retry = options.retry.clone().limit(limit)
                }
                Change::Backoff(backoff) if options.retries => {
                    options.retry = options.retry.clone().backoff(backoff)
                }
                Change::Workers(count) if options.workers.is_some() => {
                    options.workers = Some(count)
                }
                Change::RateLimit(rate) => options.rate_limit = rate,
                Change::Chunk(_) | Change::ResumeByRecord => {
                    fail!("`{text}` does not apply: the step is a tasklet")
                }
                Change::SkipLimit(_) => {
                    fail!(
                        "`{text}` does not apply: the step has no `skip = ..` to say which errors \
                         it skips"
                    )
                }
                Change::RetryLimit(_) | Change::Backoff(_) => {
                    fail!("`{text}` does not apply: the step has no `retry = ..`")
                }
                Change::Workers(_) => {
                    fail!(
                        "`{text}` does not apply: the step has no `threads` or `concurrency` to \
                         change"
                    )
                }
            }
        }
        Ok(())
    }
}

impl Change {
    fn parse(name: &str, value: &str) -> Result<Self, String> {
        fn positive<T: FromStr + PartialOrd + Default>(value: &str) -> Result<T, &'static str> {
            value
                .parse()
                .ok()
                .filter(|number| *number > T::default())
                .ok_or("write a number above 0")
        }
        Ok(match (name, value) {
            ("chunk", _) => Self::Chunk(value.parse()?),
            ("skip_limit", _) => Self::SkipLimit(value.parse()?),
            ("retry_limit", _) => Self::RetryLimit(positive(value)?),
            ("backoff", "none") => Self::Backoff(Backoff::none()),
            ("backoff", _) => Self::Backoff(Backoff::fixed(
                humantime::parse_duration(value).or(Err("write none, or a wait such as 2s"))?,
            )),
            ("rate_limit", "unlimited") => Self::RateLimit(None),
            ("rate_limit", _) => Self::RateLimit(Some(positive(value)?)),
            ("threads" | "concurrency", _) => Self::Workers(positive(value)?),
            ("workers", _) => Self::PartitionWorkers(positive(value)?),
            ("resume", "record") => Self::ResumeByRecord,
            ("resume", _) => return Err("the only value is `record`".to_owned()),
            _ => {
                return Err(format!(
                    "there is no setting `{name}`; the settings are {}",
                    NAMES.join(", ")
                ));
            }
        })
    }
}
