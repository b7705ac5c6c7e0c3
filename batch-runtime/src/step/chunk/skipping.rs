//! The decision to skip a record or fail the step.

use std::ops::Range;
use std::sync::Arc;

use batch_core::error::{Error, Failure, Phase, Remedy, Result};

use super::{ChunkLoop, Records};
use crate::fault::{SkipLimit, skip_advice};
use crate::repository::NewSkip;
use crate::step::Options;

impl Options {
    pub(super) fn skips(&self, error: &Error, phase: Phase) -> bool {
        self.skip
            .as_ref()
            .is_some_and(|policy| error.is_of_one_item() && policy.should_skip(error, phase))
    }

    pub(super) fn keeps_text(&self) -> bool {
        self.skip.is_some() && !self.sensitive
    }

    /// Whether a failure can lead to anything but the end of the step.
    pub(super) fn is_tolerant(&self) -> bool {
        self.skip.is_some() || self.retries
    }

    pub(super) fn limit_exceeded(&self, place: String, source: Error) -> Error {
        self.limit_exceeded_after(String::new(), place, source)
    }

    fn limit_exceeded_after(&self, others: String, place: String, source: Error) -> Error {
        let advice = format!(
            "{others}Fix the input, or allow more with {more}. To list those of earlier chunks, \
             use {skips}.",
            more = Remedy::Set(format!("{}.skip_limit=N", self.name)),
            skips = Remedy::Skips
        );
        Failure::skip_limit_exceeded(self.limit().to_string(), place, advice, self.redact(source))
            .into()
    }

    /// Only at the end is the size of the input known, which a percentage depends on.
    pub(in crate::step) fn check_total_skips(
        &self,
        counts: batch_core::item::Counts,
    ) -> Result<()> {
        if self.skip.is_none() || self.limit().allows(counts.skipped, counts.read) {
            return Ok(());
        }
        Err(self.limit_exceeded(
            "the input".to_owned(),
            Error::without_values(format!(
                "{} of {} records were skipped",
                counts.skipped, counts.read
            )),
        ))
    }

    pub(super) fn limit(&self) -> SkipLimit {
        self.skip_limit.unwrap_or(SkipLimit::Count(0))
    }

    pub(super) fn redact(&self, error: Error) -> Error {
        if self.sensitive && !error.is_of_the_run() {
            Error::without_values(error.outline())
        } else {
            error
        }
    }
}

/// The skips of one chunk.
#[derive(Default)]
pub(super) struct Skipped {
    pub list: Vec<(usize, Phase, Error)>,
    pub records: u64,
}

impl Skipped {
    pub fn clear(&mut self) {
        self.list.clear();
        self.records = 0;
    }

    /// Keeps only the first `len`.
    pub fn truncate(&mut self, len: usize, chunk: &Records) {
        self.records -= self
            .list
            .drain(len..)
            .map(|(index, ..)| chunk.origins.records_of(index))
            .sum::<u64>();
    }

    /// Forgets the skips of this phase and later ones, whose work is to be done again.
    pub fn forget_from(&mut self, phase: Phase, chunk: &Records) {
        self.list.retain(|(_, own, _)| (*own as u8) < phase as u8);
        self.records = self
            .list
            .iter()
            .map(|(index, ..)| chunk.origins.records_of(*index))
            .sum();
    }
}

impl ChunkLoop<'_, '_> {
    /// Sets one item aside, or fails the step if its error may not be skipped or the limit is
    /// reached.
    pub(super) fn skip(
        &mut self,
        chunk: &Records,
        index: usize,
        phase: Phase,
        error: Error,
    ) -> Result<()> {
        if !self.options.skips(&error, phase) {
            return Err(self.unskippable(chunk, index..index + 1, phase, error));
        }
        self.skipped.records += chunk.origins.records_of(index);
        if !self.is_within_limit(chunk, 0) {
            return Err(self.options.limit_exceeded_after(
                self.lost_skips(chunk),
                chunk.place(index..index + 1),
                error,
            ));
        }
        self.skipped.list.push((index, phase, error));
        Ok(())
    }

    pub(super) fn new_skips<'c>(&self, chunk: &'c Records) -> Vec<NewSkip<'c>> {
        let mut framed = self.commit_state.framed.clone();
        let describe = |(index, phase, error): &(usize, Phase, Error)| {
            let source = chunk.origins.source(*index);
            let unframed = source.filter(|source| {
                !framed
                    .replace(Arc::clone(source))
                    .is_some_and(|before| Arc::ptr_eq(&before, source))
            });
            NewSkip {
                record: chunk.record_number(*index),
                phase: *phase,
                source: source.map(|source| self.run.environment.owner.secrets.mask(&source.name)),
                line: chunk.origins.line(*index),
                error: if self.options.sensitive {
                    error.outline()
                } else {
                    self.run.environment.owner.describe(error)
                },
                original: Some(chunk.origins.text(*index)).filter(|text| !text.is_empty()),
                frame: unframed
                    .filter(|_| !self.options.sensitive)
                    .map(|source| &source.frame),
            }
        };
        self.skipped.list.iter().map(describe).collect()
    }

    /// The skips of a chunk that fails are not stored, so its error shows them.
    fn lost_skips(&mut self, chunk: &Records) -> String {
        const SHOWN: usize = 5;
        let mut list = std::mem::take(&mut self.skipped.list);
        let mut text = String::new();
        list.sort_by_key(|(index, ..)| *index);
        if !list.is_empty() {
            text += &format!("Its chunk is not committed, and has {} more:\n", list.len());
        }
        for (index, _, error) in list.into_iter().take(SHOWN) {
            text += &format!(
                "  {}: {}\n",
                chunk.place(index..index + 1),
                self.options.redact(error)
            );
        }
        text
    }

    pub(super) fn is_within_limit(&self, chunk: &Records, skipped_elsewhere: u64) -> bool {
        let before = self.ledger.last().counts;
        let read = before.read + chunk.origins.records;
        let input_size = match (chunk.progress, self.run.start.parent) {
            // Only the whole of a partitioned step can be held to a percentage.
            (_, Some(_)) if matches!(self.options.limit(), SkipLimit::Percent(_)) => return true,
            _ if chunk.is_last => read,
            (Some(progress), _) if progress > 0.0 => ((read as f64 / progress) as u64).max(read),
            _ => read.max(1000),
        };
        self.options.limit().allows(
            before.skipped + self.skipped.records + skipped_elsewhere,
            input_size,
        )
    }

    /// The error that fails the step, with its place in the input and what would have skipped it.
    pub(super) fn unskippable(
        &self,
        chunk: &Records,
        items: Range<usize>,
        phase: Phase,
        error: Error,
    ) -> Error {
        let place = chunk.place(items);
        match error.failure() {
            Some(Failure::Stopped | Failure::OwnershipLost) => error,
            Some(_) => self
                .options
                .redact(error)
                .context(format_args!("cannot {phase} {place}")),
            None => {
                let advice = skip_advice(&error, self.options.skip.is_some());
                Failure::not_skippable(phase, place, advice, self.options.redact(error)).into()
            }
        }
    }
}
