//! The machine's own file system.

mod disk;

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use batch_core::path;
use batch_core::store::{Entry, Object, Staged, Store};

/// The local file system, which readers and writers use unless they are given another store.
///
/// A file that is replaced keeps its mode and, where this user may set them, its owner and group.
#[derive(Debug, Clone, Copy, Default)]
pub struct LocalStore;

fn entry(path: PathBuf) -> Option<Entry> {
    let file = path.metadata().ok();
    (!file.as_ref().is_some_and(Metadata::is_dir)).then(|| Entry {
        path,
        size: file.map_or(0, |file| file.len()),
    })
}

impl Store for LocalStore {
    fn list(&self, directory: &Path) -> io::Result<Vec<Entry>> {
        match fs::read_dir(directory) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            names => names?
                .filter_map(|name| name.map(|name| entry(name.path())).transpose())
                .collect(),
        }
    }

    fn glob(&self, pattern: &Path) -> io::Result<Vec<Entry>> {
        path::refuse_url(pattern)?;
        let paths =
            glob::glob(&path::absolute(pattern).to_string_lossy()).map_err(io::Error::other)?;
        paths
            .filter_map(|path| path.map(entry).map_err(io::Error::other).transpose())
            .collect()
    }

    fn open(&self, path: &Path) -> io::Result<Arc<dyn Object>> {
        path::refuse_url(path)?;
        let file = File::open(path)?;
        Ok(Arc::new(LocalObject {
            opened: file.metadata()?,
            file: Mutex::new((file, 0)),
        }))
    }

    fn stage(
        &self,
        path: &Path,
        target: &Path,
        earlier: Option<(&Path, u64)>,
    ) -> io::Result<Box<dyn Staged>> {
        Ok(Box::new(match earlier {
            Some((earlier, length)) => LocalStaged::take_over(earlier, path, length)?,
            None => LocalStaged::create(path, target)?,
        }))
    }

    fn publish(&self, staged: &Path, target: &Path) -> io::Result<()> {
        disk::copy_access(target, &File::open(staged)?)?;
        fs::rename(staged, target)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        disk::remove_if_present(path)
    }

    fn sync_directory(&self, path: &Path) -> io::Result<()> {
        disk::flush_directory_of(path)
    }

    fn resolve(&self, path: &Path) -> PathBuf {
        path::resolve(path)
    }

    fn check_target(&self, path: &Path) -> io::Result<()> {
        disk::check_replaceable(path)
    }
}

struct LocalObject {
    /// With its offset, so that a pipe is never asked to seek.
    file: Mutex<(File, u64)>,
    opened: Metadata,
}

impl Object for LocalObject {
    fn size(&self) -> Option<u64> {
        self.opened.is_file().then_some(self.opened.len())
    }

    /// Fails as soon as the file has changed, so that no record is made of half a last line, or of
    /// two versions.
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let (file, position) = &mut *self.file.lock().unwrap_or_else(PoisonError::into_inner);
        if *position != offset {
            *position = file.seek(SeekFrom::Start(offset))?;
        }
        let count = file.read(buffer)?;
        *position += count as u64;
        let has_changed = |now: Metadata| {
            now.len() != self.opened.len() || now.modified().ok() != self.opened.modified().ok()
        };
        if self.opened.is_file() && has_changed(file.metadata()?) {
            let message = "the file changed while it was being read; when it is complete, run the \
                same command again";
            return Err(io::Error::other(message));
        }
        Ok(count)
    }
}

/// It is locked while it is open, which tells a successor that this process could still write to
/// it.
struct LocalStaged {
    file: File,
    path: PathBuf,
    is_name_synced: bool,
}

impl LocalStaged {
    fn create(path: &Path, model: &Path) -> io::Result<Self> {
        path.parent().map(fs::create_dir_all).transpose()?;
        let created = Self {
            file: disk::create_like(path, model)?,
            path: path.to_owned(),
            is_name_synced: false,
        };
        // Where there are no locks, a successor always copies.
        let _ = created.file.try_lock();
        created.check_present().map(|()| created)
    }

    /// Renames the file or, if its owner still has it open, copies it.
    fn take_over(earlier: &Path, path: &Path, length: u64) -> io::Result<Self> {
        let mut taken = Self {
            file: disk::open_own(earlier)?,
            path: path.to_owned(),
            is_name_synced: earlier == path,
        };
        let size = taken.file.metadata()?.len();
        if size < length {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        let is_free = match taken.file.try_lock() {
            Err(fs::TryLockError::Error(_)) => earlier == path,
            locked => locked.is_ok(),
        };
        // A successor that locked the file first has also renamed it, and then this fails.
        if is_free && fs::rename(earlier, path).is_ok() {
            if size > length {
                taken.file.set_len(length)?;
            }
            taken.file.seek(SeekFrom::Start(length))?;
            return Ok(taken);
        }
        earlier.metadata()?;
        let mut copy = Self::create(path, earlier)?;
        io::copy(&mut (&taken.file).take(length), &mut copy.file)?;
        copy.sync()?;
        if earlier != path {
            disk::remove_if_present(earlier)?;
        }
        Ok(copy)
    }

    /// Writes to a file that was deleted or moved still succeed, so only its name shows that.
    fn check_present(&self) -> io::Result<()> {
        self.path.metadata().map(drop)
    }
}

impl Write for LocalStaged {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Staged for LocalStaged {
    fn sync(&mut self) -> io::Result<()> {
        self.check_present()?;
        self.file.sync_data()?;
        if !self.is_name_synced {
            disk::flush_directory_of(&self.path)?;
            self.is_name_synced = true;
        }
        Ok(())
    }
}

impl Drop for LocalStaged {
    fn drop(&mut self) {
        // Closing is not enough: a child process that another thread is starting shares the lock
        // for a moment.
        let _ = self.file.unlock();
    }
}
