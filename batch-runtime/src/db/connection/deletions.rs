//! Whether a step deletes rows itself, so that their absence is no loss.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::Db;

/// A watch on one connection for statements that may delete rows.
#[derive(Default)]
pub(in crate::db) struct Deletions {
    count: Arc<AtomicU64>,
    at_start: u64,
}

impl Deletions {
    pub fn any(&self) -> bool {
        self.count.load(Relaxed) > self.at_start
    }
}

impl Db {
    /// Begins to watch.
    pub(in crate::db) fn deletions(&self) -> Deletions {
        Deletions {
            count: Arc::clone(&self.deletion_count),
            at_start: self.deletion_count.load(Relaxed),
        }
    }
}
