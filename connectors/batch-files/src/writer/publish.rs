//! Renaming sealed files into place, and telling a file that was published from one that was lost.
//!
//! Three things can show that a hidden file which is gone was published: the repository, once all
//! are renamed; until then a receipt beside them; and the target's own bytes.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use batch_core::error::{Remedy, Result, fail};
use batch_core::store::ObjectReader;

use super::names::Hidden;
use super::partial::{Extent, damaged, unless_gone};
use super::staging::Staging;
use crate::compression::Compression;

/// What became of the plain records when their file was sealed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    Plain,
    Compressed,
    Converted,
}

impl Staging {
    /// After a restart: the first file that is still to be renamed. All from there on must be
    /// whole.
    pub fn first_unpublished(&self, form: Form) -> Result<usize> {
        let files = &self.progress.files;
        if self.claim.is_published()? {
            return Ok(files.len());
        }
        let renamed = self
            .store()
            .open(&self.names.receipt())
            .ok()
            .and_then(|receipt| receipt.size())
            .unwrap_or(0);
        let was_published = |index: usize| {
            !self.names.exists(&self.sealed_file(index, form))
                && ((index as u64) < renamed
                    || self
                        .holds(&self.names.target(index), index, form)
                        .unwrap_or(false))
        };
        let first = (0..files.len())
            .find(|index| !was_published(*index))
            .unwrap_or(files.len());
        let is_replaced = |index: &usize| {
            self.holds(&self.names.target(*index), *index, form)
                .is_ok_and(|holds| !holds)
        };
        if let Some(index) = (0..first).find(is_replaced).filter(|_| first < files.len()) {
            fail!(
                "its publication broke off, and something else has since replaced {}, so the \
                 series would be a mixture; begin again with {new_instance}",
                self.names.target(index).display(),
                new_instance = Remedy::NewInstance
            );
        }
        for index in first..files.len() {
            let path = self.sealed_file(index, form);
            if !unless_gone(self.holds(&path, index, form), &path)? {
                return Err(damaged(&path, "does not hold what was committed"));
            }
        }
        Ok(first)
    }

    /// Whether this is the sealed file with that index.
    fn holds(&self, path: &Path, index: usize, form: Form) -> io::Result<bool> {
        let extent: Extent = self.progress.files[index];
        let file = ObjectReader::new(self.store().open(path)?);
        // Format version 1 knows only the plain records, without what closes them.
        match (self.progress.generation, form) {
            (0, Form::Converted) => Ok(true),
            (0, _) => extent.begins(Compression::of(&self.names.whole()).decompress(file)?),
            _ => Ok(file.size() == Some(extent.bytes) && extent.begins(file)?),
        }
    }

    fn sealed_file(&self, index: usize, form: Form) -> PathBuf {
        self.hidden(if form == Form::Plain {
            Hidden::Partial(index)
        } else {
            Hidden::Ready(index)
        })
    }

    /// Renames the files from this one on, and clears away all that is hidden.
    pub fn publish(&self, first: usize, form: Form) -> Result<()> {
        if !self.progress.sealed {
            return Err(super::not_passed_on("finish"));
        }
        let count = self.progress.files.len();
        if !self.claim.is_published()? {
            self.rename_from(first, form)?;
            // The end of an earlier, longer series would pass for part of this one.
            let is_stale = |path: &PathBuf| {
                self.names.is_series
                    && self.store().check_target(path).is_ok()
                    && self.names.exists(path)
            };
            let stale: Vec<PathBuf> = (count..)
                .map(|index| self.names.as_given(index))
                .take_while(is_stale)
                .collect();
            stale
                .iter()
                .rev()
                .try_for_each(|path| self.store().remove(path))?;
            self.store().sync_directory(&self.names.target(0))?;
            self.claim.record_published()?;
        }
        self.clear_hidden(form)
    }

    /// The receipt gets a byte just before each rename, and loses it again if that fails.
    fn rename_from(&self, first: usize, form: Form) -> Result<()> {
        let store = self.store();
        let receipt_path = self.names.receipt();
        let model = self.names.model(0);
        let stage_receipt = |length: usize| {
            let earlier = Some((receipt_path.as_path(), length as u64));
            store.stage(&receipt_path, &model, earlier).or_else(|_| {
                let mut receipt = store.stage(&receipt_path, &model, None)?;
                receipt.write_all(&vec![b'.'; length]).map(|()| receipt)
            })
        };
        let mut receipt = None;
        for index in first..self.progress.files.len() {
            let path = self.sealed_file(index, form);
            let size = unless_gone(store.open(&path), &path)?.size();
            if self.progress.generation > 0 && size != Some(self.progress.files[index].bytes) {
                return Err(damaged(&path, "does not hold what was committed"));
            }
            let mut open = receipt.take().map_or_else(|| stage_receipt(index), Ok)?;
            open.write_all(b".").and_then(|()| open.flush())?;
            if let Err(error) = store.publish(&path, &self.names.target(index)) {
                drop(open);
                stage_receipt(index)?.sync()?;
                return unless_gone(Err(error), &path);
            }
            receipt = Some(open);
        }
        Ok(())
    }

    fn clear_hidden(&self, form: Form) -> Result<()> {
        let store = self.store();
        let receipt = self.names.receipt();
        // Listing a directory for each of many partitions would be slow, so a first start goes by
        // name.
        if self.progress.generation != 1 || self.names.is_series {
            for directory in receipt.parent().into_iter().chain([self.names.directory()]) {
                // A drop box may not be listed, and what stays is only clutter.
                let entries = store.list(directory).unwrap_or_default();
                let mut hidden = entries
                    .iter()
                    .filter(|entry| self.names.is_hidden(&entry.path));
                hidden.try_for_each(|entry| store.remove(&entry.path))?;
            }
        } else if form != Form::Plain {
            store.remove(&self.hidden(Hidden::Partial(0)))?;
        }
        Ok(store.remove(&receipt)?)
    }
}
