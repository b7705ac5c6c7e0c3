//! Which files a reader has, and which of them it passes over.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use batch_core::error::{Result, fail};
use batch_core::file::{Cursor, Format, Position};
use batch_core::store::{Entry, ObjectReader, Store};
use xxhash_rust::xxh3::xxh3_64;

use super::{FileReader, OpenFile};

const ABSENT: &str = "absent file";

/// A larger file is not looked into to see whether it is empty. Compressed, an empty one has a
/// header, with its name.
const MAX_EMPTY_SIZE: u64 = 300;

fn name_starts_with(path: &Path, prefix: &str) -> bool {
    path.file_name()
        .is_some_and(|name| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
}

/// Whether it is the file that Excel keeps beside an open workbook.
fn is_lock_file(path: &Path) -> bool {
    name_starts_with(path, "~$")
}

/// Hidden files are passed over as a shell would, and our own partial outputs are among them.
fn visible_files(store: &dyn Store, pattern: &Path) -> Result<Vec<Entry>> {
    let mut files = store.glob(pattern)?;
    files.retain(|file| name_starts_with(pattern, ".") || !name_starts_with(&file.path, "."));
    files.sort();
    Ok(files)
}

/// The files that match a pattern, in the order of their names, without hidden files and Excel's
/// lock files.
///
/// # Errors
///
/// If there is none.
pub fn matching_files(store: &dyn Store, pattern: &Path) -> Result<Vec<Entry>> {
    let mut files = visible_files(store, pattern)?;
    files.retain(|file| !is_lock_file(&file.path));
    if files.is_empty() {
        fail!("no file matches {}", pattern.display());
    }
    Ok(files)
}

impl<F, T, C> FileReader<F, T, C> {
    pub(super) fn list_files(&self) -> Result<Vec<(PathBuf, u64)>> {
        if !self.is_glob {
            // The size only weighs several files against each other.
            return Ok(vec![(self.path.clone(), 1)]);
        }
        let files = visible_files(&*self.read.store, &self.path)?;
        if !self.is_optional && files.iter().all(|file| is_lock_file(&file.path)) {
            fail!(
                "no file matches {}; if there may be none, say .optional()",
                self.path.display()
            );
        }
        let with_total = |total: &mut u64, Entry { path, size }| {
            *total += size;
            Some((path, *total))
        };
        Ok(files.into_iter().scan(0, with_total).collect())
    }

    /// Why a file of a pattern is not read.
    fn reason_to_pass(&self, index: usize) -> Option<&'static str> {
        let (path, total) = &self.files[index];
        let before = self.files[..index].last().map_or(0, |(_, total)| *total);
        match path {
            _ if !self.is_glob || self.slice.is_some() => None,
            path if is_lock_file(path) => Some("lock file"),
            // If it cannot be read, its format will say so.
            path if total - before <= MAX_EMPTY_SIZE && self.is_empty(path).unwrap_or(false) => {
                Some("empty file")
            }
            _ => None,
        }
    }

    fn is_empty(&self, path: &Path) -> io::Result<bool> {
        let file = ObjectReader::new(self.read.store.open(path)?);
        match file.size() {
            Some(1..) => Ok((self.read.decompress)(path, Box::new(file))?.read(&mut [0])? == 0),
            size => Ok(size.is_some()),
        }
    }
}

impl<T, C: Cursor, F: Format<T, Cursor = C>> FileReader<F, T, C> {
    /// Opens the first file that is to be read, if there is one.
    pub(super) fn open_first(&mut self, at: Option<&Position>) -> Result<Option<OpenFile<C>>> {
        // A file that has come since it was found absent waits for the next instance.
        let was_absent = at.map(|at| at.ignored.rows().any(|(reason, _)| reason == ABSENT));
        if !self.files.is_empty() && was_absent != Some(true) {
            let may_be_absent =
                self.is_optional && !self.is_glob && self.slice.is_none() && at.is_none();
            let is_not_found = |error: &io::Error| error.kind() == io::ErrorKind::NotFound;
            match self.open_from(0) {
                Err(error) if may_be_absent && error.find().is_some_and(is_not_found) => {}
                opened => return opened.inspect(|first| self.hash_passed(0, first.as_ref())),
            }
        }
        self.read.tally.ignore(ABSENT, 1);
        Ok(None)
    }

    /// Opens the next file that is to be read, from this one on.
    pub(super) fn open_from(&mut self, first: usize) -> Result<Option<OpenFile<C>>> {
        for index in first..self.files.len() {
            let Some(reason) = self.reason_to_pass(index) else {
                return self.open_file(index).map(Some);
            };
            self.read.tally.ignore(reason, 1);
        }
        Ok(None)
    }

    /// Hashes each file that `open_from` has passed over as an empty text, so that a restart sees if
    /// it has been filled.
    pub(super) fn hash_passed(&mut self, first: usize, next: Option<&OpenFile<C>>) {
        for _ in first..next.map_or(self.files.len(), |next| next.index) {
            self.earlier = Position::new(0, 1, xxh3_64(&[])).after(&self.earlier);
        }
    }
}
