//! The chunk loop. Threads, async calls, partitions and dry runs all go through it.

mod commit;
mod deferred;
mod isolation;
mod lifecycle;
mod records;
mod recovery;
mod sizing;
mod skipping;
mod source;
mod stages;
mod tables;

use std::time::Instant;

use batch_core::error::{Phase, Result};
use batch_core::item::{Access, StepContext};
use commit::{CommitState, micros_since};
pub(super) use lifecycle::execute;
use records::Records;
use recovery::Next;
pub use sizing::ChunkSize;
use skipping::Skipped;
use source::ChunkSource;
pub(super) use stages::{Stages, Transformer, WriterSink};

use super::Options;
use super::run::StepRun;
use crate::fault::Attempts;
use crate::repository::Ledger;

/// How the loop ended.
enum Exit {
    /// The input is at its end.
    Finished,
    /// The reader must go back to the stored checkpoint.
    Rewind,
}

struct ChunkLoop<'a, 'l> {
    stages: Stages<'a>,
    ledger: &'a mut Ledger<'l>,
    run: &'a StepRun<'a>,
    options: &'a Options,
    access: Access,
    context: StepContext,
    /// The skips of the chunk in hand.
    skipped: Skipped,
    commit_state: CommitState,
    started: Instant,
}

impl ChunkLoop<'_, '_> {
    fn run(&mut self, source: &mut ChunkSource<'_>, attempts: &mut Attempts<'_>) -> Result<Exit> {
        loop {
            self.context.stop_signal().check()?;
            let Some(mut chunk) = self.read(source, attempts)? else {
                return Ok(Exit::Rewind);
            };
            self.process(&mut chunk)?;
            while let Err(error) = self
                .write(&mut chunk)
                .and_then(|()| self.commit(&chunk, Some(source)))
            {
                match self.recover(&mut chunk, attempts, error)? {
                    Next::Continue => break,
                    Next::WriteAgain => {}
                    Next::Rewind => return Ok(Exit::Rewind),
                }
            }
            if chunk.len() > 0 {
                attempts.reset();
            }
            self.announce(&chunk, source);
            if chunk.is_last {
                return Ok(Exit::Finished);
            }
            source.recycle(chunk);
        }
    }

    /// Takes the next chunk, and skips what could not be read. A record is never read twice for a
    /// retry. Only after an outage, for which this gives `None`, does the reader go back to its
    /// checkpoint.
    fn read(
        &mut self,
        source: &mut ChunkSource<'_>,
        attempts: &mut Attempts<'_>,
    ) -> Result<Option<Records>> {
        let started = Instant::now();
        self.commit_state.start_chunk(self.ledger.last());
        if self.access == Access::InTransaction && source.interruption.is_none() {
            self.begin();
            source.interruption = source.fetch(self.ledger.db()).err();
        }
        if let Some(outage) = source.interruption.take() {
            return self.recover_reader(attempts, outage).map(|()| None);
        }
        let mut chunk = source.next()?;
        chunk.first_record = self.ledger.last().counts.read + 1;
        self.skipped.clear();
        for (index, error) in std::mem::take(&mut chunk.unreadable) {
            self.skip(&chunk, index, Phase::Read, error)?;
        }
        if let Some(error) = chunk.failure.take() {
            return Err(error);
        }
        self.commit_state.timings.read_micros += micros_since(started);
        Ok(Some(chunk))
    }

    /// Runs the function on each item: retry first, then skip. A function that takes `&Db` or
    /// `#[state]` runs inside `write` instead, where its work can be undone.
    fn process(&mut self, chunk: &mut Records) -> Result<()> {
        if self.stages.transform.traits().stateful {
            return Ok(());
        }
        let started = Instant::now();
        let retry = &self.run.retry;
        self.stages
            .transform
            .prepare(chunk, &self.context, retry, self.options)?;
        while let Err((index, error)) =
            self.stages
                .transform
                .process(chunk, chunk.len(), &mut self.context, None)
        {
            let mut first_error = Some(error);
            let retried = retry.execute(|attempt| match first_error.take() {
                Some(error) => Err(error),
                None => {
                    self.context.set_attempt(attempt);
                    self.stages
                        .transform
                        .process(chunk, index + 1, &mut self.context, None)
                        .map_err(|(_, error)| error)
                }
            });
            self.context.set_attempt(1);
            if let Err(error) = retried {
                self.skip(chunk, index, Phase::Process, error)?;
                chunk.pass_over();
            }
        }
        self.commit_state.timings.process_micros += micros_since(started);
        Ok(())
    }
}
