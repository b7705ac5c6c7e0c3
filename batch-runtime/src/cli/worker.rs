//! The flags and the command that put partitions on Temporal.

use batch_core::error::Result;
use clap::{Arg, ArgMatches, Command, value_parser};

use super::grammar::option;
use super::output::note;
use super::run::{reporting, stop_on_signals};
use super::{Exit, Session, usage_error};
use crate::temporal::Temporal;

pub(super) fn options() -> [Arg; 2] {
    [
        option(
            "temporal",
            "ADDRESS",
            "The Temporal service, as HOST:PORT, whose workers run the partitions",
        ),
        option(
            "task-queue",
            "NAME",
            "The queue that the workers share [default: batch- and the program's name]",
        )
        .env("BATCH_TASK_QUEUE"),
    ]
}

pub(super) fn command() -> Command {
    let slots = option(
        "slots",
        "COUNT",
        "How many partitions to run at once [default: the number of cores]",
    )
    .value_parser(value_parser!(usize));
    Command::new("worker")
        .about("Run the partitions that Temporal hands out")
        .args(options())
        .mut_arg("temporal", |arg| arg.required(true))
        .arg(slots)
}

pub(super) fn service(session: &Session<'_>, options: &ArgMatches) -> Result<Option<Temporal>> {
    let Some(address) = options.get_one::<String>("temporal") else {
        return Ok(None);
    };
    let service = Temporal::new(
        address,
        options
            .get_one("task-queue")
            .cloned()
            .unwrap_or_else(|| format!("batch-{}", session.output.program)),
    );
    let Ok(timeout) = std::env::var("BATCH_HEARTBEAT_TIMEOUT") else {
        return Ok(Some(service));
    };
    match humantime::parse_duration(&timeout) {
        Ok(timeout) => Ok(Some(service.heartbeat_timeout(timeout))),
        Err(_) => Err(usage_error(format!(
            "BATCH_HEARTBEAT_TIMEOUT is `{timeout}`; give a duration, such as 30s"
        ))),
    }
}

pub(super) fn worker(session: &Session<'_>) -> Result<Exit> {
    let (stop, Some(service)) = (stop_on_signals()?, service(session, session.options)?) else {
        return Ok(Exit::Usage);
    };
    let slots = session
        .options
        .get_one("slots")
        .copied()
        .unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from));
    let launcher = reporting(session, session.launcher(session.repository()?));
    note(&format!("Waiting for partitions, {slots} at a time"));
    service.work(launcher, slots, &stop)?;
    session
        .output
        .result(&serde_json::json!({ "status": "STOPPED" }), || {
            Ok("The worker has stopped.".to_owned())
        })
}
