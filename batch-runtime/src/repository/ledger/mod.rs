//! A step's checkpoint and skips, kept in the database that it writes to so that all commit
//! together.

mod follow;

use std::time::Instant;

use batch_core::db::sql::Statement;
use batch_core::db::{Commit, Database, Guard, IdleWork};
use batch_core::engine::Connection;
use batch_core::error::{Failure, Result};
use batch_core::item::{Counts, Ignored};
use batch_core::record::{Value, stored};
use serde::{Deserialize, Serialize};

use super::skips::SkipTable;
use super::{JobRepository, NewSkip, Owner, StepStart, Timings};

/// All that a restart needs of a step.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    pub commits: u64,
    /// Whether only publishing is left.
    pub done: bool,
    pub counts: Counts,
    pub timings: Timings,
    pub progress: Option<f64>,
    pub reader: Option<String>,
    pub writer: Option<String>,
    pub state: Option<String>,
    /// The last checkpoint whose output is known to be on the disk, if this one's is not.
    pub fallback: Option<String>,
    /// What the reader has ignored, if anything.
    #[serde(default)]
    pub ignored: Option<String>,
}

const COLUMNS: [&str; 15] = [
    "commits",
    "done",
    "read_count",
    "written_count",
    "filtered_count",
    "skipped_count",
    "read_micros",
    "process_micros",
    "write_micros",
    "progress",
    "reader",
    "writer",
    "state",
    "fallback",
    "ignored",
];

impl Checkpoint {
    /// In the order of `COLUMNS`.
    fn values(&self) -> Vec<Value<'_>> {
        let Self {
            counts: c,
            timings: t,
            ..
        } = self;
        let numbers = [
            c.read,
            c.written,
            c.filtered,
            c.skipped,
            t.read_micros,
            t.process_micros,
            t.write_micros,
        ];
        let mut values = Vec::with_capacity(COLUMNS.len() + 3);
        values.extend([Value::Int(self.commits as i64), Value::Bool(self.done)]);
        values.extend(numbers.map(|number| Value::Int(number as i64)));
        values.push(
            self.progress
                .filter(|progress| progress.is_finite())
                .map_or(Value::Null, Value::Float),
        );
        values.extend(
            [
                &self.reader,
                &self.writer,
                &self.state,
                &self.fallback,
                &self.ignored,
            ]
            .map(|text| text.as_deref().map_or(Value::Null, Value::Text)),
        );
        values
    }

    /// For the field `ignored`.
    pub fn text_of(ignored: &Ignored) -> Result<Option<String>> {
        let text = (!ignored.is_empty()).then(|| serde_json::to_string(ignored));
        Ok(text.transpose()?)
    }

    /// The fallback for a successor whose output is not flushed.
    pub fn last_flushed(&self) -> Result<String> {
        self.fallback
            .clone()
            .map_or_else(|| stored::to_text(self), Ok)
    }
}

/// What a connection finds when it comes back after a failed commit.
#[derive(Debug, PartialEq)]
pub(crate) enum Recovered {
    Committed,
    NotCommitted,
    /// The database has lost earlier commits too, in a crash.
    Behind,
}

/// The one connection on which a step commits.
pub(crate) struct Ledger<'a> {
    repository: &'a JobRepository,
    start: &'a StepStart,
    db: Connection,
    /// The one statement per chunk: it writes the checkpoint if owner and sequence number are
    /// unchanged.
    advance: String,
    sequence: i64,
    last: Checkpoint,
    skips: SkipTable,
    /// When the repository last caught up, if it is another database.
    followed: Option<Instant>,
}

impl<'a> Ledger<'a> {
    pub fn open(
        repository: &'a JobRepository,
        owner: &Owner,
        start: &'a StepStart,
        target: &Database,
    ) -> Result<Self> {
        let db = Connection::open(target)?;
        db.work_for(start.key);
        // Two URLs can lead to the same tables, which is sure only if this start's claim shows
        // there.
        let separate =
            !target.is_same_as(&repository.database) && !repository.shows_claim(&db, start)?;
        let finished = if separate {
            repository.claim_in_target(&db, start, owner)?
        } else {
            None
        };
        db.evict_others(start.key)?;
        let changes = COLUMNS.map(|column| format!("{column} = ?")).join(", ");
        let advance = format!(
            "UPDATE @checkpoint SET {changes}, sequence = sequence + 1 WHERE step_key = ? AND \
             owner = ? AND sequence = ?"
        );
        let mut ledger = Self {
            advance: Statement::parse(&repository.sql(&advance), db.dialect(), true)?.sql,
            sequence: db.query_one(
                &repository.sql("SELECT sequence FROM @checkpoint WHERE step_key = ?"),
                start.key,
            )?,
            last: repository.checkpoint_in(&db, start.key)?,
            skips: SkipTable::new(repository),
            followed: separate.then(Instant::now),
            repository,
            start,
            db,
        };
        if let Some(finished) = finished {
            ledger.db.begin(true);
            ledger.db.execute(
                &repository.sql("DELETE FROM @finished WHERE step_key = ?"),
                start.key,
            )?;
            ledger.commit(&finished, &[], None)?;
        }
        ledger.follow()?;
        Ok(ledger)
    }

