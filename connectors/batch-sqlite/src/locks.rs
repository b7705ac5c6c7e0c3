//! Lock files in a directory beside the database. The database file itself is never locked by us,
//! because closing any handle to it would drop SQLite's own locks.

use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use batch_core::db::Lease;
use batch_core::error::{Context, Result};

pub(super) struct LockDirectory(PathBuf);

impl LockDirectory {
    pub fn beside(database: &Path) -> Self {
        let mut name = database.as_os_str().to_owned();
        name.push("-locks");
        Self(name.into())
    }

    /// The file that a writer holds while it waits for SQLite's write lock, so that a writer
    /// which commits back to back cannot take that lock again first.
    pub fn turnstile(&self) -> Result<File> {
        self.create("turn")
    }

    pub fn hold(&self, key: &str) -> Result<Box<dyn Lease>> {
        let file = self.create(&format!("{key}.lock"))?;
        file.lock()
            .with_context(|| format!("cannot lock a file in {}", self.0.display()))?;
        // A database that was deleted and made again uses the same keys.
        let _ = fs::remove_file(self.path(key, "stop"));
        Ok(Box::new(FileLease {
            paths: [self.path(key, "lock"), self.path(key, "stop")],
            _file: file,
        }))
    }

    pub fn is_held(&self, key: &str) -> Result<bool> {
        let path = self.path(key, "lock");
        let held = File::open(&path).and_then(|file| match file.try_lock_shared() {
            Ok(()) => Ok(false),
            Err(TryLockError::WouldBlock) => Ok(true),
            Err(TryLockError::Error(error)) => Err(error),
        });
        match held {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            held => held.with_context(|| format!("cannot test the lock {}", path.display())),
        }
    }

    pub fn raise_flag(&self, key: &str) -> Result<()> {
        self.create(&format!("{key}.stop")).map(drop)
    }

    pub fn flag(&self, key: &str) -> bool {
        self.path(key, "stop").exists()
    }

    fn path(&self, key: &str, extension: &str) -> PathBuf {
        self.0.join(format!("{key}.{extension}"))
    }

    fn create(&self, name: &str) -> Result<File> {
        let path = self.0.join(name);
        // Reading is enough to lock a file that another user made.
        let file = File::open(&path)
            .or_else(|_| fs::create_dir_all(&self.0).and_then(|()| File::create(&path)));
        file.with_context(|| format!("cannot create {}", path.display()))
    }
}

struct FileLease {
    paths: [PathBuf; 2],
    _file: File,
}

impl Lease for FileLease {}

impl Drop for FileLease {
    fn drop(&mut self) {
        for path in &self.paths {
            // A file that stays behind is unlocked, and so means nothing.
            let _ = fs::remove_file(path);
        }
    }
}
