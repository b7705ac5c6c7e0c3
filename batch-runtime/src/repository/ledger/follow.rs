//! When a step writes to another database, the truth is there and the repository follows it.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use batch_core::db::sql::Statement;
use batch_core::engine::Connection;
use batch_core::error::{Failure, Remedy, Result, fail};
use batch_core::record::{Rows, Value, stored};
use batch_core::stop::StopSignal;

use super::{COLUMNS, Checkpoint, Ledger};
use crate::repository::schema::Part;
use crate::repository::skips::SkipTable;
use crate::repository::{JobRepository, Owner, StepStart};

impl JobRepository {
    pub(super) fn shows_claim(&self, db: &Connection, start: &StepStart) -> Result<bool> {
        let target = db.database();
        self.install(db, Part::Ledger).map_err(|error| {
            error.context(format_args!(
                "cannot keep the step's checkpoint in {target}"
            ))
        })?;
        db.query_one(
            &self.sql("SELECT count(*) FROM @checkpoint WHERE step_key = ? AND owner = ?"),
            (start.key, start.owner),
        )
    }

    /// Takes the step's checkpoint in the target. Returns its last one if it has finished there,
    /// which a repository that was restored from a backup may not know.
    pub(super) fn claim_in_target(
        &self,
        db: &Connection,
        start: &StepStart,
        owner: &Owner,
    ) -> Result<Option<Checkpoint>> {
        self.check_finished_partitions(db, start)?;
        loop {
            let sql = self.sql("SELECT coalesce(owner, 0) FROM @checkpoint WHERE step_key = ?");
            let holder: Option<i64> = db.query_optional(&sql, start.key)?;
            let sql = self.sql("SELECT last_checkpoint FROM @finished WHERE step_key = ?");
            let finished: Option<String> = db.query_optional(&sql, start.key)?;
            // If this start is still the latest, then the holder that it has just seen is an
            // earlier one.
            if !self.shows_claim(&self.connect()?, start)? {
                return Err(Failure::OwnershipLost.into());
            }
            if holder.is_none() && finished.is_none() {
                self.check_first_claim(db, start, owner)?;
            }
            if db.transaction(|| {
                self.claim_checkpoint(db, start, owner, Some(holder.unwrap_or(0)))
            })? {
                return finished.as_deref().map(stored::from_text).transpose();
            }
        }
    }

    /// When a partitioned step is restarted, its target must still know the partitions that
    /// finished there.
    fn check_finished_partitions(&self, db: &Connection, start: &StepStart) -> Result<()> {
        let Some(parent) = start.parent else {
            return Ok(());
        };
        let home = self.connect()?;
        if home.query_one::<u64>(
            &self.sql("SELECT count(*) FROM @step_execution WHERE step_key = ?"),
            parent,
        )? < 2
        {
            return Ok(());
        }
        let target = db.database();
        let sql =
            "SELECT s.step_key, s.name FROM @checkpoint c JOIN @step s ON s.step_key = c.step_key
            WHERE c.parent_key = ? AND c.done AND s.target = ? ORDER BY s.name";
        let finished: Vec<(i64, String)> =
            home.query(&self.sql(sql), (parent, target.backend().identity()))?;
        let sql = "SELECT step_key FROM @finished WHERE parent_key = ?1
            UNION ALL SELECT step_key FROM @checkpoint WHERE parent_key = ?1 AND done";
        let known: HashSet<i64> = db.query(&self.sql(sql), parent)?.into_iter().collect();
        let Some((_, name)) = finished.iter().find(|(key, _)| !known.contains(key)) else {
            return Ok(());
        };
        fail!(
            "partition `{name}` has completed, but {target} has no record of that, as after a \
             restore from an older backup; restore a later one, or remove what is left of this \
             instance's rows and begin again with {new_instance}",
            new_instance = Remedy::NewInstance
        )
    }

