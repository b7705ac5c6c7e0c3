//! Renaming sealed files into place, and telling a file that was published from one that was lost.
//!
//! Three things can show that a hidden file which is gone was published: the repository, once all
//! are renamed; until then a receipt beside them; and the target's own bytes.

use std::fs::{self, File, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};

use super::names::Hidden;
use super::partial::{Extent, damaged};
use super::staging::Staging;
use crate::disk;
use crate::error::{Result, fail};
use crate::io::file::compression::Compression;

/// What became of the plain records when their file was sealed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    Plain,
    Compressed,
    Converted,
}

impl Staging {
    /// After a restart: the first file that is still to be renamed. All from there on must be whole.
    pub fn first_unpublished(&self, form: Form) -> Result<usize> {
        let files = &self.progress.files;
        if self.claim.is_published()? {
            return Ok(files.len());
        }
        let renamed = fs::metadata(self.names.receipt()).map_or(0, |receipt| receipt.len());
        let was_published = |index: usize| {
            !self.sealed_file(index, form).exists()
                && ((index as u64) < renamed || self.holds(&self.names.target(index), index, form).unwrap_or(false))
        };
        let first = (0..files.len()).find(|index| !was_published(*index)).unwrap_or(files.len());
        let is_replaced =
            |index: &usize| self.holds(&self.names.target(*index), *index, form).is_ok_and(|holds| !holds);
        if let Some(index) = (0..first).find(is_replaced).filter(|_| first < files.len()) {
            fail!(
                "its publication broke off, and something else has since replaced {}, so the series would be a mixture; \
                 begin again with --new-instance",
                self.names.target(index).display()
            );
        }
        for index in first..files.len() {
            let path = self.sealed_file(index, form);
            match self.holds(&path, index, form) {
                Ok(true) => {}
                Ok(false) => return Err(damaged(&path, "does not hold what was committed")),
                Err(error) if error.kind() == io::ErrorKind::NotFound => return Err(damaged(&path, "is gone")),
                Err(error) => return Err(error.into()),
            }
        }
        Ok(first)
    }

    /// Whether this is the sealed file with that index.
    fn holds(&self, path: &Path, index: usize, form: Form) -> io::Result<bool> {
        let extent: Extent = self.progress.files[index];
        let file = File::open(path)?;
        // Format version 1 knows only the plain records, without what closes them.
        match (self.progress.generation, form) {
            (0, Form::Converted) => Ok(true),
            (0, _) => extent.begins(Compression::of(&self.names.whole()).decompress(file)?),
            _ => Ok(file.metadata()?.len() == extent.bytes && extent.begins(file)?),
        }
    }

    fn sealed_file(&self, index: usize, form: Form) -> PathBuf {
        self.hidden(if form == Form::Plain { Hidden::Partial(index) } else { Hidden::Ready(index) })
    }

    /// Renames the files from this one on, and clears away all that is hidden.
    pub fn publish(&self, first: usize, form: Form) -> Result<()> {
        let count = self.progress.files.len();
        if !self.claim.is_published()? {
            (first..count).try_for_each(|index| self.rename(index, form))?;
            // The end of an earlier, longer series would pass for part of this one.
            let is_stale = |path: &PathBuf| self.names.is_series && path.is_file();
            let stale: Vec<PathBuf> = (count..).map(|index| self.names.as_given(index)).take_while(is_stale).collect();
            stale.iter().rev().try_for_each(fs::remove_file)?;
            disk::flush_directory_of(&self.names.target(0))?;
            self.claim.record_published()?;
        }
        self.clear_hidden(form)
    }

    fn rename(&self, index: usize, form: Form) -> Result<()> {
        let path = self.sealed_file(index, form);
        let file = match File::open(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Err(damaged(&path, "is gone")),
            file => file?,
        };
        if self.progress.generation > 0 && file.metadata()?.len() != self.progress.files[index].bytes {
            return Err(damaged(&path, "does not hold what was committed"));
        }
        disk::copy_access(&self.names.model(index), &file)?;
        let receipt = OpenOptions::new().write(true).create(true).truncate(false).open(self.names.receipt())?;
        receipt.set_len(index as u64 + 1)?;
        fs::rename(&path, self.names.target(index)).or_else(|error| receipt.set_len(index as u64).and(Err(error)))?;
        Ok(())
    }

    fn clear_hidden(&self, form: Form) -> Result<()> {
        let receipt = self.names.receipt();
        // Listing a directory for each of many partitions would be slow, so a first start goes by name.
        if self.progress.generation != 1 || self.names.is_series {
            for directory in receipt.parent().into_iter().chain([self.names.directory()]) {
                remove_where(directory, |name| self.names.is_hidden(name))?;
            }
        } else if form != Form::Plain {
            disk::remove_if_present(&self.hidden(Hidden::Partial(0)))?;
        }
        Ok(disk::remove_if_present(&receipt)?)
    }
}

fn remove_where(directory: &Path, is_due: impl Fn(&std::ffi::OsStr) -> bool) -> io::Result<()> {
    let entries = match fs::read_dir(directory) {
        // A consumer may take the whole directory, and a drop box may not be listed.
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied) => {
            return Ok(());
        }
        entries => entries?,
    };
    for entry in entries {
        let entry = entry?;
        if is_due(&entry.file_name()) && !entry.file_type()?.is_dir() {
            disk::remove_if_present(&entry.path())?;
        }
    }
    Ok(())
}
