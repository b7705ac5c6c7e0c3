//! A partial output file: written under a name of its step's own, and trusted only as far as its hash holds.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3Default;

use crate::error::Result;
use crate::item::TailLost;

/// What a checkpoint knows of one output file.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Extent {
    pub(super) bytes: u64,
    hash: u64,
    pub(super) items: u64,
}

pub(super) struct Partial {
    file: File,
    hasher: Xxh3Default,
    bytes: u64,
}

impl Partial {
    pub fn create(path: &Path, replaces: &Path) -> io::Result<Self> {
        Ok(Self { file: create_like(path, replaces)?, hasher: Xxh3Default::new(), bytes: 0 })
    }

    /// Checks the file against its checkpoint, and cuts off what came after.
    pub fn reopen(path: &Path, extent: Extent) -> Result<Self> {
        let lost = |what: &str| {
            TailLost(format!(
                "the partial output {} {what}; put it back, or begin again with --new-instance",
                path.display()
            ))
        };
        let file = match OpenOptions::new().read(true).write(true).open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Err(lost("is gone").into()),
            file => file?,
        };
        if file.metadata()?.len() < extent.bytes {
            return Err(lost("is shorter than its checkpoint").into());
        }
        let (mut hasher, mut committed) =
            (Xxh3Default::new(), BufReader::with_capacity(256 << 10, (&file).take(extent.bytes)));
        while let block @ [_, ..] = committed.fill_buf()? {
            hasher.update(block);
            let length = block.len();
            committed.consume(length);
        }
        if extent.bytes > 0 && hasher.digest() != extent.hash {
            return Err(lost("does not hold what was committed").into());
        }
        file.set_len(extent.bytes)?;
        (&file).seek(io::SeekFrom::End(0))?;
        Ok(Self { file, hasher, bytes: extent.bytes })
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
}

/// Creates a file that is no more widely readable than the one it is to replace.
pub(super) fn create_like(path: &Path, replaces: &Path) -> io::Result<File> {
    let file = File::create(path)?;
    match fs::metadata(replaces).map(|existing| existing.permissions()) {
        Ok(permissions) if !permissions.readonly() => file.set_permissions(permissions)?,
        _ => {}
    }
    flush_folder_of(path)?;
    Ok(file)
}

/// Makes a new or changed name survive a power loss. Windows has no such call.
pub(super) fn flush_folder_of(path: &Path) -> io::Result<()> {
    match path.parent() {
        Some(folder) if cfg!(unix) => File::open(folder)?.sync_all(),
        _ => Ok(()),
    }
}

pub(super) fn absolute(path: &Path) -> PathBuf {
    std::path::absolute(path).unwrap_or_else(|_| path.to_owned())
}
