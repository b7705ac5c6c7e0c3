//! Writing a chunk, and narrowing a failure down to the items at fault inside the chunk's
//! transaction.
//!
//! A [`Search`] says which piece to try, and a [`Strategy`] gives that piece to the writer.

mod irreversible;
mod search;
mod undoable;

use std::ops::Range;
use std::time::Instant;

use batch_core::engine::{WriteCall, WriteReport};
use batch_core::error::{Error, Phase, Result};
use batch_core::item::Access;
use irreversible::Irreversible;
use search::Search;
use undoable::Undoable;

use super::{ChunkLoop, Records, micros_since};
use crate::fault::Attempts;

/// How the outputs of a piece reach one kind of writer.
trait Strategy {
    /// Whether each piece must be a single item.
    fn goes_one_by_one(&self) -> bool;

    /// Writes these outputs. After a refusal, the writer has taken back what it can.
    fn write(
        &mut self,
        step: &mut ChunkLoop<'_, '_>,
        chunk: &Records,
        outputs: Range<usize>,
    ) -> Result<Option<Refusal>>;

    /// How far the outputs that cannot be taken back have got. It grows with each that is new.
    fn progress(&self) -> usize;

    /// The outputs from this one on are gone, and those of other items will take their places.
    fn forget_from(&mut self, output: usize);
}

/// Why a writer's call failed, and the output that it blamed.
struct Refusal {
    output: Option<usize>,
    error: Error,
}

/// What one call of the writer did.
struct Written {
    /// The outputs that it left out, in order, or why the call failed.
    outcome: Result<Vec<(usize, Error)>, Refusal>,
    has_used_db: bool,
}

/// Why a piece failed. Nothing of the piece remains that can be undone.
struct Fault {
    phase: Phase,
    /// The item at fault, if it is known.
    item: Option<usize>,
    error: Error,
}

/// The way through one chunk.
struct Isolation<'a> {
    search: Search,
    strategy: &'a mut dyn Strategy,
    /// Those of the function, for the item at the start of the piece.
    item_attempts: Attempts<'a>,
    /// Those of the writer, since the last skip.
    write_attempts: Attempts<'a>,
    /// A fault that waits until the good items before it are written.
    waiting: Option<Fault>,
}

impl ChunkLoop<'_, '_> {
    pub(super) fn write(&mut self, chunk: &mut Records) -> Result<()> {
        self.write_in_pieces(chunk)?;
        // Skipping a row can leave others that refer to it.
        while self.commit_state.deferred.find_keys(self.ledger.db())? {
            self.ledger.db().rollback();
            self.forget_writes(chunk)?;
            self.write_in_pieces(chunk)?;
        }
        Ok(())
    }

    fn write_in_pieces(&mut self, chunk: &mut Records) -> Result<()> {
        if self.access != Access::InTransaction {
            self.begin();
        }
        let strategy: &mut dyn Strategy = match self.stages.sink.effects().is_irreversible() {
            true => &mut Irreversible::new(self),
            false => &mut Undoable::new(self),
        };
        let mut isolation = Isolation {
            search: Search::new(
                chunk.len(),
                if strategy.goes_one_by_one() {
                    1
                } else {
                    usize::MAX
                },
            ),
            strategy,
            item_attempts: self.run.retry.attempts(),
            write_attempts: self.run.retry.attempts(),
            waiting: None,
        };
        while let Some(piece) = isolation.search.piece() {
            let fault = match isolation
                .waiting
                .take_if(|fault| fault.item == Some(piece.start))
            {
                None => self.attempt_with_retries(chunk, piece.clone(), &mut isolation)?,
                waiting => waiting,
            };
            match fault {
                Some(fault) => self.isolate(chunk, piece, fault, &mut isolation)?,
                None => {
                    isolation.item_attempts.reset();
                    isolation.search.passed(piece);
                }
            }
        }
        Ok(())
    }

    /// Tries a piece until it passes, its function fails, or the writer's attempts run out.
    fn attempt_with_retries(
        &mut self,
        chunk: &mut Records,
        piece: Range<usize>,
        isolation: &mut Isolation<'_>,
    ) -> Result<Option<Fault>> {
        self.context.set_attempt(isolation.item_attempts.current());
        loop {
            let progress = isolation.strategy.progress();
            let Some(fault) = self.attempt(chunk, piece.clone(), isolation.strategy)? else {
                return Ok(None);
            };
            self.commit_state.is_unanswered &= !self.ledger.db().is_lost();
            // An unanswered statement may be the cause, so the whole chunk must be written again.
            if self.ledger.db().is_lost() || self.commit_state.is_unanswered {
                return Err(fault.error);
            }
            if fault.phase == Phase::Process {
                return Ok(Some(fault));
            }
            // What cannot be undone is not sent again, so progress earns fresh attempts.
            if isolation.strategy.progress() > progress {
                isolation.write_attempts.reset();
            }
            if let Err(error) = isolation.write_attempts.retry(fault.error) {
                return Ok(Some(Fault { error, ..fault }));
            }
        }
    }

