//! Committing a chunk, when to wait for the disk, and what to do when the transaction fails.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{ChunkLoop, Records, Supply};
use crate::db::{DeferredChecks, Meanwhile};
use crate::error::{ConstraintViolation, Error, Phase, Result};
use crate::fault::Attempts;
use crate::item::{Access, Counts, Effects, Source};
use crate::repository::{Checkpoint, Recovered, Skip, Timings};
use crate::step::Progress;

/// How much work a power loss may cost.
const FLUSH_INTERVAL: Duration = Duration::from_millis(100);

/// How many items of a dry run are shown.
const PREVIEWS: usize = 3;

pub(super) enum Next {
    Continue,
    WriteAgain,
    Rewind,
}

/// What the loop carries from one commit to the next.
pub(super) struct Pace {
    pub timings: Timings,
    /// The counts before the chunk in hand.
    before: Counts,
    chunk_started: Instant,
    flushed: Instant,
    flush: bool,
    quickest_commit: Duration,
    /// Set once the chunk is written: whether its transaction holds more than the checkpoint.
    holds_work: Option<bool>,
    /// The source whose frame a committed skip has stored.
    pub framed: Option<Arc<Source>>,
    pub deferred: DeferredChecks,
    previews: usize,
    /// The reader's checkpoint at the end of the input.
    pub final_position: Option<String>,
}

impl Pace {
    pub fn new() -> Self {
        Self {
            timings: Timings::default(),
            before: Default::default(),
            chunk_started: Instant::now(),
            flushed: Instant::now(),
            flush: true,
            quickest_commit: Duration::MAX,
            holds_work: None,
            framed: None,
            deferred: DeferredChecks::default(),
            previews: 0,
            final_position: None,
        }
    }

    pub fn start_chunk(&mut self, last: &Checkpoint) {
        (self.timings, self.before) = (last.timings, last.counts);
        self.chunk_started = Instant::now();
        self.deferred = DeferredChecks::default();
    }
}

pub(super) fn micros_since(started: Instant) -> u64 {
    started.elapsed().as_micros() as u64
}

impl ChunkLoop<'_, '_> {
    /// Where a lost commit takes its data with it and can be redone, it need not wait for the disk.
    pub(super) fn begin(&mut self) {
        let can_redo =
            matches!(self.access, Access::Replayable | Access::InTransaction) && self.stages.sink.effects().can_undo();
        self.pace.flush = !can_redo || self.pace.flushed.elapsed() >= FLUSH_INTERVAL;
        self.pace.holds_work = None;
        self.ledger.db().begin(self.pace.flush);
    }

    /// Commits the chunk's rows, skips, counts, state and position together.
    pub(super) fn commit(&mut self, chunk: &Records, meanwhile: Option<&mut Meanwhile<'_>>) -> Result<()> {
        if chunk.len() == 0 {
            self.ledger.db().rollback();
            return Ok(());
        }
        let started = Instant::now();
        let holds_work = self.ledger.db().has_begun();
        // A file may run ahead of the disk only if going back to an earlier checkpoint undoes nothing else.
        let flush_output = self.pace.flush || holds_work;
        let (writer, last) = (self.stages.sink.checkpoint(flush_output)?, self.ledger.last());
        let is_at_risk = self.stages.sink.effects() == Effects::Staged && !flush_output;
        self.pace.holds_work = Some(holds_work);
        self.skipped.list.sort_by_key(|(index, ..)| *index);
        self.ledger.db().end_user_statements()?;

        let mut next = Checkpoint {
            commits: last.commits + 1,
            done: false,
            counts: last.counts,
            timings: self.timings(),
            progress: chunk.progress,
            reader: Some(chunk.position.clone()),
            writer: Some(writer),
            state: Some(self.stages.transform.save(last.commits == 0)?),
            fallback: is_at_risk.then(|| last.last_flushed()).transpose()?,
        };
        next.counts += self.count(chunk);
        if let Some((index, ..)) = self.skipped.list.last()
            && !self.is_within_limit(chunk, self.ledger.skipped_by_siblings()?)
        {
            return Err(self
                .options
                .limit_exceeded(chunk.place(*index..index + 1), "counting the skips of all partitions".into()));
        }
        let skips = self.new_skips(chunk);
        self.ledger.commit(&next, &skips, meanwhile)?;
        if self.pace.flush {
            self.pace.flushed = Instant::now();
        }
        self.pace.quickest_commit = self.pace.quickest_commit.min(started.elapsed());
        Ok(())
    }

    /// The time that is not reading or processing is writing, the last commit's included.
    pub(super) fn timings(&self) -> Timings {
        let Timings { read_micros, process_micros, .. } = self.pace.timings;
        let write_micros = micros_since(self.started).saturating_sub(read_micros + process_micros);
        Timings { read_micros, process_micros, write_micros }
    }

    fn count(&self, chunk: &Records) -> Counts {
        let (read, skipped) = (chunk.origins.records, self.skipped.records);
        let without_outputs = |index: usize| {
            if chunk.outputs_of(index..index + 1).is_empty() { chunk.origins.records_of(index) } else { 0 }
        };
        let filtered = (0..chunk.len()).map(without_outputs).sum::<u64>()
            - self.skipped.list.iter().map(|skip| without_outputs(skip.0)).sum::<u64>();
        Counts { read, written: read - filtered - skipped, filtered, skipped }
    }

