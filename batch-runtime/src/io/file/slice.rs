use std::sync::atomic::Ordering::Relaxed;

use serde::{Deserialize, Serialize};

use super::reader::OpenFile;
use super::{FileReader, Format};
use crate::error::{Error, ParseError, Result, fail};
use crate::item::ReadSetup;
use crate::record::Undecoded;

/// A run of whole records in a file, from [`Plan::slices`](crate::Plan::slices).
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Slice {
    pub(super) start: u64,
    pub(super) end: u64,
    pub(super) line: u64,
    /// Of the file up to `end`, so that each partition reads the bytes that were planned.
    pub(super) hash: u64,
    pub(super) state: u64,
    /// Of the whole file, since a group may reach any distance past `end`. Format version 1 has none.
    #[serde(default)]
    file_hash: Option<u64>,
}

fn changed(open: &OpenFile) -> Error {
    Error::msg(format_args!(
        "{} has changed since it was divided into slices; put it back as it was, or begin again with --new-instance",
        open.source.name
    ))
    .fatal()
}

impl<T, F: Format<T>> FileReader<F, T> {
    pub(in crate::io) fn find_slices(&mut self, count: usize) -> Result<Vec<Slice>> {
        self.files = self.list_files()?;
        let mut open = self.open_file(0)?;
        let (&[(_, size)], Some(_)) = (&self.files[..], &open.taken) else {
            fail!("only one regular file can be sliced")
        };
        let (input, mut slices) = (&mut open.input, Vec::new());
        let (mut more, mut passed) = (true, Undecoded::default());
        while more {
            let (start, line, state) = (input.offset(), input.line(), self.format.state().map_or(0, |state| *state));
            // A compressed file is longer than it looks, and its last slice takes the rest.
            let end = if slices.len() + 1 < count {
                start + size.saturating_sub(start) / (count - slices.len()) as u64
            } else {
                u64::MAX
            };
            while more && (input.offset() < end || input.offset() == start) {
                passed.clear();
                more = self
                    .format
                    .find(input, &mut passed)
                    .or_else(|error| if error.is::<ParseError>() { Ok(true) } else { Err(error) })?;
            }
            slices.push(Slice {
                start,
                end: if more { input.offset() } else { u64::MAX },
                line,
                hash: input.hash(),
                state,
                file_hash: None,
            });
        }
        input.advance_to(u64::MAX, 0)?;
        let file_hash = Some(input.hash());
        Ok(slices.into_iter().map(|slice| Slice { file_hash, ..slice }).collect())
    }

    /// Reads ahead to the slice's end, so that nothing is committed from bytes other than the planned ones.
    pub(super) fn check_slice(&mut self, setup: &ReadSetup<'_>) -> Result<()> {
        let Some(slice) = self.slice else { return Ok(()) };
        self.overlap.clone_from(&setup.overlap);
        let (end, hash) = match (&self.overlap, slice.file_hash) {
            (None, _) => (slice.end, slice.hash),
            (Some(overlap), Some(hash)) => {
                overlap.is_sliced.store(true, Relaxed);
                (u64::MAX, hash)
            }
            (Some(_), None) => {
                fail!("an earlier release made these slices, and cut groups in two; begin again with --new-instance")
            }
        };
        let mut open = self.open_file(0)?;
        open.input.advance_to(end, 0)?;
        if open.input.hash() == hash { Ok(()) } else { Err(changed(&open)) }
    }

    pub(super) fn enter_slice(&mut self, mut open: OpenFile) -> Result<OpenFile> {
        let Some(slice) = self.slice else { return Ok(open) };
        if let Some(overlap) = &self.overlap {
            overlap.follows_another.store(open.input.offset() < slice.start, Relaxed);
        }
        open.input.advance_to(slice.start, slice.line)?;
        self.format.state().into_iter().for_each(|state| *state = slice.state);
        Ok(open)
    }

    #[cold]
    pub(super) fn find_in_slice(&mut self, slice: Slice, found: &mut Undecoded) -> Result<bool> {
        let Some(open) = &mut self.open else { return Ok(false) };
        let offset = open.input.offset();
        match &self.overlap {
            Some(overlap) => overlap.is_past_end.store(offset > slice.end, Relaxed),
            None if offset < slice.end => {}
            None => return if open.input.hash() == slice.hash { Ok(false) } else { Err(changed(open)) },
        }
        self.format
            .find(&mut open.input, found)
            .map_err(|error| if error.is::<ParseError>() { error } else { error.fatal() })
    }
}
