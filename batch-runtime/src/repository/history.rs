//! Reading the record of past and present runs.

use batch_core::engine::Connection;
use batch_core::error::Result;

use super::{JobExecution, JobInstance, JobRepository, Status, StepExecution};

/// Which executions or instances to list, newest first. The default is the latest 20.
#[derive(Debug, Clone)]
pub struct ExecutionFilter {
    /// Only those of this job.
    pub job: Option<String>,
    /// Only those of this instance.
    pub instance: Option<i64>,
    /// Only those with this status.
    pub status: Option<Status>,
    /// Only those with a lower number: the last of the page before.
    pub before: Option<i64>,
    /// At most this many.
    pub limit: u32,
    /// Whether an execution's steps include each partition, and not only their totals.
    pub partitions: bool,
}

impl Default for ExecutionFilter {
    fn default() -> Self {
        Self {
            job: None,
            instance: None,
            status: None,
            before: None,
            limit: 20,
            partitions: false,
        }
    }
}

impl ExecutionFilter {
    /// Whether it asks for a status that is stored as STARTED, and told apart by the lock.
    fn is_live(&self) -> bool {
        self.status
            .is_some_and(|status| status.is_running() || status == Status::Dead)
    }

    fn clause(&self, instance_column: &str) -> (String, serde_json::Value) {
        let conditions = [
            (self.job.is_some(), "job = :job".to_owned()),
            (
                self.instance.is_some(),
                format!("{instance_column} = :instance"),
            ),
            (self.status.is_some(), "status = :status".to_owned()),
            (true, "id < :before".to_owned()),
        ];
        let conditions: Vec<String> = conditions
            .into_iter()
            .filter_map(|(wanted, condition)| wanted.then_some(condition))
            .collect();
        let (status, limit) = if self.is_live() {
            (Some(Status::Started), u32::MAX)
        } else {
            (self.status, self.limit)
        };
        let before = self.before.unwrap_or(i64::MAX);
        let values = serde_json::json!({ "job": self.job, "instance": self.instance, "status": status, "before": before, "limit": limit });
        (
            format!(
                "WHERE {} ORDER BY id DESC LIMIT :limit",
                conditions.join(" AND ")
            ),
            values,
        )
    }
}

const EXECUTIONS: &str = "SELECT id AS execution, instance_id AS instance, job, status, \
    parameters, process_id, started_at, ended_at, failure, error FROM @execution";

impl JobRepository {
    pub(crate) fn execution(&self, id: i64) -> Result<Option<JobExecution>> {
        let db = self.connect()?;
        let found = db.query_optional(&self.sql(&format!("{EXECUTIONS} WHERE id = ?")), id)?;
        found
            .map(|execution| self.complete(&db, execution, true))
            .transpose()
    }

    pub(crate) fn executions(&self, filter: &ExecutionFilter) -> Result<Vec<JobExecution>> {
        let db = self.connect()?;
        let (clause, values) = filter.clause("instance_id");
        let found = db.query(&self.sql(&format!("{EXECUTIONS} {clause}")), values)?;
        let mut executions = found
            .into_iter()
            .map(|execution| self.complete(&db, execution, filter.partitions))
            .collect::<Result<Vec<_>>>()?;
        executions.retain(|execution| {
            filter
                .status
                .is_none_or(|status| status == execution.status)
        });
        executions.truncate(filter.limit as usize);
        Ok(executions)
    }

    pub(crate) fn instances(&self, filter: &ExecutionFilter) -> Result<Vec<JobInstance>> {
        let (clause, values) = filter.clause("id");
        let sql = self.sql(&format!(
            "SELECT id, job, parameters, status, created_at FROM @instance {clause}"
        ));
        let mut instances: Vec<JobInstance> = self.connect()?.query(&sql, values)?;
        for instance in instances
            .iter_mut()
            .filter(|instance| instance.status == Status::Started)
        {
            let latest = self.executions(&ExecutionFilter {
                instance: Some(instance.id),
                limit: 1,
                ..Default::default()
            })?;
            instance.status = latest
                .first()
                .map_or(instance.status, |execution| execution.status);
        }
        instances.retain(|instance| filter.status.is_none_or(|status| status == instance.status));
        instances.truncate(filter.limit as usize);
        Ok(instances)
    }

