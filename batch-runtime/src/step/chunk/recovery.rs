//! What to do when a chunk's whole transaction fails, or its reader has an outage.

use batch_core::error::{ConstraintViolation, Error, Phase, Result};
use batch_core::item::{Access, Effects};

use super::{ChunkLoop, Records};
use crate::fault::Attempts;
use crate::repository::Recovered;

pub(super) enum Next {
    Continue,
    WriteAgain,
    Rewind,
}

impl ChunkLoop<'_, '_> {
    /// Waits out an error that came between two records, if it may be retried.
    pub(super) fn recover_reader(
        &mut self,
        attempts: &mut Attempts<'_>,
        outage: Error,
    ) -> Result<()> {
        let read = self.ledger.last().counts.read;
        let explain = |error| {
            self.options
                .redact(error)
                .context(format_args!("cannot read after record {read}"))
        };
        self.run
            .recover(self.ledger, attempts, outage)
            .map(drop)
            .map_err(explain)
    }

    /// After a failure of the whole transaction: retries if the error allows, but first finds out
    /// whether the commit went through after all.
    pub(super) fn recover(
        &mut self,
        chunk: &mut Records,
        attempts: &mut Attempts<'_>,
        mut error: Error,
    ) -> Result<Next> {
        if self.commit_state.is_unanswered && !error.is_outage() && error.failure().is_none() {
            self.ledger.db().rollback();
            self.stages.sink.undo();
            self.skipped.forget_from(Phase::Write, chunk);
            self.commit_state.may_leave_unanswered = false;
            return Ok(Next::WriteAgain);
        }
        if self.may_isolate_deferred(&error) {
            self.ledger.db().rollback();
            // If the tables cannot be read, the commit's own error is the one to report.
            if self
                .commit_state
                .deferred
                .watch(self.ledger.db(), &error)
                .unwrap_or(false)
            {
                return self.forget_writes(chunk).map(|()| Next::WriteAgain);
            }
        }
        let options = self.options;
        let place = chunk.place(0..chunk.len());
        let explain = |error| {
            options
                .redact(error)
                .context(format_args!("cannot commit {place}"))
        };
        loop {
            let only_the_commit_failed = self.commit_state.holds_work == Some(false);
            if error.failure().is_some() {
                return Err(error);
            }
            if !only_the_commit_failed && !self.stages.sink.effects().can_undo() {
                return Err(explain(error));
            }
            match self
                .run
                .recover(self.ledger, attempts, error)
                .map_err(explain)?
            {
                Recovered::Committed => return self.go_on(attempts),
                Recovered::Behind => return Ok(Next::Rewind),
                Recovered::NotCommitted if self.access == Access::InTransaction => {
                    return Ok(Next::Rewind);
                }
                Recovered::NotCommitted if only_the_commit_failed => {
                    self.begin();
                    match self.commit(chunk, None) {
                        Ok(()) => return self.go_on(attempts),
                        Err(another) => error = another,
                    }
                }
                Recovered::NotCommitted => {
                    let is_current =
                        self.with_retries(attempts, |chunks| chunks.forget_writes(chunk))?;
                    return Ok(if is_current {
                        Next::WriteAgain
                    } else {
                        Next::Rewind
                    });
                }
            }
        }
    }

    /// Whether a failed commit may be the fault of items that can be skipped. A locking read would
    /// lose its locks.
    fn may_isolate_deferred(&self, error: &Error) -> bool {
        error.failure().is_none()
            && error.is::<ConstraintViolation>()
            && self
                .options
                .skip
                .as_ref()
                .is_some_and(|policy| policy.should_skip(error, Phase::Write))
            && self.stages.sink.effects().can_undo()
            && self.access != Access::InTransaction
    }

    /// After a rollback: goes back to before the chunk was written.
    pub(super) fn forget_writes(&mut self, chunk: &mut Records) -> Result<()> {
        self.reopen_writer()?;
        let stateful = self.stages.transform.traits().stateful;
        self.skipped.forget_from(
            if stateful {
                Phase::Process
            } else {
                Phase::Write
            },
            chunk,
        );
        chunk.forget_outputs_from(if stateful { 0 } else { chunk.len() });
        Ok(())
    }

    /// The chunk has committed after all, but the connection may be new, and the server may have
    /// crashed.
    fn go_on(&mut self, attempts: &mut Attempts<'_>) -> Result<Next> {
        let needs_connection =
            self.stages.sink.effects() == Effects::Database || self.ledger.db().is_set_up();
        let is_current = !needs_connection || self.with_retries(attempts, Self::reopen_writer)?;
        Ok(if is_current {
            Next::Continue
        } else {
            Next::Rewind
        })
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
        self.stages
            .restore(self.ledger, self.options, &self.context)?;
        self.verify_tables()
    }
}
