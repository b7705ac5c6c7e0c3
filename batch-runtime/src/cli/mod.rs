//! The generated command line.

mod config;
mod grammar;
mod history;
mod output;
mod partition;
mod progress;
mod remedies;
mod run;
#[cfg(feature = "dashboard")]
mod serve;
#[cfg(feature = "temporal")]
mod worker;

use std::ffi::OsString;
use std::process::ExitCode;

use batch_core::db::Database;
use batch_core::error::{Error, Result};
use clap::ArgMatches;
use config::Config;
use output::{Exit, Output};

use crate::control::{JobLauncher, JobOperator, JobRegistry};
use crate::repository::{JobRepository, LaunchError};
use crate::step::{Listener, Listeners};

/// Runs the command line for every `#[job]` in the program: `fn main() -> ExitCode { launch() }`.
pub fn launch() -> ExitCode {
    CommandLine::new().run()
}

/// The command line, for a program that wants more than [`launch`] gives.
#[derive(Debug, Default)]
#[must_use]
pub struct CommandLine {
    registry: Option<JobRegistry>,
    #[cfg(feature = "xml")]
    components: crate::xml::Components,
    listeners: Listeners,
}

impl CommandLine {
    /// The command line for every `#[job]` in the program.
    pub fn new() -> Self {
        Self::default()
    }

    /// Offers the jobs of this registry instead.
    pub fn registry(self, registry: JobRegistry) -> Self {
        Self {
            registry: Some(registry),
            ..self
        }
    }

    /// Adds a listener for every job that it runs.
    pub fn listener(mut self, listener: impl Listener + 'static) -> Self {
        self.listeners.push(listener);
        self
    }

    /// What the job definitions of `--jobs FILE` can refer to by name.
    #[cfg(feature = "xml")]
    pub fn components(self, components: crate::xml::Components) -> Self {
        Self { components, ..self }
    }

    /// Carries out the process's arguments.
    pub fn run(self) -> ExitCode {
        self.run_with(std::env::args_os())
    }

    /// Carries out these arguments, of which the first is the program's name.
    pub fn run_with(self, arguments: impl IntoIterator<Item = impl Into<OsString>>) -> ExitCode {
        let arguments: Vec<OsString> = arguments.into_iter().map(Into::into).collect();
        let output = Output::new(&arguments);
        ExitCode::from(
            self.dispatch(&arguments, &output)
                .unwrap_or_else(|error| output.failure(&error)) as u8,
        )
    }

    fn dispatch(self, arguments: &[OsString], output: &Output) -> Result<Exit> {
        let registry = self.registry.map_or_else(JobRegistry::discover, Ok)?;
        #[cfg(feature = "xml")]
        let registry = match grammar::jobs_file(arguments) {
            Some(file) => self
                .components
                .load(file)
                .and_then(|jobs| jobs.into_iter().try_fold(registry, JobRegistry::register))
                .map_err(usage_error)?,
            None => registry,
        };
        let mut grammar = grammar::command(&output.program, &registry);
        let matches = match grammar.try_get_matches_from_mut(arguments) {
            Ok(matches) => matches,
            Err(error) => return Ok(output.usage(&error)),
        };
        let Some((command, options)) = matches.subcommand() else {
            return Ok(Exit::Usage);
        };
        let session = Session {
            config: Config::load(&matches, &registry)?,
            registry,
            listeners: self.listeners,
            output,
            options,
        };
        match command {
            "run" => run::run(&session),
            "restart" => run::restart(&session),
            #[cfg(feature = "dashboard")]
            "serve" => serve::serve(&session),
            #[cfg(feature = "temporal")]
            "worker" => worker::worker(&session),
            "partition" => partition::partition(&session),
            "jobs" => history::jobs(&session),
            "list" => history::list(&session),
            "status" => history::status(&session),
            "skips" => history::skips(&session),
            "stop" => history::stop(&session),
            "abandon" => history::abandon(&session),
            "prune" => history::prune(&session),
            "schema" => history::schema(&session),
            _ => history::completions(&session, &mut grammar),
        }
    }
}

/// What every command has to work with.
struct Session<'a> {
    config: Config,
    registry: JobRegistry,
    listeners: Listeners,
    output: &'a Output,
    options: &'a ArgMatches,
}

impl Session<'_> {
    fn launcher(&self, repository: JobRepository) -> JobLauncher {
        JobLauncher::new(repository)
            .registry(self.registry.clone())
            .listeners(&self.listeners)
    }

    fn repository(&self) -> Result<JobRepository> {
        JobRepository::with_prefix(
            Database::open(&self.config.database)?,
            &self.config.table_prefix,
        )
    }

    /// For the commands that look at past runs, and so should not make a database.
    fn operator(&self) -> Result<JobOperator> {
        if Database::is_absent(&self.config.database) {
            let path = self.config.database.display();
            return Err(Error::msg(format_args!(
                "there is no database {path}, so no job has run here; name another with --database"
            )));
        }
        Ok(JobOperator::new(self.launcher(self.repository()?)))
    }

    /// A command to suggest, with what it needs to find the same repository.
    fn command(&self, words: std::fmt::Arguments<'_>) -> String {
        format!("{} {words}{}", self.output.program_path, self.config.flags)
    }
}

fn usage_error(message: impl ToString) -> Error {
    LaunchError::InvalidParameters(message.to_string()).into()
}
