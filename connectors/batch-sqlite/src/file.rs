//! SQLite goes on committing to a file that has been deleted, and says nothing.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use batch_core::error::{Result, fail};

/// A database's path, and the file that was there when it was first opened.
#[derive(Clone)]
pub(super) struct DatabaseFile {
    pub path: PathBuf,
    id: Arc<OnceLock<(u64, u64)>>,
}

impl DatabaseFile {
    pub fn new(path: PathBuf) -> Self {
        Self {
            path,
            id: Arc::default(),
        }
    }

    /// Notes which file it is, once it exists.
    pub fn remember(&self) {
        if let Some(id) = id_of(&self.path) {
            self.id.get_or_init(|| id);
        }
    }

    pub fn verify(&self) -> Result<()> {
        if self
            .id
            .get()
            .is_some_and(|id| id_of(&self.path) != Some(*id))
        {
            fail!(
                "the database {} was deleted, moved or replaced while in use, so what is written \
                 to it would be lost; put it back or start anew, and run the program again",
                self.path.display()
            );
        }
        Ok(())
    }
}

#[cfg(unix)]
fn id_of(path: &Path) -> Option<(u64, u64)> {
    use std::os::unix::fs::MetadataExt;
    path.metadata().ok().map(|file| (file.dev(), file.ino()))
}

/// Elsewhere an open database cannot be replaced.
#[cfg(not(unix))]
fn id_of(path: &Path) -> Option<(u64, u64)> {
    path.exists().then_some((0, 0))
}
