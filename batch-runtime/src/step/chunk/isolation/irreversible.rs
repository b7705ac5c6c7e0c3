//! For a writer that cannot take writes back: it is never sent again what it has accepted.

use std::collections::HashMap;
use std::ops::Range;

use batch_core::error::{Error, Result};
use batch_core::item::Effects;

use super::{Refusal, Strategy};
use crate::step::chunk::{ChunkLoop, Records};

pub(super) struct Irreversible {
    max_outputs_per_call: usize,
    /// Whether the function's work is undone with a piece that fails.
    is_stateful: bool,
    is_tolerant: bool,
    accepted: Vec<bool>,
    /// The errors of outputs that it left out, until each has had its turn to be retried or
    /// skipped.
    omitted: HashMap<usize, Error>,
    /// How many outputs are accepted, now and at most so far.
    count: usize,
    greatest_count: usize,
}

impl Irreversible {
    pub fn new(step: &ChunkLoop<'_, '_>) -> Self {
        let is_tolerant = step.options.is_tolerant();
        let must_know_each = is_tolerant && step.stages.sink.effects() == Effects::External;
        Self {
            max_outputs_per_call: if must_know_each { 1 } else { usize::MAX },
            is_stateful: step.stages.transform.traits().stateful,
            is_tolerant,
            accepted: Vec::new(),
            omitted: HashMap::new(),
            count: 0,
            greatest_count: 0,
        }
    }

    /// The run of outputs from `start` that are still to be sent.
    fn next_call(&self, start: usize, end: usize) -> Range<usize> {
        let is_due = |output: &usize| !self.accepted[*output] && !self.omitted.contains_key(output);
        start
            ..start
                + (start..end)
                    .take(self.max_outputs_per_call)
                    .take_while(is_due)
                    .count()
    }
}

impl Strategy for Irreversible {
    /// State can only be undone together with the writes, so the two must not get out of step.
    fn goes_one_by_one(&self) -> bool {
        self.is_stateful && self.is_tolerant
    }

    fn write(
        &mut self,
        step: &mut ChunkLoop<'_, '_>,
        chunk: &Records,
        outputs: Range<usize>,
    ) -> Result<Option<Refusal>> {
        self.accepted
            .resize(self.accepted.len().max(outputs.end), false);
        // The outputs that also went into the transaction, and would be undone there with the
        // function's work.
        let mut undone_on_failure = Vec::new();
        let mut next = outputs.start;
        let refusal = loop {
            let Some(start) = (next..outputs.end).find(|output| !self.accepted[*output]) else {
                return Ok(None);
            };
            if let Some(error) = self.omitted.remove(&start) {
                break Refusal {
                    output: Some(start),
                    error,
                };
            }
            let call = self.next_call(start, outputs.end);
            step.stages.sink.mark();
            let written = step.call_writer(chunk, call.clone(), false);
            let omitted = match written.outcome {
                Ok(omitted) => omitted,
                Err(refusal) => {
                    step.stages.sink.undo();
                    break refusal;
                }
            };
            self.accepted[call.clone()].fill(true);
            omitted
                .iter()
                .for_each(|(output, _)| self.accepted[*output] = false);
            next = omitted.first().map_or(call.end, |(output, _)| *output);
            self.count += call.len() - omitted.len();
            self.greatest_count = self.greatest_count.max(self.count);
            if written.has_used_db && self.is_stateful {
                undone_on_failure.extend(call.filter(|output| self.accepted[*output]));
            }
            self.omitted.extend(omitted);
            if !self.is_stateful {
                step.ledger.db().mark()?;
            }
        };
        self.count -= undone_on_failure.len();
        undone_on_failure
            .into_iter()
            .for_each(|output| self.accepted[output] = false);
        Ok(Some(refusal))
    }

    fn progress(&self) -> usize {
        self.greatest_count
    }

    fn forget_from(&mut self, output: usize) {
        self.greatest_count = self.count;
        self.accepted.truncate(output);
        self.omitted.retain(|omitted, _| *omitted < output);
    }
}
