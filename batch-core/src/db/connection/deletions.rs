//! Whether a step deletes rows itself, so that their absence is no loss.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::Db;

/// A watch on one connection for statements that may delete rows.
#[derive(Default)]
pub(crate) struct Deletions {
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
    pub(crate) fn deletions(&self) -> Deletions {
        Deletions {
            count: Arc::clone(&self.deletion_count),
            at_start: self.deletion_count.load(Relaxed),
        }
    }
}