    /// Narrows a fault down to one item. When that item's turn has come, it is retried or skipped.
    fn isolate(
        &mut self,
        chunk: &mut Records,
        piece: Range<usize>,
        fault: Fault,
        isolation: &mut Isolation<'_>,
    ) -> Result<()> {
        let Isolation {
            search,
            strategy,
            item_attempts,
            write_attempts,
            waiting,
        } = isolation;
        let Fault { phase, item, error } = fault;
        let item = item.or((piece.len() == 1).then_some(piece.start));
        let may_retry =
            phase == Phase::Process && self.run.retry.covers(&error, item_attempts.current());
        if !may_retry && !self.options.skips(&error, phase) {
            return Err(self.unskippable(
                chunk,
                item.map_or(piece, |item| item..item + 1),
                phase,
                error,
            ));
        }
        let Some(item) = item else {
            search.narrow(piece);
            return Ok(());
        };
        write_attempts.reset();
        *waiting = None;
        if item > piece.start {
            search.stop_before(item);
            *waiting = Some(Fault {
                phase,
                item: Some(item),
                error,
            });
            return Ok(());
        }
        let Err(error) = (if may_retry {
            item_attempts.retry(error)
        } else {
            Err(error)
        }) else {
            search.stop_before(item + 1);
            return Ok(());
        };
        self.skip(chunk, item, phase, error)?;
        if chunk.output_ends.len() == item {
            chunk.pass_over();
            strategy.forget_from(chunk.output_ends[item]);
        }
        item_attempts.reset();
        search.skipped(item);
        Ok(())
    }

    /// Tries one piece from a clean slate, and undoes it if it fails.
    fn attempt(
        &mut self,
        chunk: &mut Records,
        piece: Range<usize>,
        strategy: &mut dyn Strategy,
    ) -> Result<Option<Fault>> {
        let is_stateful = self.stages.transform.traits().stateful;
        self.ledger.db().mark()?;
        let broken = self.commit_state.deferred.count(self.ledger.db())?;
        let skips_before = self.skipped.list.len();
        let mut fault = if is_stateful {
            self.process_undoably(chunk, piece.end)
        } else {
            None
        };
        if fault.is_none() {
            fault = strategy
                .write(self, chunk, chunk.outputs_of(piece.clone()))?
                .map(|Refusal { output, error }| Fault {
                    phase: Phase::Write,
                    item: output.map(|output| chunk.item_of(output)),
                    error,
                });
        }
        if fault.is_none()
            && let Some(error) = self
                .commit_state
                .deferred
                .violation_since(self.ledger.db(), &broken)?
        {
            self.stages.sink.undo();
            // The items that the writer left out will be tried again with the rest.
            self.skipped.truncate(skips_before, chunk);
            fault = Some(Fault {
                phase: Phase::Write,
                item: None,
                error,
            });
        }
        if fault.is_some() {
            self.ledger.db().undo()?;
            if is_stateful {
                self.stages.transform.undo();
                chunk.forget_outputs_from(piece.start);
            }
        }
        Ok(fault)
    }

    /// Runs a function that takes `&Db` or `#[state]` up to this item.
    fn process_undoably(&mut self, chunk: &mut Records, end: usize) -> Option<Fault> {
        if self.options.is_tolerant() {
            self.stages.transform.mark();
        }
        let started = Instant::now();
        let processed =
            self.stages
                .transform
                .process(chunk, end, &mut self.context, Some(self.ledger.db()));
        self.commit_state.timings.process_micros += micros_since(started);
        processed.err().map(|(index, error)| Fault {
            phase: Phase::Process,
            item: Some(index),
            error,
        })
    }

    fn call_writer(&mut self, records: &Records, outputs: Range<usize>, is_last: bool) -> Written {
        let origin_of = &|index: usize| {
            let item = records.item_of(outputs.start + index);
            (
                records.record_number(item),
                outputs.start + index - records.outputs_of(0..item).end,
            )
        };
        let call = WriteCall {
            db: self.ledger.db(),
            context: &self.context,
            origin_of,
            is_last,
        };
        let WriteReport {
            outcome: written,
            blamed,
            mut omitted,
            is_unanswered,
            has_used_db,
        } = call.run(|chunk| self.stages.sink.write(records, outputs.clone(), chunk));
        self.commit_state.is_unanswered = is_unanswered;
        let stranger = omitted
            .iter()
            .map(|(index, _)| *index)
            .chain(blamed)
            .find(|index| *index >= outputs.len());
        let outcome = match (stranger, written) {
            (Some(index), _) => {
                let error = Error::msg(format_args!(
                    "the writer named item {index} of only {}",
                    outputs.len()
                ));
                Err(Refusal {
                    output: None,
                    error: error.fatal(),
                })
            }
            (None, Err(error)) => {
                let blamed = blamed.or((outputs.len() == 1).then_some(0));
                Err(Refusal {
                    output: blamed.map(|index| outputs.start + index),
                    error,
                })
            }
            (None, Ok(())) => {
                omitted.sort_by_key(|(index, _)| *index);
                omitted.dedup_by_key(|(index, _)| *index);
                Ok(omitted
                    .into_iter()
                    .map(|(index, error)| (outputs.start + index, error))
                    .collect())
            }
        };
        Written {
            outcome,
            has_used_db,
        }
    }
}
