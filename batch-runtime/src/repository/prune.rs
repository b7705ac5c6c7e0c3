use std::path::Path;
use std::time::Duration;

use batch_core::db::Database;
use batch_core::engine::Connection;
use batch_core::error::Result;
use jiff::Timestamp;
use serde::Serialize;

use super::JobRepository;
use super::schema::Part;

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
            Timestamp::now()
                .checked_sub(older_than)
                .unwrap_or(Timestamp::UNIX_EPOCH)
                .max(Timestamp::UNIX_EPOCH)
        );
        let old = self.sql(
            "SELECT e.instance_id FROM @execution e JOIN @instance i ON i.id = e.instance_id
             WHERE i.status IN ('COMPLETED', 'ABANDONED') AND e.instance_id > ?
             GROUP BY e.instance_id HAVING max(e.ended_at) <= ? ORDER BY 1 LIMIT 500",
        );
        let db = self.connect()?;
        let mut pruned = Pruned::default();
        let mut after = 0;
        // In small transactions, so that running jobs keep committing.
        while let instances @ [.., last] = &db.query::<i64>(&old, (after, &cutoff))?[..] {
            let instances = instances
                .iter()
                .map(i64::to_string)
                .collect::<Vec<_>>()
                .join(",");
            let steps = format!("SELECT step_key FROM @step WHERE instance_id IN ({instances})");
            let delete = |from: String| db.execute(&self.sql(&format!("DELETE FROM {from}")), ());
            db.transaction(|| {
                let sql = format!(
                    "INSERT INTO @pruned_step SELECT target, step_key FROM @step
                     WHERE instance_id IN ({instances}) AND target IS NOT NULL ON CONFLICT DO NOTHING"
                );
                db.execute(&self.sql(&sql), ())?;
                delete(format!("@output WHERE instance_id IN ({instances})"))?;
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
        for target in
            db.query::<String>(&self.sql("SELECT DISTINCT target FROM @pruned_step"), ())?
        {
            // A server's address and password are not stored, so it is left to the next step that
            // writes there.
            let path = Path::new(&target);
            if path.is_absolute()
                && path.is_file()
                && let Err(error) = Database::open(path)
                    .and_then(|file| self.clear_pruned(&Connection::open(&file)?, &target))
            {
                tracing::warn!(%error, target, "pruned checkpoints stay until a step writes to their database");
            }
        }
        Ok(pruned)
    }

    /// Removes what pruned steps have left in this target.
    pub(crate) fn clear_pruned(&self, db: &Connection, target: &str) -> Result<()> {
        let home = self.connect()?;
        let due = self.sql("SELECT step_key FROM @pruned_step WHERE target = ? LIMIT 500");
        while let keys @ [_, ..] = &home.query::<i64>(&due, target)?[..] {
            let keys = keys
                .iter()
                .map(i64::to_string)
                .collect::<Vec<_>>()
                .join(",");
            let delete = |table| {
                db.execute(
                    &self.sql(&format!("DELETE FROM @{table} WHERE step_key IN ({keys})")),
                    (),
                )
            };
            self.install(db, Part::Ledger)?;
            db.transaction(|| {
                ["skip", "checkpoint", "finished"]
                    .into_iter()
                    .try_for_each(|table| delete(table).map(drop))
            })?;
            let done = self.sql(&format!(
                "DELETE FROM @pruned_step WHERE target = ? AND step_key IN ({keys})"
            ));
            home.transaction(|| home.execute(&done, target))?;
        }
        Ok(())
    }
}
