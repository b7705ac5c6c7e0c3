//! Copies the log into the database on another thread while a step commits.
//!
//! SQLite does that on the committing connection, and waits for the disk twice each time. Most of
//! the copying and waiting can be done beside it; what is left for it then is only the last few
//! commits, after which the log can start over.

use std::path::PathBuf;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::JoinHandle;

use rusqlite::Connection;

/// The changed rows between two rounds.
const ROWS_PER_ROUND: u64 = 20_000;

pub(super) struct Checkpointer {
    path: PathBuf,
    /// The connection's count of changed rows at the last round.
    seen: u64,
    thread: Option<(SyncSender<()>, JoinHandle<()>)>,
}

impl Checkpointer {
    pub fn new(path: PathBuf) -> Self {
        Self { path, seen: 0, thread: None }
    }

    /// If the thread cannot start or a round fails, SQLite's own checkpoints still do the work.
    pub fn after_commit(&mut self, connection: &Connection) {
        if connection.total_changes() - self.seen < ROWS_PER_ROUND {
            return;
        }
        self.seen = connection.total_changes();
        if self.thread.is_none() {
            let ((wake, woken), path) = (sync_channel(0), self.path.clone());
            let work = move || {
                let Ok(own) = Connection::open(path) else { return };
                while woken.recv().is_ok() && own.execute_batch("PRAGMA wal_checkpoint(PASSIVE)").is_ok() {}
            };
            self.thread = std::thread::Builder::new()
                .name("batch-checkpoint".to_owned())
                .spawn(work)
                .ok()
                .map(|thread| (wake, thread));
        }
        if let Some((wake, _)) = &self.thread {
            let _ = wake.try_send(());
        }
    }
}

impl Drop for Checkpointer {
    fn drop(&mut self) {
        if let Some((wake, thread)) = self.thread.take() {
            drop(wake);
            let _ = thread.join();
        }
    }
}
