//! Telling a bad record from an outage and from a reader that is stuck, by the reader's position.

use serde::Serialize;

use crate::error::{Error, ParseError, Phase, Result, Transient};
use crate::record::stored;
use crate::step::Options;
use crate::step::chunk::records::Origins;

/// How many errors in a row a reader may give that does not show where it is.
const MAX_REPEATS: u32 = 1000;

/// A reader has failed between two records. The step may open it again at its checkpoint.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(in crate::step) struct Interrupted(#[source] pub crate::BoxError);

/// What a failed read did to the reader's checkpoint.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::step) enum Moved {
    Yes,
    No,
    /// Its checkpoint is `()`.
    Unknown,
}

impl Moved {
    pub fn between<T: Serialize>(before: Option<T>, after: impl FnOnce() -> T) -> Result<Self> {
        let Some(before) = before else { return Ok(Self::Yes) };
        Ok(match stored::to_text(&after())? {
            after if after == "()" => Self::Unknown,
            after if after == stored::to_text(&before)? => Self::No,
            _ => Self::Yes,
        })
    }
}

/// Watches read errors as they come, to end a chunk at one that will fail the step.
pub(in crate::step) struct ReadErrors<'a> {
    options: &'a Options,
    /// The last error's message and line.
    last: Option<(String, Option<u64>)>,
    /// The errors in a row after which the reader stood where it was.
    repeats: u32,
    /// The index that the next item will have if it follows that error directly.
    next_index: Option<usize>,
}

impl<'a> ReadErrors<'a> {
    pub fn new(options: &'a Options) -> Self {
        Self { options, last: None, repeats: 0, next_index: None }
    }

    pub fn are_tolerated(&self) -> bool {
        self.options.is_tolerant()
    }

    /// Whether the error is transient and took no record with it, so that it must not be counted or skipped.
    pub fn is_no_record(&self, error: &Error, moved: Moved) -> bool {
        let is_transient = || error.is::<Transient>() || self.options.retry.covers(error, 1);
        moved != Moved::Yes && !error.is::<ParseError>() && is_transient()
    }

    /// Adds the error of the chunk's last record to its list, and says whether reading should end with it.
    pub fn is_last(
        &mut self,
        mut error: Error,
        moved: Moved,
        origins: &Origins,
        list: &mut Vec<(usize, Error)>,
    ) -> bool {
        let index = origins.len - 1;
        if moved != Moved::Yes && self.is_stuck(index, (error.to_string(), origins.line(index)), moved) {
            error = error.context("the reader fails again and again, and its checkpoint does not move").fatal();
        }
        let is_last = !self.options.skips(&error, Phase::Read);
        list.push((index, error));
        is_last
    }

    fn is_stuck(&mut self, index: usize, now: (String, Option<u64>), moved: Moved) -> bool {
        let before = self.last.replace(now).filter(|_| self.next_index == Some(index));
        let is_same = before == self.last;
        let goes_on = is_same || (before.is_some() && moved == Moved::No);
        self.repeats = if goes_on { self.repeats + 1 } else { 1 };
        self.next_index = Some(index + 1);
        self.repeats >= MAX_REPEATS || (is_same && moved == Moved::No)
    }

    pub fn end_chunk(&mut self, len: usize) {
        self.next_index = self.next_index.filter(|index| *index == len).map(|_| 0);
    }
}
