//! When a step writes to another database, the truth is there and the repository follows it.

use std::time::{Duration, Instant};

use super::{COLUMNS, Ledger};
use crate::db::{Db, Op, Statement};
use crate::error::{Failure, Result, fail};
use crate::fault::StopSignal;
use crate::record::{Rows, Value};
use crate::repository::schema::Part;
use crate::repository::skips::SkipTable;
use crate::repository::{JobRepository, Owner, StepStart};

impl JobRepository {
    pub(super) fn shows_claim(&self, db: &Db, start: &StepStart) -> Result<bool> {
        let target = db.database();
        self.install(db, Part::Ledger)
            .map_err(|error| error.context(format_args!("cannot keep the step's checkpoint in {target}")))?;
        db.query_one(
            &self.sql("SELECT count(*) FROM @checkpoint WHERE step_key = ? AND owner = ?"),
            (start.key, start.id),
        )
    }

    pub(super) fn claim_in_target(&self, db: &Db, start: &StepStart, owner: &Owner) -> Result<()> {
        let target = db.database();
        let has_progress = self.checkpoint(start.key)?.commits > 0;
        db.transaction(|| {
            let sql = "SELECT step_key, read_count, done FROM @checkpoint WHERE identity = ? AND (step_key = ? OR commits > 0)";
            let found: Vec<(i64, u64, bool)> = db.query(&self.sql(sql), (&start.identity, start.key))?;
            match found.iter().find(|(_, _, done)| !done) {
                _ if found.iter().any(|(key, ..)| *key == start.key) => {}
                _ if has_progress => fail!(
                    "{target} has no checkpoint of this half-done step, so it is not the database that the step wrote to; \
                     name that one, or begin again with --new-instance"
                ),
                Some((_, read, _)) if !owner.afresh => fail!(
                    "{target} holds {read} records of an unfinished run of this job with these parameters, which this repository \
                     does not know; resume it with its own repository, or remove its rows and begin again with --new-instance"
                ),
                _ => {}
            }
            if self.claim_checkpoint(db, start, owner)? { Ok(()) } else { Err(Failure::OwnershipLost.into()) }
        })
    }

    /// Removes a completed step's skips and checkpoint from the database that it wrote to. A
    /// partition's checkpoint stays, since the others count its skips.
    pub(crate) fn clear_target(&self, db: &Db, key: i64) -> Result<()> {
        db.transaction(|| {
            db.execute(&self.sql("DELETE FROM @skip WHERE step_key = ?"), key)?;
            db.execute(&self.sql("DELETE FROM @checkpoint WHERE step_key = ? AND parent_key IS NULL"), key).map(drop)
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
        if self.followed.is_some_and(|followed| followed.elapsed() > Duration::from_secs(1))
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
        let (repository, key) = (self.repository, self.start.key);
        let home = repository.connect()?;
        home.stop_on(stop);
        home.transaction(|| {
            let changes = COLUMNS.map(|column| format!("{column} = ?")).join(", ");
            let sql = repository.sql(&format!("UPDATE @checkpoint SET {changes} WHERE step_key = ? AND owner = ?"));
            let mut values = self.last.values();
            values.extend([key, self.start.id].map(Value::Int));
            if home.run(Op::Execute(&Statement::parse(&sql, home.dialect(), true)?.sql, &values))? == 0 {
                return Err(Failure::OwnershipLost.into());
            }
            repository.forget_skips_after(&home, key, self.last.counts.read)?;
            let mut copies = SkipTable::new(repository);
            loop {
                let copied: i64 = home
                    .query_one(&repository.sql("SELECT coalesce(max(record), 0) FROM @skip WHERE step_key = ?"), key)?;
                let sql =
                    repository.sql("SELECT * FROM @skip WHERE step_key = ? AND record > ? ORDER BY record LIMIT ?");
                let rows = self.db.rows(&sql, &Rows::of(&(key, copied, PAGE))?)?;
                if rows.is_empty() {
                    return Ok(());
                }
                copies.insert_rows(&home, &rows)?;
            }
        })
    }
}
