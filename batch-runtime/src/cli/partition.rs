//! The command that runs one partition for a launch in another process.
//!
//! A scheduler starts the two in any order, and usually starts more indexes than the plan has. So a
//! worker may find its run waiting, not yet begun, or over, and must not take an earlier run for
//! it.

use std::time::{Duration, Instant};

use batch_core::error::{Error, Result};
use clap::{Arg, Command, value_parser};
use jiff::Timestamp;
use serde_json::json;

use super::grammar::option;
use super::run::{reporting, stop_on_signals};
use super::{Exit, Session, usage_error};
use crate::control::{JobExplorer, JobLauncher};
use crate::repository::{ExecutionFilter, JobExecution, Status, StepExecution};

/// A run that ended this long before the worker started may be its own. A longer `--wait` extends
/// it.
const RECENT: Duration = Duration::from_secs(5 * 60);

/// How long an index past a recent run's plan waits, in case a new run with a larger plan is
/// starting.
const GRACE: Duration = Duration::from_secs(10);

pub(super) fn command() -> Command {
    Command::new("partition").about("Run one partition for a `run --external-workers` that is waiting").args([
        Arg::new("job").value_name("JOB").required(true),
        option("index", "NUMBER", "The partition, from 0").required(true).value_parser(value_parser!(usize)),
        option("execution", "EXECUTION", "The execution, if the job is running more than once or ended long ago")
            .value_parser(value_parser!(i64)),
        option("step", "STEP", "The partitioned step, if the job has several"),
        option(
            "wait",
            "DURATION",
            "How long to wait for the job to reach that step, and how long ago it may have ended",
        )
        .default_value("5m")
        .value_parser(humantime::parse_duration),
    ])
}

pub(super) fn partition(session: &Session<'_>) -> Result<Exit> {
    let stop = stop_on_signals()?;
    let options = session.options;
    let job = session
        .registry
        .find(options.get_one::<String>("job").map_or("", String::as_str))?;
    let worker = Worker {
        job: job.name(),
        step: options.get_one::<String>("step").map(String::as_str),
        index: options.get_one("index").copied().unwrap_or_default(),
        execution: options.get_one("execution").copied(),
        wait: options.get_one("wait").copied().unwrap_or_default(),
        started_at: Timestamp::now(),
        launcher: reporting(session, session.launcher(session.repository()?)).stop_on(stop.clone()),
    };
    let index = worker.index;
    let started = Instant::now();
    let (execution, task) = loop {
        let waited = started.elapsed();
        let found = worker.find_execution()?;
        if let Some(execution) = &found
            && let Some(task) = worker.task_in(execution, waited)?
        {
            break (execution.id, task);
        }
        if waited >= worker.wait {
            return Err(worker.no_run_error(found.as_ref()));
        }
        stop.sleep(Duration::from_millis(200))?;
    };
    if task == Task::Run {
        worker
            .launcher
            .run_partition(execution, worker.step, index)?;
    }
    let done = json!({ "execution": execution, "index": index, "status": Status::Completed });
    session.output.result(&done, || {
        Ok(match task {
            Task::PastPlan => format!(
                "Execution {execution} has no partition {index}, so there is nothing to do."
            ),
            Task::Run | Task::AlreadyComplete => {
                format!("Partition {index} of execution {execution} is complete.")
            }
        })
    })
}

#[derive(Clone, Copy, PartialEq)]
enum Task {
    Run,
    PastPlan,
    AlreadyComplete,
}

struct Worker<'a> {
    job: &'a str,
    step: Option<&'a str>,
    index: usize,
    execution: Option<i64>,
    wait: Duration,
    started_at: Timestamp,
    launcher: JobLauncher,
}

impl Worker<'_> {
    /// The named execution, or the one that is running, or else the job's latest.
    fn find_execution(&self) -> Result<Option<JobExecution>> {
        let explorer = JobExplorer::new(self.launcher.repository().clone());
        let mut running = explorer.running_of(Some(self.job))?;
        running.retain(|found| self.execution.is_none_or(|wanted| wanted == found.id));
        if running.len() > 1 {
            return Err(usage_error(format!(
                "job `{}` is running more than once; choose with --execution",
                self.job
            )));
        }
        let latest = ExecutionFilter {
            job: Some(self.job.to_owned()),
            limit: 1,
            ..Default::default()
        };
        match (running.pop(), self.execution) {
            (Some(only), _) => Ok(Some(only)),
            (None, Some(id)) => Ok(explorer
                .execution(id)?
                .filter(|found| found.job == self.job)),
            (None, None) => Ok(explorer.executions(&latest)?.pop()),
        }
    }

    /// What to do for this execution, or none to go on waiting.
    fn task_in(&self, execution: &JobExecution, waited: Duration) -> Result<Option<Task>> {
        let mut steps = execution.partitioned_steps(self.step);
        let is_past_plan =
            |steps: &[&StepExecution]| self.launcher.is_past_plan(execution, steps, self.index);
        if steps.iter().any(|step| step.status == Status::Started) {
            steps.retain(|step| step.status == Status::Started);
            return Ok(Some(if is_past_plan(&steps)? {
                Task::PastPlan
            } else {
                Task::Run
            }));
        }
        let task = match &steps[..] {
            [] => return Ok(None),
            _ if !self.may_be_own(execution) => return Ok(None),
            _ if is_past_plan(&steps)? => Task::PastPlan,
            _ if steps.iter().all(|step| step.status == Status::Completed) => Task::AlreadyComplete,
            _ => return Ok(None),
        };
        Ok((waited >= self.patience(execution, &steps, task)).then_some(task))
    }

    fn may_be_own(&self, execution: &JobExecution) -> bool {
        let is_recent = |end| {
            self.started_at.duration_since(end).as_secs_f64() <= self.wait.max(RECENT).as_secs_f64()
        };
        self.execution.is_some()
            || execution.status.is_running()
            || execution.ended_at.is_some_and(is_recent)
    }

    /// How long to look for other work before accepting that these ended steps were this worker's.
    fn patience(&self, execution: &JobExecution, steps: &[&StepExecution], task: Task) -> Duration {
        let may_reach_another_step = self.step.is_none() && execution.status.is_running();
        let mut times = steps
            .iter()
            .filter_map(|step| step.ended_at)
            .chain([execution.started_at]);
        let overlapped_worker = times.any(|time| time >= self.started_at);
        match task {
            _ if may_reach_another_step => self.wait,
            _ if self.execution.is_some() || overlapped_worker => Duration::ZERO,
            Task::PastPlan => self.wait.min(GRACE),
            // The next run will probably have this index too, and would wait for it for ever.
            Task::Run | Task::AlreadyComplete => self.wait,
        }
    }

    fn no_run_error(&self, found: Option<&JobExecution>) -> Error {
        let job = self.job;
        let step = self
            .step
            .map(|step| format!(" named `{step}`"))
            .unwrap_or_default();
        let earlier = match found.filter(|found| !self.may_be_own(found)) {
            Some(JobExecution {
                id,
                ended_at: Some(end),
                ..
            }) => {
                format!(
                    ". The latest ended at {end:.0}; if this worker belongs to that one, add \
                     --execution {id}"
                )
            }
            _ => String::new(),
        };
        Error::msg(format_args!(
            "no run of job `{job}` is waiting on a partitioned step{step}; \
             start one with `run {job} --external-workers`{earlier}"
        ))
    }
}
