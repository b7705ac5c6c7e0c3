//! Where files are kept. Formats, restart and publishing are written once, on these traits.

use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// A place that holds files, such as a disk or a bucket. Give one to a file reader's or writer's
/// `store`.
///
/// A writer stages each file under a hidden name, syncs it at its checkpoints, and publishes it at
/// the end. It reads staged files back through `open`. `testing::check_store`
/// tests all that is asked here.
///
/// Report a failure that may pass as `io::Error::other(Transient::outage(cause))`. A step that
/// retries such errors then goes on from its checkpoint.
pub trait Store: Send + Sync {
    /// All files directly in a directory, staged ones too, in any order. A missing directory has
    /// none.
    fn list(&self, directory: &Path) -> io::Result<Vec<Entry>>;

    /// Opens the version of a file that is there now.
    ///
    /// # Errors
    ///
    /// [`NotFound`](io::ErrorKind::NotFound) if there is none.
    fn open(&self, path: &Path) -> io::Result<Arc<dyn Object>>;

    /// Begins a file at `path` that is to replace `target`. It starts with the first bytes of an
    /// `earlier` staged file, which may be at `path` itself, and which is gone afterwards.
    ///
    /// Whoever staged that one may still be alive. Nothing that they write from now on may reach
    /// the new file.
    fn stage(
        &self,
        path: &Path,
        target: &Path,
        earlier: Option<(&Path, u64)>,
    ) -> io::Result<Box<dyn Staged>>;

    /// Makes a staged file the target, at once and whole. Its staged name is gone afterwards.
    fn publish(&self, staged: &Path, target: &Path) -> io::Result<()>;

    /// Removes a file, if it is there.
    fn remove(&self, path: &Path) -> io::Result<()>;

    /// Makes what was published or removed beside this path survive a power loss.
    fn sync_directory(&self, _path: &Path) -> io::Result<()> {
        Ok(())
    }

    /// The files that match a pattern such as `in/*.csv`, in any order. By default only its last
    /// part may have wildcards.
    fn glob(&self, pattern: &Path) -> io::Result<Vec<Entry>> {
        let names = glob::Pattern::new(&pattern.file_name().unwrap_or_default().to_string_lossy());
        let names = names.map_err(io::Error::other)?;
        let mut entries = self.list(pattern.parent().unwrap_or(pattern))?;
        entries.retain(|entry| {
            names.matches(&entry.path.file_name().unwrap_or_default().to_string_lossy())
        });
        Ok(entries)
    }

    /// The file that a path stands for, where several paths can lead to one.
    fn resolve(&self, path: &Path) -> PathBuf {
        path.to_owned()
    }

    /// Refuses a path to which nothing can be published, before any work is done for it.
    fn check_target(&self, _path: &Path) -> io::Result<()> {
        Ok(())
    }
}

/// A file that a [`Store`] lists.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    /// The path by which it is opened.
    pub path: PathBuf,
    /// Its size in bytes.
    pub size: u64,
}

/// One version of a file.
pub trait Object: Send + Sync {
    /// Its size in bytes. `None` for a pipe, which can be read only once, from its start.
    fn size(&self) -> Option<u64>;

    /// Reads some bytes from this offset, or none at the end. If the file has changed, it gives
    /// the bytes of the version that was opened, or fails.
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize>;
}

/// A file that is being written.
pub trait Staged: Write + Send {
    /// Makes all that was written survive a power loss. `flush` need only make it readable.
    fn sync(&mut self) -> io::Result<()>;
}

/// An [`Object`] as a stream.
#[derive(Clone)]
pub struct ObjectReader {
    object: Arc<dyn Object>,
    offset: u64,
}

impl ObjectReader {
    /// Reads from the start.
    pub fn new(object: Arc<dyn Object>) -> Self {
        Self { object, offset: 0 }
    }

    /// The object's size, unless it is a pipe.
    pub fn size(&self) -> Option<u64> {
        self.object.size()
    }

    /// Checks that the version that was opened can still be read.
    ///
    /// # Errors
    ///
    /// If the file has changed.
    pub fn check(&self) -> io::Result<()> {
        self.object.read_at(&mut [], self.offset).map(drop)
    }
}

impl Read for ObjectReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.object.read_at(buffer, self.offset)?;
        self.offset += count as u64;
        match self.size() {
            Some(size) if count == 0 && !buffer.is_empty() && self.offset < size => {
                Err(io::Error::new(
                    io::ErrorKind::UnexpectedEof,
                    format!("it ended after {} of its {size} bytes", self.offset),
                ))
            }
            _ => Ok(count),
        }
    }
}

impl Seek for ObjectReader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let offset = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::Current(distance) => self.offset.checked_add_signed(distance),
            SeekFrom::End(distance) => self
                .size()
                .and_then(|size| size.checked_add_signed(distance)),
        };
        self.offset = offset.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.offset)
    }
}

impl std::fmt::Debug for ObjectReader {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "ObjectReader(at {})", self.offset)
    }
}
