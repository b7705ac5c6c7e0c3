use serde::{Deserialize, Serialize};

use super::{FileReader, Format};
use crate::error::{ParseError, Result, fail};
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
            });
        }
        Ok(slices)
    }
}
