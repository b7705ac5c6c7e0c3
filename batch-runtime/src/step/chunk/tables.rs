//! Whether the step's tables still hold its rows. One that lost a partition's rows can look whole
//! to the next, so partitions vouch for each other.

use batch_core::db::Loaded;
use batch_core::error::Result;

use super::{ChunkLoop, ChunkSource, Exit};
use crate::fault::Attempts;
use crate::repository::Status;

/// The partitions that start first show any loss. Asking all of them each time would take quadratic
/// time.
const MAX_SIBLINGS: usize = 8;

impl ChunkLoop<'_, '_> {
    /// Runs the loop between two looks at the tables.
    pub(super) fn run_verified(
        &mut self,
        source: &mut ChunkSource<'_>,
        attempts: &mut Attempts<'_>,
    ) -> Result<Exit> {
        let is_finished = self.with_retries(attempts, |chunks| chunks.verify_tables())?
            && matches!(self.run(source, attempts)?, Exit::Finished)
            && self.with_retries(attempts, |chunks| chunks.verify_tables())?;
        Ok(if is_finished {
            Exit::Finished
        } else {
            Exit::Rewind
        })
    }

    /// Fails if a table has lost rows of this step, or of any of its partitions.
    pub(super) fn verify_tables(&self) -> Result<()> {
        let db = self.ledger.db();
        let mut loads = self.loads_of_partitions(MAX_SIBLINGS)?;
        if self.run.start.parent.is_some() && Loaded::any_stale(db, &loads)? {
            loads = self.loads_of_partitions(usize::MAX)?;
        }
        Loaded::verify_together(db, &loads)
    }

    /// What this partition has written, and the first `count` others that write to the same target.
    fn loads_of_partitions(&self, count: usize) -> Result<Vec<Loaded>> {
        let environment = self.run.environment;
        let mut loads = Loaded::find_in(self.ledger.last().writer.as_deref().unwrap_or_default());
        let partition = self
            .run
            .start
            .parent
            .and(self.context.step_name().rsplit_once('#'));
        let Some((step, own)) = partition else {
            return Ok(loads);
        };
        let own: usize = own.parse().unwrap_or(0);
        for index in (0..count).filter(|index| *index != own) {
            let record =
                match environment.record_of(&format!("{step}#{index}"), self.run.start.parent)? {
                    Some(record) => record,
                    None if index < own => continue,
                    None => break,
                };
            let facts = environment.repository.step_facts(record.key)?;
            // The repository's copy of a checkpoint in another database may be ahead of what a
            // crash has left there.
            let is_sure = !self.ledger.is_separate() || record.status == Status::Completed;
            if is_sure
                && facts.target == self.run.facts.target
                && let Some(checkpoint) = environment.repository.checkpoint(record.key)?.writer
            {
                loads.extend(Loaded::find_in(&checkpoint));
                // All partitions have the same kind of writer, and this kind has no table.
                if loads.is_empty() {
                    break;
                }
            }
        }
        Ok(loads)
    }
}
