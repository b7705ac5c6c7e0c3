//! The start and the end of a step.

use std::collections::{BTreeMap, HashMap};

use batch_core::engine::Connection;
use batch_core::error::{ConstraintViolation, Error, Failure, Result};
use serde::Deserialize;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::{Checkpoint, FailureKind, JobRepository, Owner, Status, now};

/// How a step or an execution ended.
#[derive(Debug, Clone)]
pub(crate) struct Outcome {
    pub status: Status,
    pub failure: Option<FailureKind>,
    pub error: Option<String>,
    /// Whether the job went on from this failure, so that a restart repeats it and not the step.
    pub tolerated: bool,
}

impl Outcome {
    pub fn of(error: Option<&Error>, owner: &Owner) -> Self {
        let plain = |status| Self {
            status,
            failure: None,
            error: None,
            tolerated: false,
        };
        match error {
            None => plain(Status::Completed),
            Some(error) if error.is_stop() => plain(Status::Stopped),
            Some(error) => Self {
                failure: Some(FailureKind::of(error)),
                ..Self::failed(&owner.describe(error))
            },
        }
    }

    /// Stores it with `save`. A database whose encoding lacks a character of the error gets that
    /// escaped.
    pub(super) fn save(&self, save: impl Fn(&Self) -> Result<bool>) -> Result<()> {
        let escaped = |c: char| {
            if c.is_ascii() {
                c.to_string()
            } else {
                c.escape_unicode().to_string()
            }
        };
        let saved = match (save(self), &self.error) {
            (Err(refused), Some(text)) if refused.is::<ConstraintViolation>() => save(&Self {
                error: Some(text.chars().map(escaped).collect()),
                ..self.clone()
            }),
            (saved, _) => saved,
        };
        if saved? {
            Ok(())
        } else {
            Err(Failure::OwnershipLost.into())
        }
    }

    pub fn failed(error: &str) -> Self {
        Self {
            status: Status::Failed,
            failure: Some(FailureKind::Other),
            error: Some(error.to_owned()),
            tolerated: false,
        }
    }
}

/// What the repository knows of a step of an instance.
#[derive(Debug, Clone, Deserialize)]
pub(crate) struct StepRecord {
    pub key: i64,
    pub parent: Option<i64>,
    pub status: Status,
    pub tolerated: bool,
    pub failure: Option<FailureKind>,
    pub error: Option<String>,
    pub starts: u32,
}

/// What a step was first started with.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
pub(crate) struct StepFacts {
    pub input: Option<String>,
    pub output: Option<String>,
    /// The identity of its database, if that is not the repository's.
    pub target: Option<String>,
    /// Its partitions. In format version 1, also the one value that its reader remembered.
    pub plan: Option<String>,
    pub remembered: Option<BTreeMap<String, String>>,
    /// Set if a later instance is to go on from its checkpoint.
    pub series: Option<String>,
    /// Set while a partition that has ended waits for the whole step to publish its output.
    pub unpublished: bool,
}

/// A step that earlier executions have committed work for, with the input and output of it or of
/// one of its partitions.
#[derive(Debug, Deserialize)]
pub(crate) struct EarlierStep {
    pub key: i64,
    pub name: String,
    pub is_complete: bool,
    pub input: Option<String>,
    pub output: Option<String>,
}

/// A step that has been started.
#[derive(Debug, Clone)]
pub(crate) struct StepStart {
    pub id: i64,
    pub key: i64,
    pub parent: Option<i64>,
    /// Marks the checkpoint as this start's. It is random, since a repository that was restored
    /// gives out its ids again.
    pub owner: i64,
    /// Which start of the step this is, from 1.
    pub generation: u32,
    /// The same for this step of any instance with these parameters, in any repository.
    pub identity: String,
}

const MEASURES: &str = "commits, read_count, written_count, filtered_count, skipped_count, \
    read_micros, process_micros, write_micros, progress";

