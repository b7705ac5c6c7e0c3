//! One hidden file: written under a name of its owner's, and trusted only as far as its hash holds.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use batch_core::error::{Error, Remedy, Result};
use batch_core::item::TailLost;
use batch_core::store::{ObjectReader, Staged, Store};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3Default;

/// What a checkpoint knows of one output file.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Extent {
    pub bytes: u64,
    pub hash: u64,
    pub items: u64,
}

impl Extent {
    /// Whether `content` begins with these bytes.
    pub fn begins(&self, content: impl Read) -> io::Result<bool> {
        let (hasher, bytes) = hash(content.take(self.bytes))?;
        Ok(bytes == self.bytes && hasher.digest() == self.hash)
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
    TailLost(format!(
        "the partial output {path} {how}; put it back, or begin again with {new_instance}",
        new_instance = Remedy::NewInstance
    ))
    .into()
}

/// Says of a missing hidden file what that means.
pub(super) fn unless_gone<T>(result: io::Result<T>, path: &Path) -> Result<T> {
    result.map_err(|error| {
        if error.kind() == io::ErrorKind::NotFound {
            damaged(path, "is gone")
        } else {
            error.into()
        }
    })
}

pub(super) struct Partial {
    file: Box<dyn Staged>,
    pub path: PathBuf,
    hasher: Xxh3Default,
    bytes: u64,
}

impl Partial {
    pub fn create(store: &dyn Store, path: PathBuf, target: &Path) -> Result<Self> {
        Ok(Self {
            file: store.stage(&path, target, None)?,
            path,
            hasher: Xxh3Default::new(),
            bytes: 0,
        })
    }

    /// Checks a file against its checkpoint, and goes on from there under this owner's name.
    pub fn resume(
        store: &dyn Store,
        earlier: &Path,
        path: PathBuf,
        target: &Path,
        extent: Extent,
    ) -> Result<Self> {
        let content = ObjectReader::new(unless_gone(store.open(earlier), earlier)?);
        let (hasher, bytes) = hash(content.take(extent.bytes))?;
        if bytes < extent.bytes {
            return Err(damaged(earlier, "is shorter than its checkpoint"));
        }
        if bytes > 0 && hasher.digest() != extent.hash {
            return Err(damaged(earlier, "does not hold what was committed"));
        }
        Ok(Self {
            file: unless_gone(store.stage(&path, target, Some((earlier, bytes))), earlier)?,
            path,
            hasher,
            bytes,
        })
    }

    pub fn sync(&mut self) -> Result<()> {
        unless_gone(self.file.sync(), &self.path)
    }

    pub fn extent(&self, items: u64) -> Extent {
        Extent {
            bytes: self.bytes,
            hash: self.hasher.digest(),
            items,
        }
    }
}

impl Write for Partial {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.file.write(bytes)?;
        self.hasher.update(&bytes[..count]);
        self.bytes += count as u64;
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