    fn check_first_claim(&self, db: &Connection, start: &StepStart, owner: &Owner) -> Result<()> {
        let target = db.database();
        if self.checkpoint(start.key)?.commits > 0 {
            fail!(
                "{target} has no checkpoint of this half-done step, so it is not the database \
                 that the step wrote to; name that one, or begin again with {new_instance}",
                new_instance = Remedy::NewInstance
            );
        }
        let sql =
            self.sql("SELECT read_count FROM @checkpoint WHERE identity = ? AND commits > 0 AND NOT done LIMIT 1");
        match db.query_optional::<u64>(&sql, &start.identity)? {
            Some(read) if !owner.afresh => fail!(
                "{target} holds {read} records of an unfinished run of this job with these \
                 parameters, which this repository does not know; resume it with its own \
                 repository, or remove its rows and begin again with {new_instance}",
                new_instance = Remedy::NewInstance
            ),
            _ => Ok(()),
        }
    }

    /// Replaces a completed step's checkpoint, in the database that it wrote to, by a note that it
    /// finished. That note and its skips stay until it is pruned, for a repository that is
    /// restored.
    pub(crate) fn clear_target(&self, db: &Connection, start: &StepStart) -> Result<()> {
        let last = self.checkpoint(start.key)?;
        db.transaction(|| {
            let sql = self.sql("INSERT INTO @finished VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING");
            db.execute(
                &sql,
                (
                    start.key,
                    start.parent,
                    last.counts.skipped,
                    stored::to_text(&last)?,
                ),
            )?;
            db.execute(
                &self.sql("DELETE FROM @checkpoint WHERE step_key = ?"),
                start.key,
            )
            .map(drop)
        })
    }
}

impl Ledger<'_> {
    /// Flushes the target, and then brings the repository up to it.
    pub fn close(&mut self) -> Result<()> {
        self.db.rollback();
        self.db.stop_on(Default::default());
        if self.followed.is_some() {
            self.recover()?;
        }
        self.follow()
    }

    pub(super) fn follow_now_and_then(&mut self) {
        if self
            .followed
            .is_some_and(|followed| followed.elapsed() > Duration::from_secs(1))
            && let Err(error) = self.follow_unless(StopSignal::raised())
        {
            tracing::warn!(%error, "the repository's counts are behind until it can be reached");
        }
    }

    pub(super) fn follow(&mut self) -> Result<()> {
        self.follow_unless(StopSignal::new())
    }

    /// With a raised signal it waits only briefly for the repository's lock.
    fn follow_unless(&mut self, stop: StopSignal) -> Result<()> {
        if self.followed.is_none() {
            return Ok(());
        }
        let copied = self.copy_to_repository(stop);
        self.followed = Some(Instant::now());
        copied
    }

    fn copy_to_repository(&self, stop: StopSignal) -> Result<()> {
        const PAGE: u32 = 1000;
        let repository = self.repository;
        let key = self.start.key;
        let home = repository.connect()?;
        home.stop_on(stop);
        home.transaction(|| {
            let changes = COLUMNS.map(|column| format!("{column} = ?")).join(", ");
            let sql = repository.sql(&format!(
                "UPDATE @checkpoint SET {changes} WHERE step_key = ? AND owner = ?"
            ));
            let mut values = self.last.values();
            values.extend([key, self.start.owner].map(Value::Int));
            let sql = Statement::parse(&sql, home.dialect(), true)?.sql;
            if home.with_executor(|executor| executor.execute(&sql, &values))? == 0 {
                return Err(Failure::OwnershipLost.into());
            }
            repository.forget_skips_after(&home, key, self.last.counts.read)?;
            let mut copies = SkipTable::new(repository);
            loop {
                let copied: i64 = home.query_one(
                    &repository
                        .sql("SELECT coalesce(max(record), 0) FROM @skip WHERE step_key = ?"),
                    key,
                )?;
                let sql = repository.sql(
                    "SELECT * FROM @skip WHERE step_key = ? AND record > ? ORDER BY record LIMIT ?",
                );
                let rows = self.db.rows(&sql, &Rows::of(&(key, copied, PAGE))?)?;
                if rows.is_empty() {
                    return Ok(());
                }
                copies.insert_rows(&home, &rows)?;
            }
        })
    }
}
