//! The start and the end of a step.

use serde::Deserialize;

use super::{Checkpoint, FailureKind, JobRepository, Owner, Status, now};
use crate::db::Db;
use crate::error::{Error, Failure, Result};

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
        let plain = |status| Self { status, failure: None, error: None, tolerated: false };
        match error {
            None => plain(Status::Completed),
            Some(error) if error.is_stop() => plain(Status::Stopped),
            Some(error) => Self { failure: Some(FailureKind::of(error)), ..Self::failed(&owner.describe(error)) },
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
    pub plan: Option<String>,
    /// Set if a later instance is to go on from its checkpoint.
    pub series: Option<String>,
}

/// A step that has been started.
#[derive(Debug, Clone)]
pub(crate) struct StepStart {
    pub id: i64,
    pub key: i64,
    pub parent: Option<i64>,
    /// The same for this step of any instance with these parameters, in any repository.
    pub identity: String,
}

const MEASURES: &str = "commits, read_count, written_count, filtered_count, skipped_count, read_micros, process_micros, write_micros, progress";

impl JobRepository {
    pub(crate) fn step_record(&self, instance: i64, name: &str) -> Result<Option<StepRecord>> {
        let sql = "SELECT s.step_key AS key, s.parent_key AS parent, x.status, x.tolerated, x.failure, x.error,
                (SELECT count(*) FROM @step a JOIN @step_execution b ON b.step_key = a.step_key
                 WHERE a.instance_id = ?1 AND a.name = ?2 AND NOT b.replayed) AS starts
            FROM @step s JOIN @step_execution x ON x.step_key = s.step_key
            WHERE s.instance_id = ?1 AND s.name = ?2 ORDER BY x.id DESC LIMIT 1";
        self.connect()?.query_optional(&self.sql(sql), (instance, name))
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
        let key = resumed.unwrap_or_else(random_key);
        let identity = format!("{:016x}", xxhash_rust::xxh3::xxh3_64(format!("{}{name}", owner.identity).as_bytes()));
        db.transaction(|| {
            self.confirm(&db, owner)?;
            let sql = "SELECT id FROM @step_execution WHERE step_key = ? AND status = 'STARTED'";
            for earlier in db.query(&self.sql(sql), key)? {
                self.close_step(&db, earlier, &Outcome::failed("its worker went silent, and another took over"))?;
            }
            if resumed.is_none() {
                let sql = "INSERT INTO @step (step_key, instance_id, name, parent_key) VALUES (?, ?, ?, ?)";
                db.execute(&self.sql(sql), (key, owner.instance, name, parent))?;
            }
            let sql = "INSERT INTO @step_execution (execution_id, step_key, status, started_at, resumed_after)
                VALUES (?1, ?2, 'STARTED', ?3, coalesce((SELECT sum(read_count) FROM @checkpoint WHERE step_key = ?2 OR parent_key = ?2), 0)) RETURNING id";
            let start = StepStart { id: db.query_one(&self.sql(sql), (owner.execution, key, now()))?, key, parent, identity };
            self.claim_checkpoint(&db, &start, owner)?;
            Ok(start)
        })
    }

    pub(crate) fn step_facts(&self, key: i64) -> Result<StepFacts> {
        self.connect()?
            .query_one(&self.sql("SELECT input, output, target, plan, series FROM @step WHERE step_key = ?"), key)
    }

    /// Stores what a step reads and writes, for a restart to compare.
    pub(crate) fn describe_step(&self, key: i64, facts: &StepFacts) -> Result<()> {
        let db = self.connect()?;
        let StepFacts { input, output, target, plan, series } = facts;
        let sql =
            self.sql("UPDATE @step SET input = ?, output = ?, target = ?, plan = ?, series = ? WHERE step_key = ?");
        db.transaction(|| db.execute(&sql, (input, output, target, plan, series, key))).map(drop)
    }

    pub(crate) fn end_step(&self, start: &StepStart, outcome: &Outcome) -> Result<()> {
        let db = self.connect()?;
        match db.transaction(|| self.close_step(&db, start.id, outcome))? {
            true => Ok(()),
            false => Err(Failure::OwnershipLost.into()),
        }
    }

