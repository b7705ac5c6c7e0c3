//! One large file in parts that partitions read side by side.

use std::sync::atomic::Ordering::Relaxed;

use batch_core::error::{Error, Remedy, Result, fail};
use batch_core::file::{Cursor, Format, Position};
use batch_core::item::ReadSetup;
use batch_core::record::Undecoded;
use serde::{Deserialize, Serialize};

use super::{FileReader, OpenFile, fatal_unless_bad_record, or_bad_record};

/// A run of whole records in a file, from `Plan::slices`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Slice {
    pub(super) start: u64,
    pub(super) end: u64,
    line: u64,
    /// Of the text up to `end`, so that each partition reads the bytes that were planned.
    hash: u64,
    state: u64,
    /// Of the whole text, since a group may reach any distance past `end`. Format version 1 has
    /// none.
    #[serde(default)]
    file_hash: Option<u64>,
    /// Of the bytes of a file that is not text. It takes the place of both other hashes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    content_hash: Option<u64>,
    /// Of the whole file, so that rows added after the last slice has completed are not missed.
    #[serde(default)]
    size: Option<u64>,
    /// The line on which the next slice starts, in a plan of format version 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    end_line: Option<u64>,
}

impl Slice {
    /// Completes the slices of a plan that an earlier release has stored.
    pub fn upgrade(plan: &mut [Self]) {
        let mut next_line = None;
        for slice in plan.iter_mut().rev().filter(|slice| slice.size.is_none()) {
            slice.end_line = next_line.replace(slice.line);
        }
    }

    /// Format version 1 kept offsets into a text that it made of a workbook or a Parquet file, with
    /// a line for each row. Their offsets are now rows.
    fn in_rows(self, content_hash: u64) -> Self {
        let rows_before = |line: u64| line.saturating_sub(1);
        Self {
            start: rows_before(self.line),
            end: self.end_line.map_or(u64::MAX, rows_before),
            content_hash: Some(content_hash),
            ..self
        }
    }
}

fn changed<C>(open: &OpenFile<C>) -> Error {
    Error::msg(format_args!(
        "{} has changed since it was divided into slices; put it back as it was, or begin again \
         with {new_instance}",
        open.source.name,
        new_instance = Remedy::NewInstance
    ))
    .fatal()
}

impl<T, C: Cursor, F: Format<T, Cursor = C>> FileReader<F, T, C> {
    /// Divides the file into about equal runs of whole records, for [`slice`](Self::slice).
    ///
    /// # Errors
    ///
    /// If it cannot be read, or is not one regular file.
    pub fn find_slices(&mut self, count: usize) -> Result<Vec<Slice>> {
        self.files = self.list_files()?;
        self.read.is_sliced = true;
        let OpenFile {
            mut cursor,
            is_regular,
            content_hash,
            ..
        } = self.open_file(0)?;
        if self.files.len() > 1 || !is_regular {
            fail!("only one regular file can be sliced");
        }
        let mut slices = Vec::new();
        let mut passed = Undecoded::default();
        let mut more = true;
        while more {
            let Position {
                offset: start,
                line,
                state,
                ..
            } = cursor.position();
            // A compressed file is longer than it looks, and its last slice takes the rest.
            let end = match count.saturating_sub(slices.len()) {
                0 | 1 => u64::MAX,
                left => start + cursor.size().saturating_sub(start) / left as u64,
            };
            while more && (cursor.offset() < end || cursor.offset() == start) {
                passed.clear();
                more = or_bad_record(self.format.find(&mut cursor, &mut passed))?;
            }
            if !more {
                // A format may stop before a trailer, and the last slice covers that too.
                cursor.advance_to(&Position::end())?;
            }
            let end = if more { cursor.offset() } else { u64::MAX };
            let hash = cursor.position().hash;
            let size = Some(cursor.size());
            slices.push(Slice {
                start,
                end,
                line,
                hash,
                state,
                file_hash: None,
                content_hash,
                size,
                end_line: None,
            });
        }
        let file_hash = Some(cursor.position().hash);
        Ok(slices
            .into_iter()
            .map(|slice| Slice { file_hash, ..slice })
            .collect())
    }

    /// Makes sure that nothing is committed from other bytes than the planned ones. A text is read
    /// ahead for that.
    pub(super) fn check_slice(&mut self, open: &OpenFile<C>, setup: &ReadSetup<'_>) -> Result<()> {
        let Some(slice) = self.slice else {
            return Ok(());
        };
        self.overlap = setup.slice_overlap().cloned();
        let (end, hash) = match (&self.overlap, slice.file_hash) {
            (None, _) => (slice.end, slice.hash),
            (Some(overlap), Some(hash)) => {
                overlap.is_sliced.store(true, Relaxed);
                (u64::MAX, hash)
            }
            (Some(_), None) => {
                fail!(
                    "an earlier release made these slices, and cut groups in two; begin again \
                     with {new_instance}",
                    new_instance = Remedy::NewInstance
                )
            }
        };
        let is_same = match (open.content_hash, slice.content_hash) {
            (Some(now), Some(planned)) => now == planned,
            (Some(now), None) => {
                self.slice = Some(slice.in_rows(now));
                self.warn_unverified(setup.context().step_name());
                true
            }
            (None, _) => {
                let mut ahead = self.open_file(0)?.cursor;
                ahead.advance_to(&Position::new(end, 0, 0))?;
                ahead.position().hash == hash
            }
        };
        let has_its_size = slice.size.is_none_or(|size| size == open.cursor.size());
        if is_same && has_its_size {
            Ok(())
        } else {
            Err(changed(open))
        }
    }

    pub(super) fn enter_slice(&mut self) -> Result<()> {
        let (Some(slice), Some(open)) = (self.slice, &mut self.open) else {
            return Ok(());
        };
        if let Some(overlap) = &self.overlap {
            overlap
                .follows_another
                .store(open.cursor.offset() < slice.start, Relaxed);
        }
        let mut start = Position::new(slice.start, slice.line, 0);
        start.state = slice.state;
        open.cursor.advance_to(&start)
    }

    #[cold]
    pub(super) fn find_in_slice(&mut self, slice: Slice, found: &mut Undecoded) -> Result<bool> {
        let Some(open) = &mut self.open else {
            return Ok(false);
        };
        let offset = open.cursor.offset();
        match &self.overlap {
            Some(overlap) => overlap.is_past_end.store(offset > slice.end, Relaxed),
            None if offset < slice.end => {}
            None if slice.content_hash.is_some() || open.cursor.position().hash == slice.hash => {
                return Ok(false);
            }
            None => return Err(changed(open)),
        }
        self.format
            .find(&mut open.cursor, found)
            .map_err(fatal_unless_bad_record)
    }
}