    /// After a failure of the whole transaction: retries if the error allows, but first finds out
    /// whether the commit went through after all.
    pub(super) fn recover(&mut self, chunk: &mut Records, attempts: &mut Attempts<'_>, error: Error) -> Result<Next> {
        let mut error = match error.into_late() {
            Ok(of_the_write) => {
                self.stages.sink.undo();
                self.skipped.forget_from(Phase::Write, chunk);
                self.late_failure = Some(of_the_write);
                return Ok(Next::WriteAgain);
            }
            Err(error) => error,
        };
        if self.may_isolate_deferred(&error) {
            self.ledger.db().rollback();
            // If the tables cannot be read, the commit's own error is the one to report.
            if self.pace.deferred.watch(self.ledger.db(), &error).unwrap_or(false) {
                return self.forget_writes(chunk).map(|()| Next::WriteAgain);
            }
        }
        let options = self.options;
        let place = chunk.place(0..chunk.len());
        let explain = |error| options.discreet(error).context(format_args!("cannot commit {place}"));
        loop {
            let only_the_commit_failed = self.pace.holds_work == Some(false);
            if error.failure().is_some() {
                return Err(error);
            }
            if !only_the_commit_failed && !self.stages.sink.effects().can_undo() {
                return Err(explain(error));
            }
            match self.run.recover(self.ledger, attempts, error).map_err(explain)? {
                Recovered::Committed => return self.go_on(attempts),
                Recovered::Behind => return Ok(Next::Rewind),
                Recovered::NotCommitted if self.access == Access::InTransaction => return Ok(Next::Rewind),
                Recovered::NotCommitted if only_the_commit_failed => {
                    self.begin();
                    match self.commit(chunk, None) {
                        Ok(()) => return self.go_on(attempts),
                        Err(another) => error = another,
                    }
                }
                Recovered::NotCommitted => {
                    let is_current = self.with_retries(attempts, |chunks| chunks.forget_writes(chunk))?;
                    return Ok(if is_current { Next::WriteAgain } else { Next::Rewind });
                }
            }
        }
    }

    /// Whether a failed commit may be the fault of items that can be skipped. A locking read would lose its locks.
    fn may_isolate_deferred(&self, error: &Error) -> bool {
        error.failure().is_none()
            && error.is::<ConstraintViolation>()
            && self.options.skip.as_ref().is_some_and(|policy| policy.should_skip(error, Phase::Write))
            && self.stages.sink.effects().can_undo()
            && self.access != Access::InTransaction
    }

    /// After a rollback: goes back to before the chunk was written.
    pub(super) fn forget_writes(&mut self, chunk: &mut Records) -> Result<()> {
        self.reopen_writer()?;
        let stateful = self.stages.transform.nature().stateful;
        self.skipped.forget_from(if stateful { Phase::Process } else { Phase::Write }, chunk);
        chunk.forget_outputs_from(if stateful { 0 } else { chunk.len() });
        Ok(())
    }

    /// The chunk has committed after all, but the connection may be new, and the server may have crashed.
    fn go_on(&mut self, attempts: &mut Attempts<'_>) -> Result<Next> {
        let needs_connection = self.stages.sink.effects() == Effects::Database || self.ledger.db().is_set_up();
        let is_current = !needs_connection || self.with_retries(attempts, Self::reopen_writer)?;
        Ok(if is_current { Next::Continue } else { Next::Rewind })
    }

    /// Does work between two transactions. False if the database has meanwhile lost commits.
    pub(super) fn with_retries(
        &mut self,
        attempts: &mut Attempts<'_>,
        mut work: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<bool> {
        while let Err(error) = work(self) {
            if self.run.recover(self.ledger, attempts, error)? == Recovered::Behind {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn reopen_writer(&mut self) -> Result<()> {
        self.ledger.db().forget_setup();
        self.stages.restore(self.ledger, &self.context)?;
        self.verify_tables()
    }

    /// Tells the listeners and the sizer of a chunk that has committed.
    pub(super) fn announce(&mut self, chunk: &Records, supply: &Supply<'_>) {
        if chunk.is_last {
            self.pace.final_position = Some(chunk.position.clone());
        }
        if chunk.len() == 0 {
            return;
        }
        let listeners = &self.run.listeners;
        if !listeners.is_empty() {
            for (new, (.., error)) in self.new_skips(chunk).into_iter().zip(&self.skipped.list) {
                let skip = Skip::from_new(self.context.step_name(), new);
                listeners.tell(|listener| listener.on_skip(&self.context, &skip, error));
            }
        }
        if self.context.is_dry_run() && !self.options.sensitive {
            let written =
                (0..chunk.len()).filter(|index| self.skipped.list.binary_search_by_key(index, |skip| skip.0).is_err());
            for output in
                written.flat_map(|index| chunk.outputs_of(index..index + 1)).take(PREVIEWS - self.pace.previews)
            {
                self.pace.previews += 1;
                if let Some(item) = self.stages.sink.preview(chunk, output) {
                    listeners.tell(|listener| listener.on_preview(&self.context, &item));
                }
            }
        }
        if let Some((index, ..)) = self.skipped.list.last() {
            self.pace.framed = chunk.origins.source(*index).cloned();
        }
        let (total, before, elapsed) = (self.ledger.last().counts, self.pace.before, self.pace.chunk_started.elapsed());
        let counts = Counts {
            read: total.read - before.read,
            written: total.written - before.written,
            filtered: total.filtered - before.filtered,
            skipped: total.skipped - before.skipped,
        };
        supply.sizer.observe(chunk.origins.records as usize, elapsed, self.pace.quickest_commit);
        self.run.announce(&Progress { chunk: counts, total, fraction: chunk.progress, elapsed });
    }
}
