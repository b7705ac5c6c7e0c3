use std::path::PathBuf;
use std::sync::Arc;

use super::{ChunkSize, Listeners};
use crate::fault::{Errors, RetryTemplate, SkipLimit, SkipPolicy};

/// All of a step that is not its function, reader or writer.
#[derive(Clone)]
pub struct Options {
    pub(crate) name: String,
    pub(crate) key: Option<String>,
    pub(crate) start_limit: Option<u32>,
    pub(crate) rerun: bool,
    pub(crate) listeners: Listeners,
    pub(crate) database: Option<PathBuf>,
    pub(crate) retry: RetryTemplate,
    pub(crate) retries: bool,
    pub(crate) rate_limit: Option<f64>,
    /// Present for a chunk step.
    pub(crate) chunk: Option<ChunkSize>,
    pub(crate) skip: Option<Arc<dyn SkipPolicy>>,
    pub(crate) skip_limit: Option<SkipLimit>,
    pub(crate) reject_file: Option<PathBuf>,
    pub(crate) sensitive: bool,
    pub(crate) resume_by_record: bool,
    /// Threads or concurrent calls, for a step that was built to have them.
    pub(crate) workers: Option<usize>,
    /// Present for a partitioned step.
    pub(crate) partition_workers: Option<usize>,
    /// For a partition: the name of the whole step, to which it answers in settings too.
    pub(crate) alias: Option<String>,
    /// For a partition: whether the whole step has a check, before which nothing may be published.
    pub(crate) is_checked_with_siblings: bool,
    /// For a tasklet whose only work is outside the job's databases.
    pub(crate) only_acts_outside: bool,
}

impl Options {
    pub(super) fn new(name: String, chunk: Option<ChunkSize>) -> Self {
        Self {
            name,
            key: None,
            start_limit: None,
            rerun: false,
            listeners: Listeners::default(),
            database: None,
            retry: RetryTemplate::new(Errors::none()),
            retries: false,
            rate_limit: None,
            chunk,
            skip: None,
            skip_limit: None,
            reject_file: None,
            sensitive: false,
            resume_by_record: false,
            workers: None,
            partition_workers: None,
            alias: None,
            is_checked_with_siblings: false,
            only_acts_outside: false,
        }
    }

    /// The name under which the step is stored.
    pub(crate) fn full_name(&self) -> String {
        match &self.key {
            Some(key) => format!("{}[{key}]", self.name),
            None => self.name.clone(),
        }
    }
}

/// The builder methods that name a step and say when it runs.
macro_rules! identity_options {
    () => {
        /// Stores the step under another name.
        pub fn name(mut self, name: impl Into<String>) -> Self {
            self.options.name = name.into();
            self
        }

        /// Tells apart the uses of a step that runs more than once in a job. It is stored as
        /// `name[key]`.
        pub fn key(mut self, key: impl std::fmt::Display) -> Self {
            self.options.key = Some(key.to_string());
            self
        }

        /// How often one instance may start the step. Default: any number of times.
        pub fn start_limit(mut self, starts: u32) -> Self {
            self.options.start_limit = Some(starts);
            self
        }

        /// Runs the step from its beginning on every restart, even if it has completed.
        pub fn rerun(mut self) -> Self {
            self.options.rerun = true;
            self
        }

        /// Adds a listener for this step alone.
        pub fn listener(mut self, listener: impl $crate::Listener + 'static) -> Self {
            self.options.listeners.push(listener);
            self
        }
    };
}

/// The builder methods that chunk steps and tasklets share.
macro_rules! work_options {
    () => {
        /// Runs the step's transaction, and so its `&Db`, on another database than the
        /// repository's.
        pub fn database(mut self, location: impl AsRef<std::path::Path>) -> Self {
            self.options.database = Some(location.as_ref().to_owned());
            self
        }

        /// Tries again after these errors. A record that cannot be read is never read again.
        pub fn retry(mut self, policy: impl $crate::RetryPolicy + 'static) -> Self {
            self.options.retry = self.options.retry.policy(policy);
            self.options.retries = true;
            self
        }

        /// Attempts in all, the first included. Default 3.
        pub fn retry_limit(mut self, attempts: u32) -> Self {
            self.options.retry = self.options.retry.limit(attempts);
            self
        }

        /// The wait between attempts. Default: exponential from 100 ms to 30 s.
        pub fn backoff(mut self, backoff: $crate::Backoff) -> Self {
            self.options.retry = self.options.retry.backoff(backoff);
            self
        }

        /// At most this many calls of the function per second, retries included.
        pub fn rate_limit(mut self, per_second: impl Into<f64>) -> Self {
            self.options.rate_limit = Some(per_second.into());
            self
        }
    };
}

pub(super) use identity_options;
pub(super) use work_options;
