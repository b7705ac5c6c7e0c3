//! Copies the log into the database on another thread while a step commits.
//!
//! SQLite does that on the committing connection, and waits for the disk twice each time. Most of
//! the copying and waiting can be done beside it; what is left for it then is only the last few
//! commits, after which the log can start over.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::sync::{Arc, Mutex, PoisonError};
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
        Self {
            path,
            seen: 0,
            thread: None,
        }
    }

    /// If the thread cannot start or a round fails, SQLite's own checkpoints still do the work.
    pub fn after_commit(&mut self, connection: &Connection) {
        if connection.total_changes() - self.seen < ROWS_PER_ROUND {
            return;
        }
        self.seen = connection.total_changes();
        if self.thread.is_none() {
            let (wake, woken) = sync_channel(0);
            let path = self.path.clone();
            let work = move || {
                let (Ok(own), Ok(file)) = (Connection::open(&path), lasting_handle(&path)) else {
                    return;
                };
                while woken.recv().is_ok()
                    && own.execute_batch("PRAGMA wal_checkpoint(PASSIVE)").is_ok()
                {
                    // SQLite leaves this to the round that reaches the end of the log, which is the
                    // committer's.
                    let _ = file.sync_data();
                }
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

/// Closing any handle to a database drops all of this process's locks on it, so one is closed only
/// once its file has been deleted.
fn lasting_handle(path: &Path) -> std::io::Result<Arc<File>> {
    static OPEN: Mutex<Vec<(PathBuf, Arc<File>)>> = Mutex::new(Vec::new());
    let mut open = OPEN.lock().unwrap_or_else(PoisonError::into_inner);
    #[cfg(unix)]
    open.retain(|(_, file)| {
        !file
            .metadata()
            .is_ok_and(|file| std::os::unix::fs::MetadataExt::nlink(&file) == 0)
    });
    if let Some((_, file)) = open.iter().find(|(own, _)| own == path) {
        return Ok(Arc::clone(file));
    }
    let file = Arc::new(File::open(path)?);
    open.push((path.to_owned(), Arc::clone(&file)));
    Ok(file)
}

impl Drop for Checkpointer {
    fn drop(&mut self) {
        if let Some((wake, thread)) = self.thread.take() {
            drop(wake);
            let _ = thread.join();
        }
    }
}
