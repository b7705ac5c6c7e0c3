//! Where partitions run.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fmt, thread};

use batch_core::error::{Error, Failure, Result};
use batch_core::stop::StopSignal;

use super::PartitionSet;
use crate::repository::Status;

#[derive(Debug, Clone, Default)]
pub(crate) enum Placement {
    /// On threads of this process.
    #[default]
    Local,
    /// In processes that something else starts, each told its index.
    External,
    /// Wherever an engine sends them.
    #[cfg_attr(not(feature = "temporal"), allow(dead_code))]
    Dispatched(Arc<dyn Dispatcher>),
    /// This process is a worker, and runs one partition and no other step.
    Assigned(Arc<Assignment>),
}

/// The partitions to be run elsewhere. It holds only identifiers.
#[cfg_attr(not(feature = "temporal"), allow(dead_code))]
pub(crate) struct Order<'a> {
    pub execution: i64,
    pub step: &'a str,
    pub key: i64,
    pub indexes: &'a [usize],
}

pub(crate) trait Dispatcher: fmt::Debug + Send + Sync {
    /// Returns when each partition has ended or been given up. The repository says how.
    fn dispatch(&self, order: &Order<'_>, stop: &StopSignal) -> Result<()>;
}

#[derive(Debug)]
pub(crate) struct Assignment {
    pub step: String,
    /// The step's key, so that an order from another repository's execution of the same number is
    /// refused.
    pub key: i64,
    pub index: usize,
    pub outcome: Mutex<Option<Result<()>>>,
}

impl PartitionSet<'_> {
    pub(super) fn run_all(&self, workers: usize) -> Result<()> {
        let environment = self.environment;
        let order = |indexes| Order {
            execution: environment.owner.execution,
            step: self.name,
            key: self.key,
            indexes,
        };
        match &environment.placement {
            Placement::Local | Placement::Assigned(_) => self.run_here(workers),
            // A dry run's transaction exists only in this process.
            _ if environment.dry_run => self.run_here(workers),
            Placement::Dispatched(dispatcher) => {
                let indexes = self.still_to_do()?;
                self.relaying_stop(|| dispatcher.dispatch(&order(&indexes), &environment.stop))
            }
            Placement::External => {
                let count = self.still_to_do()?.len();
                tracing::info!(step = self.name, count, "waiting for partitions");
                self.relaying_stop(|| self.wait_for_others())
            }
        }
    }

    /// One partition's failure does not hold up the others.
    fn run_here(&self, workers: usize) -> Result<()> {
        let next = AtomicUsize::new(0);
        let span = tracing::Span::current();
        let work = || {
            let due = std::iter::repeat_with(|| next.fetch_add(1, Relaxed))
                .take_while(|index| *index < self.parts.len());
            let failure = |index| {
                self.environment
                    .stop
                    .check()
                    .and_then(|()| Failure::catch(|| self.run(index)))
                    .err()
                    .map(|error| (index, error))
            };
            span.in_scope(|| due.filter_map(failure).collect::<Vec<_>>())
        };
        let mut failures = thread::scope(|scope| -> Result<_> {
            let others = (1..workers.min(self.parts.len()))
                .map(|_| thread::Builder::new().spawn_scoped(scope, work))
                .collect::<Result<Vec<_>, _>>()?;
            let mut failures = work();
            failures.extend(
                others
                    .into_iter()
                    .flat_map(|other| other.join().unwrap_or_default()),
            );
            Ok(failures)
        })?;
        failures.sort_by_key(|(index, error)| (error.is_stop(), *index));
        let failed = failures
            .iter()
            .filter(|(_, error)| !error.is_stop())
            .count();
        let summarize = |error: Error| {
            if failed > 1 {
                error.context(format_args!("{failed} partitions failed"))
            } else {
                error
            }
        };
        failures
            .into_iter()
            .next()
            .map_or(Ok(()), |(_, error)| Err(summarize(error)))
    }

    /// The partitions that have not completed. Those that have are listed in this execution too.
    fn still_to_do(&self) -> Result<Vec<usize>> {
        let repository = &self.environment.repository;
        let mut indexes = Vec::new();
        for index in 0..self.parts.len() {
            match self
                .environment
                .record_of(&self.name_of(index), Some(self.key))?
            {
                Some(record) if record.status == Status::Completed => {
                    repository.replay_step(&self.environment.owner, record.key)?
                }
                _ => indexes.push(index),
            }
        }
        Ok(indexes)
    }

    fn wait_for_others(&self) -> Result<()> {
        let repository = &self.environment.repository;
        let owner = &self.environment.owner;
        while repository.partition_counts(owner.execution, self.key)?.0 < self.parts.len() {
            self.environment.stop.sleep(Duration::from_millis(200))?;
        }
        Ok(())
    }

    /// Workers learn of a stop from the repository, so one that began here, as a signal, is written
    /// there.
    fn relaying_stop(&self, wait: impl FnOnce() -> Result<()>) -> Result<()> {
        let repository = &self.environment.repository;
        let owner = &self.environment.owner;
        let waited = wait();
        if self.environment.stop.is_raised() {
            repository.request_stop(owner.execution)?;
            // Ending the execution would refuse the chunks in hand, and their effects would be
            // repeated.
            for _ in 0..300 {
                if repository.partition_counts(owner.execution, self.key)?.1 == 0 {
                    break;
                }
                thread::sleep(Duration::from_millis(100));
            }
        }
        waited
    }
}
