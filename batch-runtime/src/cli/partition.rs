//! The commands of a machine that runs partitions for another.

use std::time::{Duration, Instant};

use clap::{Arg, Command, value_parser};
use serde_json::json;

use super::grammar::option;
use super::run::{reporting, stop_on_signals};
use super::{Exit, Session};
use crate::control::JobExplorer;
use crate::error::{Error, Result};
use crate::repository::Status;

pub(super) fn command() -> Command {
    Command::new("partition").about("Run one partition for a `run --external-workers` that is waiting").args([
        Arg::new("job").value_name("JOB").required(true),
        option("index", "NUMBER", "The partition, from 0").required(true).value_parser(value_parser!(usize)),
        option("execution", "EXECUTION", "The execution, if the job is running more than once")
            .value_parser(value_parser!(i64)),
        option("step", "STEP", "The partitioned step, if the job has several"),
        option("wait", "DURATION", "How long to wait for the job to reach that step")
            .default_value("5m")
            .value_parser(humantime::parse_duration),
    ])
}

pub(super) fn partition(session: &Session<'_>) -> Result<Exit> {
    let (stop, options, started) = (stop_on_signals()?, session.options, Instant::now());
    let job = session.registry.find(options.get_one::<String>("job").map_or("", String::as_str))?.name();
    let (step, index) =
        (options.get_one::<String>("step").map(String::as_str), options.get_one("index").copied().unwrap_or_default());
    let launcher = reporting(session, session.launcher(session.repository()?)).stop_on(stop.clone());
    let execution = loop {
        let mut running = JobExplorer::new(launcher.repository().clone()).running_of(Some(job))?;
        running.retain(|found| options.get_one("execution").is_none_or(|wanted: &i64| *wanted == found.id));
        match &running[..] {
            [_, _, ..] => {
                return Err(super::usage_error(format!(
                    "job `{job}` is running more than once; choose with --execution"
                )));
            }
            [only]
                if only.steps.iter().any(|own| {
                    own.partitioned && own.status == Status::Started && step.is_none_or(|step| step == own.name)
                }) =>
            {
                break only.id;
            }
            _ if options.get_one("wait").is_some_and(|wait| started.elapsed() > *wait) => {
                return Err(Error::msg(format_args!(
                    "no run of job `{job}` is waiting on a partitioned step; start one with `run {job} --external-workers`"
                )));
            }
            _ => stop.sleep(Duration::from_millis(200))?,
        }
    };
    launcher.run_partition(execution, step, index)?;
    let done = json!({ "execution": execution, "index": index, "status": Status::Completed });
    session.output.result(&done, || Ok(format!("Partition {index} of execution {execution} is complete.")))
}