    pub(crate) fn job_names(&self) -> Result<Vec<String>> {
        // Hops along the index from one name to the next, where DISTINCT would read all of it.
        let sql = "WITH RECURSIVE names (job) AS (SELECT min(job) FROM @instance
                UNION ALL SELECT (SELECT min(job) FROM @instance WHERE job > names.job) FROM names WHERE job IS NOT NULL)
            SELECT job FROM names WHERE job IS NOT NULL";
        self.connect()?.query(&self.sql(sql), ())
    }

    /// Adds the steps, and asks the lock whether a run that is stored as started still lives.
    fn complete(
        &self,
        db: &Connection,
        mut execution: JobExecution,
        partitions: bool,
    ) -> Result<JobExecution> {
        if execution.status == Status::Started {
            if !self.is_alive(execution.id)? {
                // It may have ended in good order since it was read.
                execution = db.query_one(
                    &self.sql(&format!("{EXECUTIONS} WHERE id = ?")),
                    execution.id,
                )?;
                execution.status = if execution.status == Status::Started {
                    Status::Dead
                } else {
                    execution.status
                };
            } else if self.is_stop_requested(execution.id)? {
                execution.status = Status::Stopping;
            }
        }
        let condition = if partitions {
            "x.execution_id = ?1"
        } else {
            "x.execution_id = ?1 AND s.parent_key IS NULL"
        };
        execution.steps = self.steps_where(db, condition, execution.id)?;
        for step in execution
            .steps
            .iter_mut()
            .filter(|step| step.status == Status::Started && execution.status == Status::Dead)
        {
            step.status = Status::Dead;
        }
        Ok(execution)
    }

    pub(crate) fn step_execution(&self, id: i64) -> Result<Option<StepExecution>> {
        Ok(self.steps_where(&self.connect()?, "x.id = ?1", id)?.pop())
    }

    fn steps_where(&self, db: &Connection, condition: &str, id: i64) -> Result<Vec<StepExecution>> {
        // A step that has ended has its own counts; one that runs has its checkpoint's, or its
        // partitions'.
        let measure = |(column, name): (&str, &str)| {
            format!(
                "CAST(coalesce(x.{column}, (SELECT sum({column}) FROM @checkpoint WHERE parent_key \
                 = s.step_key), c.{column}, 0) AS BIGINT) AS {name}"
            )
        };
        let counts = ["read", "written", "filtered", "skipped"]
            .map(|name| measure((&format!("{name}_count"), name)))
            .join(", ");
        let others = ["commits", "read_micros", "process_micros", "write_micros"]
            .map(|name| measure((name, name)))
            .join(", ");
        let sql = format!(
            "SELECT x.id, s.name, x.status, {counts}, {others}, x.resumed_after, x.replayed, x.started_at, x.ended_at, x.failure, x.error,
                CASE WHEN x.ended_at IS NULL THEN c.progress ELSE x.progress END AS progress,
                s.input IS NOT NULL AS chunked, (s.plan IS NOT NULL AND s.output IS NULL) AS partitioned, s.parent_key IS NOT NULL AS partition
             FROM @step_execution x JOIN @step s ON s.step_key = x.step_key LEFT JOIN @checkpoint c ON c.step_key = x.step_key
             WHERE {condition} ORDER BY x.id"
        );
        let mut steps: Vec<StepExecution> = db.query(&self.sql(&sql), id)?;
        let totals = self.ignored_where(db, condition, id)?;
        for step in &mut steps {
            if let Some(ignored) = totals.get(&step.id) {
                step.ignored = ignored
                    .rows()
                    .map(|(why, rows)| (why.to_owned(), rows))
                    .collect();
                step.absent_fields = ignored.absent_fields().map(str::to_owned).collect();
            }
        }
        Ok(steps)
    }
}
