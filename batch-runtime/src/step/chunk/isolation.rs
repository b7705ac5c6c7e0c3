//! Writing a chunk, and narrowing a failure down to the items at fault inside the chunk's transaction.

use std::ops::Range;
use std::time::Instant;

use super::search::Search;
use super::{ChunkLoop, Records, micros_since};
use crate::db::{Reply, is_repeated_key};
use crate::error::{Error, Phase, Result};
use crate::item::{Access, Chunk, Effects};

/// Why a piece of a chunk failed. Nothing of the piece remains that can be undone.
struct Fault {
    phase: Phase,
    /// The item at fault, if it is known.
    item: Option<usize>,
    error: Error,
}

/// The outputs that a writer left out, or why its call failed and the output that it blamed.
type Written = Result<Vec<(usize, Error)>, (Option<usize>, Error)>;

impl ChunkLoop<'_, '_> {
    pub(super) fn write(&mut self, chunk: &mut Records) -> Result<()> {
        self.write_in_pieces(chunk)?;
        // Skipping a row can leave others that refer to it.
        while self.pace.deferred.find_keys(self.ledger.db())? {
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
        let (retry, can_undo) = (&self.run.retry, self.stages.sink.effects().can_undo());
        // State can only be undone together with the writes, so the two must not get out of step.
        let one_by_one = self.stages.transform.nature().stateful && !can_undo && self.options.is_tolerant();
        let mut search = Search::new(chunk.len(), if one_by_one { 1 } else { usize::MAX });
        let (mut write_attempts, mut item_attempts) = (retry.attempts(), retry.attempts());
        // A fault that waits until the good items before it are written.
        let mut waiting: Option<Fault> = None;
        let mut sent = 0;
        // The first attempt may travel with the commit, where a rollback takes nothing else with it.
        let stands_alone = !self.stages.transform.nature().stateful && self.access != Access::InTransaction;
        // A late failure may be the checkpoint's, so it must never point to one item.
        let may_be_late =
            stands_alone && chunk.len() > 1 && self.stages.sink.may_fail_late() && self.pace.deferred.is_empty();
        let mut reply = if may_be_late { Reply::LaterMarked } else { Reply::Now };

        while let Some(piece) = search.piece() {
            self.context.retries = item_attempts.current() - 1;
            let mut fault = match waiting.take_if(|fault| fault.item == Some(piece.start)) {
                Some(fault) => fault,
                None => {
                    let reply = std::mem::replace(&mut reply, Reply::Now);
                    match self.attempt(chunk, piece.clone(), &mut sent, reply)? {
                        None => {
                            item_attempts.reset();
                            search.passed(piece);
                            continue;
                        }
                        Some(fault) if self.ledger.db().is_lost() => return Err(fault.error),
                        Some(fault) if reply != Reply::Now && is_repeated_key(&fault.error) => continue,
                        Some(fault) if fault.phase == Phase::Process => fault,
                        Some(fault) => {
                            // What cannot be undone is not tried again, so progress earns fresh attempts.
                            if std::mem::take(&mut sent) > 0 {
                                write_attempts.reset();
                            }
                            match write_attempts.retry(fault.error) {
                                Ok(()) => continue,
                                Err(error) => Fault { error, ..fault },
                            }
                        }
                    }
                }
            };
            fault.item = fault.item.or((piece.len() == 1).then_some(piece.start));
            let may_retry = fault.phase == Phase::Process && retry.covers(&fault.error, item_attempts.current());
            if !may_retry && !self.options.skips(&fault.error, fault.phase) {
                return Err(self.unskippable(
                    chunk,
                    fault.item.map_or(piece, |item| item..item + 1),
                    fault.phase,
                    fault.error,
                ));
            }
            let Some(item) = fault.item else {
                search.narrow(piece);
                continue;
            };
            write_attempts.reset();
            if item > piece.start {
                search.stop_before(item);
                waiting = Some(fault);
                continue;
            }
            waiting = None;
            match if may_retry { item_attempts.retry(fault.error) } else { Err(fault.error) } {
                Ok(()) => search.stop_before(item + 1),
                Err(error) => {
                    self.skip(chunk, item, fault.phase, error)?;
                    if chunk.output_ends.len() == item {
                        chunk.pass_over();
                    }
                    item_attempts.reset();
                    search.skipped(item);
                }
            }
        }
        Ok(())
    }

    /// Tries one piece from a clean slate, and undoes it if it fails.
    fn attempt(
        &mut self,
        chunk: &mut Records,
        piece: Range<usize>,
        sent: &mut usize,
        reply: Reply,
    ) -> Result<Option<Fault>> {
        if let Some(error) = self.late_failure.take() {
            return Ok(Some(Fault { phase: Phase::Write, item: None, error }));
        }
        let stateful = self.stages.transform.nature().stateful;
        self.ledger.db().mark()?;
        let broken = self.pace.deferred.count(self.ledger.db())?;
        let skips_before = self.skipped.list.len();
        let mut fault = None;
        if stateful {
            if self.options.is_tolerant() {
                self.stages.transform.mark();
            }
            let started = Instant::now();
            let processed = self.stages.transform.process(chunk, piece.end, &mut self.context, Some(self.ledger.db()));
            self.pace.timings.process_micros += micros_since(started);
            fault = processed.err().map(|(index, error)| Fault { phase: Phase::Process, item: Some(index), error });
        }
        if fault.is_none() {
            let outputs = chunk.outputs_of(piece.clone());
            let failed = match self.stages.sink.effects().can_undo() {
                true => self.write_undoably(chunk, outputs, reply)?,
                false => self.send(chunk, outputs, sent)?,
            };
            fault = failed.map(|(output, error)| Fault {
                phase: Phase::Write,
                item: output.map(|output| chunk.item_of(output)),
                error,
            });
        }
        if fault.is_none()
            && let Some(error) = self.pace.deferred.violation_since(self.ledger.db(), &broken)?
        {
            if !chunk.outputs_of(piece.clone()).is_empty() {
                self.stages.sink.undo();
            }
            // The items that the writer left out will be tried again with the rest.
            for (index, ..) in self.skipped.list.drain(skips_before..) {
                self.skipped.records -= chunk.origins.records_of(index);
            }
            fault = Some(Fault { phase: Phase::Write, item: None, error });
        }
        if fault.is_some() {
            self.ledger.db().undo()?;
            if stateful {
                self.stages.transform.undo();
                chunk.forget_outputs_from(piece.start);
                if self.stages.sink.is_composite() {
                    // Its transactional part has just been undone, and it guards its other part itself.
                    chunk.accepted.truncate(chunk.outputs_of(0..piece.start).end);
                }
            }
        }
        Ok(fault)
    }

    fn write_undoably(
        &mut self,
        chunk: &Records,
        outputs: Range<usize>,
        reply: Reply,
    ) -> Result<Option<(Option<usize>, Error)>> {
        let omitted = match self.call_writer(chunk, outputs, reply) {
            Ok(omitted) => omitted,
            Err(failure) => return Ok(Some(failure)),
        };
        // The rest of the write stands if nothing else hangs on the omitted items.
        let stands_alone = |(output, error): &(usize, Error)| {
            let item = chunk.item_of(*output);
            chunk.outputs_of(item..item + 1).len() == 1 && !self.run.retry.covers(error, 1)
        };
        if omitted.is_empty() || (!self.stages.transform.nature().stateful && omitted.iter().all(stands_alone)) {
            omitted
                .into_iter()
                .try_for_each(|(output, error)| self.skip(chunk, chunk.item_of(output), Phase::Write, error))?;
            return Ok(None);
        }
        self.stages.sink.undo();
        Ok(omitted.into_iter().next().map(|(output, error)| (Some(output), error)))
    }

    /// Gives a writer that cannot undo the outputs that it has not accepted yet.
    fn send(
        &mut self,
        chunk: &mut Records,
        outputs: Range<usize>,
        sent: &mut usize,
    ) -> Result<Option<(Option<usize>, Error)>> {
        let external = self.stages.sink.effects() == Effects::External;
        let most = if external && self.options.is_tolerant() { 1 } else { usize::MAX };
        chunk.accepted.resize(chunk.accepted.len().max(outputs.end), false);
        let mut next = outputs.start;
        while let Some(start) = (next..outputs.end).find(|output| !chunk.accepted[*output]) {
            if let Some(error) = chunk.omitted.remove(&start) {
                return Ok(Some((Some(start), error)));
            }
            next = start
                + (start..outputs.end)
                    .take(most)
                    .take_while(|output| !chunk.accepted[*output] && !chunk.omitted.contains_key(output))
                    .count();
            if !self.stages.transform.nature().stateful {
                self.ledger.db().mark()?;
            }
            let omitted = match self.call_writer(chunk, start..next, Reply::Now) {
                Ok(omitted) => omitted,
                Err((blamed, error)) => return Ok(Some((blamed.or((next - start == 1).then_some(start)), error))),
            };
            chunk.accepted[start..next].fill(true);
            omitted.iter().for_each(|(output, _)| chunk.accepted[*output] = false);
            *sent += next - start - omitted.len();
            next = omitted.first().map_or(next, |(output, _)| *output);
            chunk.omitted.extend(omitted);
        }
        Ok(None)
    }

    fn call_writer(&mut self, records: &Records, outputs: Range<usize>, reply: Reply) -> Written {
        if outputs.is_empty() {
            return Ok(Vec::new());
        }
        let origin_of = &|index: usize| {
            let item = records.item_of(outputs.start + index);
            (records.record_number(item), outputs.start + index - records.outputs_of(0..item).end)
        };
        let mut chunk = Chunk { reply, ..Chunk::new(self.ledger.db(), &self.context, origin_of) };
        let written = self.stages.sink.write(records, outputs.clone(), &mut chunk);
        let Chunk { blamed, mut omitted, .. } = chunk;
        if let Some(index) = omitted.iter().map(|(index, _)| *index).chain(blamed).find(|index| *index >= outputs.len())
        {
            return Err((
                None,
                Error::msg(format_args!("the writer named item {index} of only {}", outputs.len())).fatal(),
            ));
        }
        if let Err(error) = written {
            self.stages.sink.undo();
            return Err((blamed.map(|index| outputs.start + index), error));
        }
        omitted.sort_by_key(|(index, _)| *index);
        omitted.dedup_by_key(|(index, _)| *index);
        omitted.iter_mut().for_each(|(index, _)| *index += outputs.start);
        Ok(omitted)
    }
}