impl JobRepository {
    pub(crate) fn step_record(&self, instance: i64, name: &str) -> Result<Option<StepRecord>> {
        let sql = "SELECT s.step_key AS key, s.parent_key AS parent, x.status, x.tolerated, x.failure, x.error,
                (SELECT count(*) FROM @step a JOIN @step_execution b ON b.step_key = a.step_key
                 WHERE a.instance_id = ?1 AND a.name = ?2 AND NOT b.replayed) AS starts
            FROM @step s JOIN @step_execution x ON x.step_key = s.step_key
            WHERE s.instance_id = ?1 AND s.name = ?2 ORDER BY x.id DESC LIMIT 1";
        self.connect()?
            .query_optional(&self.sql(sql), (instance, name))
    }

    /// Starts a step: from the checkpoint of `resumed`, or from nothing.
    pub(crate) fn start_step(
        &self,
        owner: &Owner,
        name: &str,
        resumed: Option<i64>,
        parent: Option<i64>,
    ) -> Result<StepStart> {
        let db = self.connect()?;
        let identity = format!(
            "{:016x}",
            xxh3_64(format!("{}{name}", owner.identity).as_bytes())
        );
        db.transaction(|| {
            self.confirm(&db, owner)?;
            let key = resumed.map_or_else(|| self.new_key(&db, owner, name, parent), Ok)?;
            let sql = "SELECT id FROM @step_execution WHERE step_key = ? AND status = 'STARTED'";
            for earlier in db.query(&self.sql(sql), key)? {
                self.close_step(&db, earlier, &Outcome::failed("its worker went silent, and another took over"))?;
            }
            if resumed.is_none() {
                let sql = "INSERT INTO @step (step_key, instance_id, name, parent_key) VALUES (?, \
                    ?, ?, ?) ON CONFLICT DO NOTHING";
                db.execute(&self.sql(sql), (key, owner.instance, name, parent))?;
            }
            let sql = "INSERT INTO @step_execution (execution_id, step_key, status, started_at, owner, resumed_after)
                VALUES (?1, ?2, 'STARTED', ?3, ?4, coalesce((SELECT sum(read_count) FROM @checkpoint WHERE step_key = ?2 OR parent_key = ?2), 0)) RETURNING id";
            let token = random_key();
            let id = db.query_one(&self.sql(sql), (owner.execution, key, now(), token))?;
            let generation = db.query_one(&self.sql("SELECT count(*) FROM @step_execution WHERE step_key = ?"), key)?;
            let start = StepStart { id, key, parent, owner: token, generation, identity };
            self.claim_checkpoint(&db, &start, owner, None)?;
            Ok(start)
        })
    }

    /// A step's first key follows from its instance or its parent. So two workers that start one
    /// partition at once agree on it, and a repository that was restored finds the checkpoints made
    /// in a target since its backup.
    fn new_key(
        &self,
        db: &Connection,
        owner: &Owner,
        name: &str,
        parent: Option<i64>,
    ) -> Result<i64> {
        let sql = "SELECT seed FROM @instance i WHERE id = ? AND NOT EXISTS (SELECT 1 FROM @step \
            WHERE instance_id = i.id AND name = ?)";
        let seed = match parent {
            None => db
                .query_optional::<Option<i64>>(&self.sql(sql), (owner.instance, name))?
                .flatten(),
            parent => parent,
        };
        Ok(seed.map_or_else(random_key, |seed| {
            (xxh3_64_with_seed(name.as_bytes(), seed as u64) >> 1) as i64
        }))
    }

    pub(crate) fn step_facts(&self, key: i64) -> Result<StepFacts> {
        self.connect()?.query_one(
            &self.sql(
                "SELECT input, output, target, plan, remembered, series, unpublished FROM @step \
                 WHERE step_key = ?",
            ),
            key,
        )
    }

    /// Stores what a step reads and writes, for a restart to compare.
    pub(crate) fn describe_step(&self, key: i64, facts: &StepFacts) -> Result<()> {
        let db = self.connect()?;
        let StepFacts {
            input,
            output,
            target,
            plan,
            remembered,
            series,
            unpublished,
        } = facts;
        let sql = self.sql(
            "UPDATE @step SET input = ?, output = ?, target = ?, plan = ?, remembered = ?, series \
             = ?, unpublished = ? WHERE step_key = ?",
        );
        db.transaction(|| {
            db.execute(
                &sql,
                (
                    input,
                    output,
                    target,
                    plan,
                    remembered,
                    series,
                    unpublished,
                    key,
                ),
            )
        })
        .map(drop)
    }

