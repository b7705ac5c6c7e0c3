//! One hidden file: written under a name of its owner's, and trusted only as far as its hash holds.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3Default;

use crate::disk;
use crate::error::{Error, Result};
use crate::item::TailLost;

/// What a checkpoint knows of one output file.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Extent {
    pub bytes: u64,
    pub hash: u64,
    pub items: u64,
}

impl Extent {
    /// Of all that `content` gives.
    pub fn of(content: impl Read, items: u64) -> io::Result<Self> {
        let (hasher, bytes) = hash(content)?;
        Ok(Self { bytes, hash: hasher.digest(), items })
    }

    /// Whether `content` begins with these bytes.
    pub fn begins(&self, content: impl Read) -> io::Result<bool> {
        let found = Self::of(content.take(self.bytes), self.items)?;
        Ok(found.bytes == self.bytes && found.hash == self.hash)
    }
}

fn hash(content: impl Read) -> io::Result<(Xxh3Default, u64)> {
    let mut content = BufReader::with_capacity(128 << 10, content);
    let mut hasher = Xxh3Default::new();
    let mut bytes = 0;
    while let block @ [_, ..] = content.fill_buf()? {
        hasher.update(block);
        let length = block.len();
        content.consume(length);
        bytes += length as u64;
    }
    Ok((hasher, bytes))
}

pub(super) fn damaged(path: &Path, how: &str) -> Error {
    let path = path.display();
    TailLost(format!("the partial output {path} {how}; put it back, or begin again with --new-instance")).into()
}

/// It is locked while it is open, which tells a successor that this process could still write to it.
pub(super) struct Partial {
    file: File,
    path: PathBuf,
    hasher: Xxh3Default,
    bytes: u64,
}

impl Partial {
    pub fn create(path: PathBuf, model: &Path) -> Result<Self> {
        let file = disk::create_like(&path, model)?;
        Self { file, path, hasher: Xxh3Default::new(), bytes: 0 }.locked()
    }

    /// Opens this owner's own file, checks it against its checkpoint, and cuts off what came after.
    pub fn reopen(path: PathBuf, extent: Extent) -> Result<Self> {
        Self::verified(path, extent)?.locked()?.cut()
    }

    /// Makes an earlier owner's file this one's. If that owner still has it open, what was committed
    /// is copied, so that nothing it writes when it wakes can reach the new file.
    pub fn take_over(earlier: PathBuf, path: PathBuf, extent: Extent) -> Result<Self> {
        let mut earlier = Self::verified(earlier, extent)?;
        if earlier.file.try_lock().is_ok() && fs::rename(&earlier.path, &path).is_ok() {
            earlier.path = path;
            return earlier.cut();
        }
        let mut copy = Self::create(path, &earlier.path)?;
        (&earlier.file).rewind()?;
        io::copy(&mut (&earlier.file).take(extent.bytes), &mut copy.file)?;
        copy.flush()?;
        disk::flush_directory_of(&copy.path)?;
        disk::remove_if_present(&earlier.path)?;
        copy.hasher = earlier.hasher.clone();
        copy.bytes = extent.bytes;
        Ok(copy)
    }

    fn verified(path: PathBuf, extent: Extent) -> Result<Self> {
        let file = match disk::open_own(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Err(damaged(&path, "is gone")),
            file => file?,
        };
        let (hasher, bytes) = hash((&file).take(extent.bytes))?;
        if bytes < extent.bytes {
            return Err(damaged(&path, "is shorter than its checkpoint"));
        }
        if bytes > 0 && hasher.digest() != extent.hash {
            return Err(damaged(&path, "does not hold what was committed"));
        }
        Ok(Self { file, path, hasher, bytes })
    }

    /// A successor that locked the file first has also renamed it. Where there are no locks, it copies.
    fn locked(self) -> Result<Self> {
        if let Err(fs::TryLockError::WouldBlock) = self.file.try_lock() {
            return Err(damaged(&self.path, "is locked by another process"));
        }
        self.check_present().map(|()| self)
    }

    fn cut(mut self) -> Result<Self> {
        if self.file.metadata()?.len() > self.bytes {
            self.file.set_len(self.bytes)?;
        }
        self.file.seek(io::SeekFrom::Start(self.bytes))?;
        Ok(self)
    }

    /// Writes to a file that was deleted or moved still succeed, so only its name shows that.
    pub fn check_present(&self) -> Result<()> {
        if self.path.try_exists()? { Ok(()) } else { Err(damaged(&self.path, "is gone")) }
    }

    pub fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.file.write_all(bytes)?;
        self.hasher.update(bytes);
        self.bytes += bytes.len() as u64;
        Ok(())
    }

    pub fn flush(&self) -> io::Result<()> {
        self.file.sync_data()
    }

    pub fn extent(&self, items: u64) -> Extent {
        Extent { bytes: self.bytes, hash: self.hasher.digest(), items }
    }

    /// The file, to be read from its start.
    pub fn content(&self) -> io::Result<&File> {
        (&self.file).rewind().map(|()| &self.file)
    }
}

impl Drop for Partial {
    fn drop(&mut self) {
        // Closing is not enough: a child process that another thread is starting shares the lock for a moment.
        let _ = self.file.unlock();
    }
}