    /// Records the end with the counts of that moment, and takes the checkpoint from its owner.
    pub(super) fn close_step(&self, db: &Db, id: i64, outcome: &Outcome) -> Result<bool> {
        let sql = "UPDATE @checkpoint SET owner = NULL WHERE owner = ?1 AND step_key = (SELECT step_key FROM @step_execution WHERE id = ?1)";
        db.execute(&self.sql(sql), id)?;
        let sums = MEASURES
            .split(", ")
            .map(|name| format!("{}({name})", if name == "progress" { "min" } else { "sum" }))
            .collect::<Vec<_>>()
            .join(", ");
        let sql = format!(
            "UPDATE @step_execution SET status = ?, failure = ?, error = ?, tolerated = ?, ended_at = ?,
                ({MEASURES}) = (SELECT {sums} FROM @checkpoint c WHERE c.step_key = @step_execution.step_key OR c.parent_key = @step_execution.step_key)
             WHERE id = ? AND status = 'STARTED'"
        );
        Ok(db.execute(
            &self.sql(&sql),
            (outcome.status, outcome.failure, &outcome.error, outcome.tolerated, now(), id),
        )? > 0)
    }

    /// Lists a step that ended earlier among this execution's steps.
    pub(crate) fn replay_step(&self, owner: &Owner, key: i64) -> Result<()> {
        let copied =
            format!("step_key, status, tolerated, started_at, ended_at, failure, error, resumed_after, {MEASURES}");
        let sql = format!(
            "INSERT INTO @step_execution (execution_id, replayed, {copied}) SELECT ?1, TRUE, {copied} FROM @step_execution
             WHERE id = (SELECT max(id) FROM @step_execution WHERE step_key = ?2) AND execution_id <> ?1"
        );
        self.connect()?.execute(&self.sql(&sql), (owner.execution, key)).map(drop)
    }

    /// The repository's own copy of a step's checkpoint, which is final once the step has ended.
    pub(crate) fn checkpoint(&self, key: i64) -> Result<Checkpoint> {
        self.checkpoint_in(&self.connect()?, key)
    }

    /// Steps that earlier executions left with part of their work committed, and that this one has not reached.
    pub(crate) fn half_done_steps(&self, owner: &Owner) -> Result<Vec<String>> {
        let sql = "SELECT s.name FROM @step s JOIN @checkpoint c ON c.step_key = s.step_key
            JOIN @step_execution x ON x.id = (SELECT max(id) FROM @step_execution WHERE step_key = s.step_key)
            WHERE s.instance_id = ? AND x.execution_id <> ? AND x.status <> 'COMPLETED' AND NOT x.tolerated
              AND (c.commits > 0 OR s.target IS NOT NULL OR EXISTS (SELECT 1 FROM @checkpoint WHERE parent_key = s.step_key AND commits > 0))
              AND NOT EXISTS (SELECT 1 FROM @step_execution p WHERE p.step_key = s.parent_key AND p.tolerated)";
        self.connect()?.query(&self.sql(sql), (owner.instance, owner.execution))
    }

    /// The reader's last position when this step, in this series, was last part of a completed instance.
    pub(crate) fn previous_position(&self, job: &str, name: &str, series: &str) -> Result<Option<String>> {
        let sql = "SELECT c.reader FROM @instance i JOIN @step s ON s.instance_id = i.id JOIN @checkpoint c ON c.step_key = s.step_key
            WHERE i.job = ? AND i.status = 'COMPLETED' AND s.name = ? AND s.series = ? AND c.done ORDER BY i.id DESC, c.execution_id DESC LIMIT 1";
        self.connect()?.query_optional(&self.sql(sql), (job, name, series))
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
        self.connect()?.query_one(&self.sql(sql), (execution, parent))
    }

    /// Whether any run of this job has had a step of this name.
    pub(crate) fn has_had_step(&self, job: &str, name: &str) -> Result<bool> {
        let sql = "SELECT EXISTS (SELECT 1 FROM @instance i JOIN @step s ON s.instance_id = i.id WHERE i.job = ? AND s.name = ?)";
        self.connect()?.query_one(&self.sql(sql), (job, name))
    }
}

/// From the operating system's randomness, which a user's seeding of a generator cannot touch.
fn random_key() -> i64 {
    use std::hash::{BuildHasher, RandomState};
    (RandomState::new().hash_one(now()) >> 1) as i64
}
