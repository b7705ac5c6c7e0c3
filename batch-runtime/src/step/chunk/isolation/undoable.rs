//! For a writer that can take writes back: a piece that fails is undone whole, and written again.

use std::ops::Range;

use batch_core::error::{Error, Phase, Result};
use batch_core::item::{Access, Effects};

use super::{Refusal, Strategy};
use crate::step::chunk::{ChunkLoop, Records};

pub(super) struct Undoable {
    /// A writer with a part that cannot undo gets one output per call, so that it knows what that
    /// part accepted.
    is_mixed: bool,
    /// Whether only the commit follows the next call.
    is_last_call: bool,
    /// The end of the outputs that such a writer has taken.
    reached: usize,
}

impl Undoable {
    pub fn new(step: &ChunkLoop<'_, '_>) -> Self {
        let effects = step.stages.sink.effects();
        // The first attempt may travel with the commit, where a rollback takes nothing else with
        // it.
        let stands_alone = effects == Effects::Database
            && !step.stages.transform.traits().stateful
            && step.access != Access::InTransaction
            && step.commit_state.deferred.is_empty();
        Self {
            is_mixed: effects == Effects::Mixed && step.options.is_tolerant(),
            is_last_call: stands_alone && step.commit_state.may_leave_unanswered,
            reached: 0,
        }
    }

    fn write_each(
        &mut self,
        step: &mut ChunkLoop<'_, '_>,
        chunk: &Records,
        outputs: Range<usize>,
    ) -> Option<Refusal> {
        for output in outputs {
            match step
                .call_writer(chunk, output..output + 1, false)
                .outcome
                .map(first_of)
            {
                Ok(None) => self.reached = self.reached.max(output + 1),
                Ok(Some(refusal)) | Err(refusal) => return Some(refusal),
            }
        }
        None
    }

    fn write_all(
        &mut self,
        step: &mut ChunkLoop<'_, '_>,
        chunk: &Records,
        outputs: Range<usize>,
    ) -> Result<Option<Refusal>> {
        let omitted = match step
            .call_writer(chunk, outputs, std::mem::take(&mut self.is_last_call))
            .outcome
        {
            Ok(omitted) => omitted,
            Err(refusal) => return Ok(Some(refusal)),
        };
        // The rest of the write stands if nothing else hangs on the omitted items.
        let stands_alone = |(output, error): &(usize, Error)| {
            let item = chunk.item_of(*output);
            chunk.outputs_of(item..item + 1).len() == 1 && !step.run.retry.covers(error, 1)
        };
        if step.stages.transform.traits().stateful || !omitted.iter().all(stands_alone) {
            return Ok(first_of(omitted));
        }
        for (output, error) in omitted {
            step.skip(chunk, chunk.item_of(output), Phase::Write, error)?;
        }
        Ok(None)
    }
}

fn first_of(omitted: Vec<(usize, Error)>) -> Option<Refusal> {
    omitted.into_iter().next().map(|(output, error)| Refusal {
        output: Some(output),
        error,
    })
}

impl Strategy for Undoable {
    fn goes_one_by_one(&self) -> bool {
        self.is_mixed
    }

    fn write(
        &mut self,
        step: &mut ChunkLoop<'_, '_>,
        chunk: &Records,
        outputs: Range<usize>,
    ) -> Result<Option<Refusal>> {
        step.stages.sink.mark();
        let refusal = match self.is_mixed {
            _ if outputs.is_empty() => None,
            true => self.write_each(step, chunk, outputs),
            false => self.write_all(step, chunk, outputs)?,
        };
        if refusal.is_some() {
            step.stages.sink.undo();
        }
        Ok(refusal)
    }

    fn progress(&self) -> usize {
        self.reached
    }

    fn forget_from(&mut self, output: usize) {
        self.reached = self.reached.min(output);
    }
}
