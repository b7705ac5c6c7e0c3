//! Telling a bad record from an outage and from a reader that is stuck, by the reader's position.

use batch_core::engine::{Moved, Origins, ReadErrorPolicy};
use batch_core::error::{Error, ParseError, Phase, Transient};

use crate::step::Options;

/// How many errors in a row a reader may give that does not show where it is.
const MAX_REPEATS: u32 = 1000;

/// Watches read errors as they come, to end a chunk at one that will fail the step.
pub(in crate::step) struct ReadErrors<'a> {
    options: &'a Options,
    /// Those of the chunk in hand, with the places of their records.
    list: Vec<(usize, Error)>,
    /// The last error's message and line.
    last: Option<(String, Option<u64>)>,
    /// The errors in a row after which the reader stood where it was.
    repeats: u32,
    /// The index that the next item will have if it follows that error directly.
    next_index: Option<usize>,
}

impl<'a> ReadErrors<'a> {
    pub fn new(options: &'a Options) -> Self {
        Self {
            options,
            list: Vec::new(),
            last: None,
            repeats: 0,
            next_index: None,
        }
    }

    fn is_stuck(&mut self, index: usize, now: (String, Option<u64>), moved: Moved) -> bool {
        let before = self
            .last
            .replace(now)
            .filter(|_| self.next_index == Some(index));
        let is_same = before == self.last;
        let goes_on = is_same || (before.is_some() && moved == Moved::No);
        self.repeats = if goes_on { self.repeats + 1 } else { 1 };
        self.next_index = Some(index + 1);
        self.repeats >= MAX_REPEATS || (is_same && moved == Moved::No)
    }

    /// Gives the errors of a chunk that has this many records.
    pub fn end_chunk(&mut self, len: usize) -> Vec<(usize, Error)> {
        self.next_index = self.next_index.filter(|index| *index == len).map(|_| 0);
        std::mem::take(&mut self.list)
    }
}

impl ReadErrorPolicy for ReadErrors<'_> {
    fn is_tolerant(&self) -> bool {
        self.options.is_tolerant()
    }

    fn is_no_record(&self, error: &Error, moved: Moved) -> bool {
        let is_transient = || error.is::<Transient>() || self.options.retry.covers(error, 1);
        error.is_outage() || (moved != Moved::Yes && !error.is::<ParseError>() && is_transient())
    }

    fn keep(&mut self, mut error: Error, moved: Moved, origins: &Origins) -> bool {
        let index = origins.len - 1;
        if moved != Moved::Yes
            && self.is_stuck(index, (error.to_string(), origins.line(index)), moved)
        {
            error = error
                .context("the reader fails again and again, and its checkpoint does not move")
                .fatal();
        }
        let fails_the_step = !self.options.skips(&error, Phase::Read);
        self.list.push((index, error));
        fails_the_step
    }
}