    /// The keys, by name, of the partitions whose output waits for the whole step.
    pub(crate) fn unpublished_partitions(&self, parent: i64) -> Result<HashMap<String, i64>> {
        let sql = "SELECT s.name, s.step_key FROM @checkpoint c JOIN @step s ON s.step_key = \
            c.step_key WHERE c.parent_key = ? AND s.unpublished";
        Ok(self
            .connect()?
            .query::<(String, i64)>(&self.sql(sql), parent)?
            .into_iter()
            .collect())
    }

    pub(crate) fn end_step(&self, start: &StepStart, outcome: &Outcome) -> Result<()> {
        let db = self.connect()?;
        outcome.save(|outcome| db.transaction(|| self.close_step(&db, start.id, outcome)))
    }

    /// Records the end with the counts of that moment, and takes the checkpoint from its owner.
    pub(super) fn close_step(&self, db: &Connection, id: i64, outcome: &Outcome) -> Result<bool> {
        let sql = "UPDATE @checkpoint SET owner = NULL WHERE (step_key, owner) = (SELECT step_key, \
            owner FROM @step_execution WHERE id = ?)";
        db.execute(&self.sql(sql), id)?;
        let ignored = self.ignored_where(db, "x.id = ?1", id)?.remove(&id);
        let sums = MEASURES
            .split(", ")
            .map(|name| format!("{}({name})", if name == "progress" { "min" } else { "sum" }))
            .collect::<Vec<_>>()
            .join(", ");
        let sql = format!(
            "UPDATE @step_execution SET status = ?, failure = ?, error = ?, tolerated = ?, ended_at = ?, ignored = ?,
                ({MEASURES}) = (SELECT {sums} FROM @checkpoint c WHERE c.step_key = @step_execution.step_key OR c.parent_key = @step_execution.step_key)
             WHERE id = ? AND status = 'STARTED'"
        );
        Ok(db.execute(
            &self.sql(&sql),
            (
                outcome.status,
                outcome.failure,
                &outcome.error,
                outcome.tolerated,
                now(),
                Checkpoint::text_of(&ignored.unwrap_or_default())?,
                id,
            ),
        )? > 0)
    }

    /// Lists a step that ended earlier among this execution's steps.
    pub(crate) fn replay_step(&self, owner: &Owner, key: i64) -> Result<()> {
        let copied = format!(
            "step_key, status, tolerated, started_at, ended_at, failure, error, resumed_after, \
             ignored, {MEASURES}"
        );
        let sql = format!(
            "INSERT INTO @step_execution (execution_id, replayed, {copied}) SELECT ?1, TRUE, {copied} FROM @step_execution
             WHERE id = (SELECT max(id) FROM @step_execution WHERE step_key = ?2) AND execution_id <> ?1"
        );
        self.connect()?
            .execute(&self.sql(&sql), (owner.execution, key))
            .map(drop)
    }

    /// The repository's own copy of a step's checkpoint, which is final once the step has ended.
    pub(crate) fn checkpoint(&self, key: i64) -> Result<Checkpoint> {
        self.checkpoint_in(&self.connect()?, key)
    }

    /// Steps that earlier executions left with part of their work committed, and that this one has
    /// not reached.
    pub(crate) fn half_done_steps(&self, owner: &Owner) -> Result<Vec<String>> {
        let sql = "SELECT s.name FROM @step s JOIN @checkpoint c ON c.step_key = s.step_key
            JOIN @step_execution x ON x.id = (SELECT max(id) FROM @step_execution WHERE step_key = s.step_key)
            WHERE s.instance_id = ? AND x.execution_id <> ? AND x.status <> 'COMPLETED' AND NOT x.tolerated
              AND (c.commits > 0 OR s.target IS NOT NULL OR EXISTS (SELECT 1 FROM @checkpoint WHERE parent_key = s.step_key AND commits > 0))
              AND NOT EXISTS (SELECT 1 FROM @step_execution p WHERE p.step_key = s.parent_key AND p.tolerated)";
        self.connect()?
            .query(&self.sql(sql), (owner.instance, owner.execution))
    }

