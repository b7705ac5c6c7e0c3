//! Committing a chunk, and when to wait for the disk.

use std::sync::Arc;
use std::time::{Duration, Instant};

use batch_core::db::IdleWork;
use batch_core::error::Result;
use batch_core::item::{Access, Counts, Effects, Ignored, Source};

use super::deferred::DeferredChecks;
use super::{ChunkLoop, ChunkSource, Records};
use crate::repository::{Checkpoint, Skip, Timings};
use crate::step::Progress;

/// How much work a power loss may cost.
const FLUSH_INTERVAL: Duration = Duration::from_millis(100);

/// How many items of a dry run are shown.
const PREVIEWS: usize = 3;

/// What the loop carries from one commit to the next.
pub(super) struct CommitState {
    pub timings: Timings,
    /// The counts before the chunk in hand.
    before: Counts,
    chunk_started: Instant,
    flushed: Instant,
    flush: bool,
    quickest_commit: Duration,
    /// Set once the chunk is written: whether its transaction holds more than the checkpoint.
    pub holds_work: Option<bool>,
    /// Whether the chunk's write may leave its last statement for the commit to answer, which saves
    /// a round trip, and whether it has. If such a chunk fails, it is written again to see why.
    pub may_leave_unanswered: bool,
    pub is_unanswered: bool,
    /// The source whose frame a committed skip has stored.
    pub framed: Option<Arc<Source>>,
    pub deferred: DeferredChecks,
    previews: usize,
    /// The reader's checkpoint at the end of the input.
    pub final_position: Option<String>,
    /// What it had ignored by then. A last chunk without records does not commit.
    pub final_ignored: Ignored,
}

impl CommitState {
    pub fn new() -> Self {
        Self {
            timings: Timings::default(),
            before: Default::default(),
            chunk_started: Instant::now(),
            flushed: Instant::now(),
            flush: true,
            quickest_commit: Duration::MAX,
            holds_work: None,
            may_leave_unanswered: true,
            is_unanswered: false,
            framed: None,
            deferred: DeferredChecks::default(),
            previews: 0,
            final_position: None,
            final_ignored: Ignored::default(),
        }
    }

    pub fn start_chunk(&mut self, last: &Checkpoint) {
        self.timings = last.timings;
        self.before = last.counts;
        self.chunk_started = Instant::now();
        self.deferred = DeferredChecks::default();
        self.may_leave_unanswered = true;
    }
}

pub(super) fn micros_since(started: Instant) -> u64 {
    started.elapsed().as_micros() as u64
}

impl ChunkLoop<'_, '_> {
    /// Where a lost commit takes its data with it and can be redone, it need not wait for the disk.
    pub(super) fn begin(&mut self) {
        let can_redo = matches!(self.access, Access::Replayable | Access::InTransaction)
            && self.stages.sink.effects().can_undo();
        self.commit_state.flush =
            !can_redo || self.commit_state.flushed.elapsed() >= FLUSH_INTERVAL;
        self.commit_state.holds_work = None;
        self.commit_state.is_unanswered = false;
        self.ledger.db().begin(self.commit_state.flush);
    }

    /// Commits the chunk's rows, skips, counts, state and position together.
    /// While a server does so, `source` can make the next chunk ready.
    pub(super) fn commit(
        &mut self,
        chunk: &Records,
        source: Option<&mut ChunkSource<'_>>,
    ) -> Result<()> {
        if chunk.len() == 0 {
            self.ledger.db().rollback();
            return Ok(());
        }
        let started = Instant::now();
        let holds_work = self.ledger.db().has_begun();
        // A file may run ahead of the disk only if going back to an earlier checkpoint undoes
        // nothing else. Its first chunk never does, or a file that was deleted would pass for one
        // that a power loss has emptied.
        let flush_output = self.commit_state.flush || holds_work || self.ledger.last().commits == 0;
        let writer = self.stages.sink.checkpoint(flush_output)?;
        let last = self.ledger.last();
        let is_at_risk = self.stages.sink.effects() == Effects::Staged && !flush_output;
        self.commit_state.holds_work = Some(holds_work);
        self.skipped.list.sort_by_key(|(index, ..)| *index);
        self.ledger.db().end_user_statements()?;

        let mut next = Checkpoint {
            commits: last.commits + 1,
            done: false,
            counts: last.counts,
            ignored: Checkpoint::text_of(&chunk.ignored)?,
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
            return Err(self.options.limit_exceeded(
                chunk.place(*index..index + 1),
                "counting the skips of all partitions".into(),
            ));
        }
        let skips = self.new_skips(chunk);
        let mut idle_work = source.map(|source| || source.use_wait());
        self.ledger.commit(
            &next,
            &skips,
            idle_work.as_mut().map(|work| work as &mut IdleWork<'_>),
        )?;
        if self.commit_state.flush {
            self.commit_state.flushed = Instant::now();
        }
        self.commit_state.quickest_commit =
            self.commit_state.quickest_commit.min(started.elapsed());
        Ok(())
    }

    /// The time that is not reading or processing is writing, the last commit's included.
    pub(super) fn timings(&self) -> Timings {
        let Timings {
            read_micros,
            process_micros,
            ..
        } = self.commit_state.timings;
        let write_micros = micros_since(self.started).saturating_sub(read_micros + process_micros);
        Timings {
            read_micros,
            process_micros,
            write_micros,
        }
    }

    fn count(&self, chunk: &Records) -> Counts {
        let read = chunk.origins.records;
        let skipped = self.skipped.records;
        let without_outputs = |index: usize| {
            if chunk.outputs_of(index..index + 1).is_empty() {
                chunk.origins.records_of(index)
            } else {
                0
            }
        };
        let filtered = (0..chunk.len()).map(without_outputs).sum::<u64>()
            - self
                .skipped
                .list
                .iter()
                .map(|skip| without_outputs(skip.0))
                .sum::<u64>();
        Counts {
            read,
            written: read - filtered - skipped,
            filtered,
            skipped,
        }
    }

    /// Tells the listeners and the sizer of a chunk that has committed.
    pub(super) fn announce(&mut self, chunk: &Records, source: &ChunkSource<'_>) {
        if chunk.is_last {
            self.commit_state.final_position = Some(chunk.position.clone());
            self.commit_state.final_ignored = chunk.ignored.clone();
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
            let written = (0..chunk.len()).filter(|index| {
                self.skipped
                    .list
                    .binary_search_by_key(index, |skip| skip.0)
                    .is_err()
            });
            for output in written
                .flat_map(|index| chunk.outputs_of(index..index + 1))
                .take(PREVIEWS - self.commit_state.previews)
            {
                self.commit_state.previews += 1;
                if let Some(item) = self.stages.sink.preview(chunk, output) {
                    listeners.tell(|listener| listener.on_preview(&self.context, &item));
                }
            }
        }
        if let Some((index, ..)) = self.skipped.list.last() {
            self.commit_state.framed = chunk.origins.source(*index).cloned();
        }
        let total = self.ledger.last().counts;
        let before = self.commit_state.before;
        let elapsed = self.commit_state.chunk_started.elapsed();
        let counts = Counts {
            read: total.read - before.read,
            written: total.written - before.written,
            filtered: total.filtered - before.filtered,
            skipped: total.skipped - before.skipped,
        };
        source.sizer.observe(
            chunk.origins.records as usize,
            elapsed,
            self.commit_state.quickest_commit,
        );
        self.run.announce(&Progress {
            chunk: counts,
            total,
            fraction: chunk.progress,
            elapsed,
        });
    }
}