    pub fn db(&self) -> &Connection {
        &self.db
    }

    /// Whether it is in another database than the repository.
    pub fn is_separate(&self) -> bool {
        self.followed.is_some()
    }

    /// The last checkpoint that committed.
    pub fn last(&self) -> &Checkpoint {
        &self.last
    }

    /// Commits the open transaction together with this checkpoint and these skips.
    pub fn commit(
        &mut self,
        next: &Checkpoint,
        skips: &[NewSkip<'_>],
        idle_work: Option<&mut IdleWork<'_>>,
    ) -> Result<()> {
        self.skips.insert(&self.db, self.start.key, skips)?;
        let mut values = next.values();
        values.extend([self.start.key, self.start.owner, self.sequence].map(Value::Int));
        let guard = Guard {
            sql: &self.advance,
            values: &values,
        };
        if self.db.commit(Some(guard), idle_work)? == Commit::Fenced {
            return Err(Failure::OwnershipLost.into());
        }
        self.sequence += 1;
        self.last.clone_from(next);
        self.follow_now_and_then();
        Ok(())
    }

    /// Takes ownership again after a failed transaction, and finds out what became of it.
    pub fn recover(&mut self) -> Result<Recovered> {
        // The new sequence number also shuts out a commit that is still on its way.
        let sql = self
            .repository
            .sql("UPDATE @checkpoint SET sequence = sequence + 1 WHERE step_key = ? AND owner = ? RETURNING sequence");
        let sequence = self.db.transaction(|| {
            self.db
                .query_optional(&sql, (self.start.key, self.start.owner))
        })?;
        self.sequence = sequence.ok_or(Failure::OwnershipLost)?;
        self.db.evict_others(self.start.key)?;
        let found = self.repository.checkpoint_in(&self.db, self.start.key)?;
        let order = (found.commits, found.done).cmp(&(self.last.commits, self.last.done));
        self.last = found;
        if order.is_lt() {
            self.follow()?;
        }
        Ok(match order {
            std::cmp::Ordering::Greater => Recovered::Committed,
            std::cmp::Ordering::Equal => Recovered::NotCommitted,
            std::cmp::Ordering::Less => Recovered::Behind,
        })
    }

    /// Goes back to the last checkpoint whose output reached the disk. False if this is that one.
    pub fn fall_back(&mut self) -> Result<bool> {
        let Some(fallback) = &self.last.fallback else {
            return Ok(false);
        };
        let earlier: Checkpoint = stored::from_text(fallback)?;
        self.db.begin(true);
        self.repository
            .forget_skips_after(&self.db, self.start.key, earlier.counts.read)?;
        self.commit(&earlier, &[], None)?;
        self.follow().map(|()| true)
    }

    /// What the other partitions of this step have skipped. They wait until this transaction ends.
    pub fn skipped_by_siblings(&self) -> Result<u64> {
        let Some(parent) = self.start.parent else {
            return Ok(0);
        };
        self.db.take_turn(&format!("skips of {parent}"))?;
        let sql = "SELECT coalesce(sum(skipped_count), 0) FROM (
                SELECT step_key, skipped_count FROM @checkpoint WHERE parent_key = ?1
                UNION ALL SELECT step_key, skipped_count FROM @finished WHERE parent_key = ?1
            ) AS partitions WHERE step_key <> ?2";
        self.db
            .query_one(&self.repository.sql(sql), (parent, self.start.key))
    }
}

impl JobRepository {
    /// Makes this start the checkpoint's owner, unless that is no longer the expected one. Returns
    /// whether it did.
    pub(super) fn claim_checkpoint(
        &self,
        db: &Connection,
        start: &StepStart,
        owner: &Owner,
        expected: Option<i64>,
    ) -> Result<bool> {
        let sql =
            "INSERT INTO @checkpoint (step_key, identity, parent_key, execution_id, owner) VALUES (?1, ?2, ?3, ?4, ?5)
            ON CONFLICT (step_key) DO UPDATE SET execution_id = ?4, owner = ?5, sequence = @checkpoint.sequence + 1,
                read_micros = 0, process_micros = 0, write_micros = 0
            WHERE coalesce(@checkpoint.owner = ?6, TRUE)";
        let values = (
            start.key,
            &start.identity,
            start.parent,
            owner.execution,
            start.owner,
            expected,
        );
        Ok(db.execute(&self.sql(sql), values)? > 0)
    }

    pub(super) fn checkpoint_in(&self, db: &Connection, key: i64) -> Result<Checkpoint> {
        let sql = self.sql(&format!(
            "SELECT {} FROM @checkpoint WHERE step_key = ?",
            COLUMNS.join(", ")
        ));
        let (
            commits,
            done,
            read,
            written,
            filtered,
            skipped,
            read_micros,
            process_micros,
            write_micros,
            progress,
            reader,
            writer,
            state,
            fallback,
            ignored,
        ) = db.query_one(&sql, key)?;
        let counts = Counts {
            read,
            written,
            filtered,
            skipped,
        };
        let timings = Timings {
            read_micros,
            process_micros,
            write_micros,
        };
        Ok(Checkpoint {
            commits,
            done,
            counts,
            timings,
            progress,
            reader,
            writer,
            state,
            fallback,
            ignored,
        })
    }
}
