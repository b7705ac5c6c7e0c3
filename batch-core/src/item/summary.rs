use std::any::{Any, type_name};

use serde::{Deserialize, Serialize};

use crate::db::Db;
use crate::error::{Context, Result};

/// A step's counts, in input records and over all runs of its instance:
/// `read = written + filtered + skipped`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    /// Records taken from the input, bad ones included.
    pub read: u64,
    /// Records whose outputs were written.
    pub written: u64,
    /// Records for which the step function gave nothing.
    pub filtered: u64,
    /// Records that failed and were set aside.
    pub skipped: u64,
}

impl std::ops::AddAssign for Counts {
    fn add_assign(&mut self, more: Self) {
        self.read += more.read;
        self.written += more.written;
        self.filtered += more.filtered;
        self.skipped += more.skipped;
    }
}

/// A step's outcome, as its writer sees it at the end.
pub struct Summary<'a> {
    /// The final counts.
    pub counts: Counts,
    state: &'a dyn Any,
    db: &'a Db,
}

impl<'a> Summary<'a> {
    /// The summary of a step with this `#[state]`, or `()`.
    pub fn new(counts: Counts, state: &'a dyn Any, db: &'a Db) -> Self {
        Self { counts, state, db }
    }

    /// The step's database, outside any transaction.
    pub fn db(&self) -> &Db {
        self.db
    }

    /// The step's `#[state]`.
    pub fn state<S: Any>(&self) -> Result<&S> {
        self.state
            .downcast_ref()
            .with_context(|| format!("the step's #[state] is not a `{}`", type_name::<S>()))
    }
}
