use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;

use super::JobRepository;
use crate::error::Result;

/// What pruning removed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Pruned {
    /// Executions, with their steps.
    pub executions: u64,
    /// Skipped records.
    pub skips: u64,
}

impl JobRepository {
    /// Removes the history of completed and abandoned instances. Their identity stays, and so does
    /// the position that an incremental reader would go on from.
    pub(crate) fn prune(&self, older_than: Duration) -> Result<Pruned> {
        let cutoff = format!(
            "{:.3}",
            Timestamp::now().checked_sub(older_than).unwrap_or(Timestamp::UNIX_EPOCH).max(Timestamp::UNIX_EPOCH)
        );
        let old = self.sql(
            "SELECT e.instance_id FROM @execution e JOIN @instance i ON i.id = e.instance_id
             WHERE i.status IN ('COMPLETED', 'ABANDONED') AND e.instance_id > ?
             GROUP BY e.instance_id HAVING max(e.ended_at) <= ? ORDER BY 1 LIMIT 500",
        );
        let (db, mut pruned, mut after) = (self.connect()?, Pruned::default(), 0);
        // In small transactions, so that running jobs keep committing.
        while let instances @ [.., last] = &db.query::<i64>(&old, (after, &cutoff))?[..] {
            let instances = instances.iter().map(i64::to_string).collect::<Vec<_>>().join(",");
            let steps = format!("SELECT step_key FROM @step WHERE instance_id IN ({instances})");
            let delete = |from: String| db.execute(&self.sql(&format!("DELETE FROM {from}")), ());
            db.transaction(|| {
                pruned.skips += delete(format!("@skip WHERE step_key IN ({steps})"))?;
                delete(format!("@skip_kind WHERE step_key IN ({steps})"))?;
                delete(format!("@step_execution WHERE step_key IN ({steps})"))?;
                delete(format!("@checkpoint WHERE step_key IN ({steps} AND series IS NULL)"))?;
                delete(format!("@step WHERE instance_id IN ({instances}) AND series IS NULL"))?;
                pruned.executions += delete(format!("@execution WHERE instance_id IN ({instances})"))?;
                Ok(())
            })?;
            after = *last;
        }
        Ok(pruned)
    }
}