    /// The steps that have work committed and that this execution has not reached so far.
    pub(crate) fn earlier_steps(&self, owner: &Owner) -> Result<Vec<EarlierStep>> {
        let sql = "SELECT DISTINCT t.step_key AS key, t.name, x.status = 'COMPLETED' AS is_complete, s.input, s.output
            FROM @step s JOIN @checkpoint c ON c.step_key = s.step_key JOIN @step t ON t.step_key = coalesce(s.parent_key, s.step_key)
            JOIN @step_execution x ON x.id = (SELECT max(id) FROM @step_execution WHERE step_key = t.step_key)
            WHERE s.instance_id = ? AND x.execution_id <> ? AND NOT x.tolerated AND (c.commits > 0 OR s.target IS NOT NULL)";
        self.connect()?
            .query(&self.sql(sql), (owner.instance, owner.execution))
    }

    /// Whether this execution has started or replayed the step of this key, or one of its name.
    pub(crate) fn has_reached(&self, owner: &Owner, key: i64) -> Result<bool> {
        let sql =
            "SELECT EXISTS (SELECT 1 FROM @step s JOIN @step n ON n.instance_id = s.instance_id AND n.name = s.name
            JOIN @step_execution x ON x.step_key = n.step_key WHERE s.step_key = ? AND x.execution_id = ?)";
        self.connect()?
            .query_one(&self.sql(sql), (key, owner.execution))
    }

    /// The reader's last position when this step, in this series under either spelling, was last
    /// part of a completed instance.
    pub(crate) fn previous_position(
        &self,
        job: &str,
        name: &str,
        series: [&str; 2],
    ) -> Result<Option<String>> {
        let sql = "SELECT c.reader FROM @instance i JOIN @step s ON s.instance_id = i.id JOIN @checkpoint c ON c.step_key = s.step_key
            WHERE i.job = ? AND i.status = 'COMPLETED' AND s.name = ? AND s.series IN (?, ?) AND c.done ORDER BY i.id DESC, c.execution_id DESC LIMIT 1";
        self.connect()?
            .query_optional(&self.sql(sql), (job, name, series[0], series[1]))
    }

    /// The names and keys of the partitioned steps that an execution is in.
    pub(crate) fn open_partitioned_steps(&self, execution: i64) -> Result<Vec<(String, i64)>> {
        let sql = "SELECT s.name, s.step_key FROM @step_execution x JOIN @step s ON s.step_key = x.step_key
            WHERE x.execution_id = ? AND x.status = 'STARTED' AND s.plan IS NOT NULL AND s.output IS NULL";
        self.connect()?.query(&self.sql(sql), execution)
    }

    /// How many of a step's partitions have ended in this execution, and how many are running.
    pub(crate) fn partition_counts(&self, execution: i64, parent: i64) -> Result<(usize, usize)> {
        let sql = "SELECT count(*) FILTER (WHERE x.status IN ('COMPLETED', 'FAILED')), count(*) FILTER (WHERE x.status = 'STARTED')
            FROM @step_execution x JOIN @step s ON s.step_key = x.step_key
            WHERE x.execution_id = ? AND s.parent_key = ? AND x.id = (SELECT max(id) FROM @step_execution WHERE step_key = s.step_key)";
        self.connect()?
            .query_one(&self.sql(sql), (execution, parent))
    }

    /// Whether any run of this job has had a step of this name.
    pub(crate) fn has_had_step(&self, job: &str, name: &str) -> Result<bool> {
        let sql = "SELECT EXISTS (SELECT 1 FROM @instance i JOIN @step s ON s.instance_id = i.id \
            WHERE i.job = ? AND s.name = ?)";
        self.connect()?.query_one(&self.sql(sql), (job, name))
    }
}

/// From the operating system's randomness, which a user's seeding of a generator cannot touch.
pub(super) fn random_key() -> i64 {
    use std::hash::{BuildHasher, RandomState};
    (RandomState::new().hash_one(now()) >> 1) as i64
}
