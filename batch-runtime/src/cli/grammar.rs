//! The commands and flags.

use std::path::PathBuf;

use clap::{Arg, ArgAction, Command, value_parser};

use crate::control::JobRegistry;
use crate::job::{JobDefinition, ParamKind, ParamSpec};

const EXIT_CODES: &str = "Exit codes: 0 completed, 1 failed, 2 bad usage or parameters, 3 already \
    complete, 4 already running, 5 stopped, 6 may not be restarted";

pub(super) fn option(name: &'static str, value: &'static str, help: &'static str) -> Arg {
    Arg::new(name).long(name).value_name(value).help(help)
}

pub(super) fn switch(name: &'static str, help: &'static str) -> Arg {
    Arg::new(name)
        .long(name)
        .action(ArgAction::SetTrue)
        .help(help)
}

pub(super) fn execution() -> Arg {
    Arg::new("execution")
        .value_name("EXECUTION")
        .value_parser(value_parser!(i64))
        .help("The execution's number [default: the latest]")
}

pub(super) fn command(program: &str, registry: &JobRegistry) -> Command {
    let global = [
        option(
            "database",
            "LOCATION",
            "A SQLite path, :memory: or a postgres:// URL [default: batch.db]",
        )
        .env("BATCH_DATABASE")
        .hide_env_values(true)
        .value_parser(value_parser!(PathBuf)),
        option(
            "table-prefix",
            "PREFIX",
            "What the repository's table names start with [default: batch_]",
        )
        .env("BATCH_TABLE_PREFIX"),
        option(
            "config",
            "FILE",
            "A file of settings [default: batch.toml, if it exists]",
        )
        .env("BATCH_CONFIG")
        .value_parser(value_parser!(PathBuf)),
        #[cfg(feature = "xml")]
        option(
            "jobs",
            "FILE",
            "Also offer the jobs that this XML file defines",
        )
        .env("BATCH_JOBS")
        .value_parser(value_parser!(PathBuf)),
        switch("json", "Print the result as JSON"),
    ];
    let launching = [
        option(
            "set",
            "STEP.NAME=VALUE",
            "Change a step's chunk, skip_limit, retry_limit, backoff, rate_limit, threads, \
             concurrency, workers or resume",
        )
        .action(ArgAction::Append),
        option(
            "stop-after",
            "DURATION",
            "Stop at the end of a chunk after this long, such as 2h",
        )
        .value_parser(humantime::parse_duration),
        switch(
            "external-workers",
            "Leave partitions to the `partition` command in other processes, and wait for them",
        ),
    ];
    #[cfg(feature = "temporal")]
    let launching = [&launching[..], &super::worker::options()].concat();
    let running = [
        switch(
            "new-instance",
            "Start afresh, even if these parameters have been run before",
        ),
        switch(
            "dry-run",
            "Show what would be written, filtered and skipped, and keep no row or file. Step \
             functions do run",
        ),
    ];
    let limit = |default: &'static str| {
        option("limit", "COUNT", "Show at most this many")
            .default_value(default)
            .value_parser(value_parser!(u32))
    };
    let commands = [
        Command::new("run")
            .about("Run a job, or resume it if it did not complete")
            .subcommands(registry.jobs().map(job))
            .subcommand_value_name("JOB")
            .subcommand_help_heading("Jobs")
            .arg_required_else_help(true)
            .subcommand_required(true)
            .disable_help_subcommand(true)
            .args(
                launching
                    .iter()
                    .chain(&running)
                    .map(|arg| arg.clone().global(true).help_heading("Launch options")),
            ),
        Command::new("jobs").about("Show this program's jobs and their parameters"),
        Command::new("list")
            .about("List executions, newest first")
            .args([
                Arg::new("job")
                    .value_name("JOB")
                    .help("Only those of this job"),
                option(
                    "status",
                    "STATUS",
                    "Only those with this status, such as FAILED",
                ),
                option("before", "EXECUTION", "Only older ones than this")
                    .value_parser(value_parser!(i64)),
                limit("20"),
            ]),
        Command::new("status")
            .about("Show an execution and its steps")
            .arg(execution()),
        Command::new("skips")
            .about("Show the records that an execution skipped")
            .args([
                execution(),
                option("step", "STEP", "Only those of this step"),
                option(
                    "search",
                    "TEXT",
                    "Only those whose error or record contains this",
                )
                .conflicts_with("export"),
                option(
                    "export",
                    "FILE",
                    "Write them as they stood in the input, to be fixed and run again",
                )
                .value_parser(value_parser!(PathBuf)),
                option("source", "FILE", "Export only those of this input file").requires("export"),
                limit("100"),
            ]),
        Command::new("stop")
            .about("Ask a running execution to stop at the end of its chunk")
            .arg(execution()),
        Command::new("restart")
            .about("Resume an execution that failed, stopped or died")
            .arg(execution())
            .args(launching),
        Command::new("abandon")
            .about("Give an instance up, so that it is never resumed")
            .arg(execution().required(true).help("The execution's number")),
        Command::new("prune")
            .about("Remove the history of instances that are over")
            .arg(
                option(
                    "older-than",
                    "DURATION",
                    "Only those that ended longer ago than this, such as 30d",
                )
                .required(true)
                .value_parser(humantime::parse_duration),
            ),
        super::partition::command(),
        #[cfg(feature = "temporal")]
        super::worker::command(),
        #[cfg(feature = "dashboard")]
        super::serve::command(),
        Command::new("schema")
            .about(
                "Print the SQL that makes the repository's tables, or upgrades those in --database",
            )
            .arg(
                Arg::new("dialect")
                    .value_parser(["sqlite", "postgres"])
                    .help("[default: that of --database]"),
            ),
        Command::new("completions")
            .about("Print a completion script for a shell")
            .arg(
                Arg::new("shell")
                    .required(true)
                    .value_parser(value_parser!(clap_complete::Shell)),
            ),
    ];
    Command::new(program.to_owned())
        .about("Runs this program's batch jobs, and shows what they did")
        .after_help(EXIT_CODES)
        .arg_required_else_help(true)
        .subcommand_required(true)
        .args(global.map(|arg| arg.global(true).help_heading("General options")))
        .subcommands(commands)
}

/// The value of `--jobs`, which is needed before parsing because the file's jobs are part of the
/// grammar.
#[cfg(feature = "xml")]
pub(super) fn jobs_file(arguments: &[std::ffi::OsString]) -> Option<PathBuf> {
    let value = |(index, argument): (usize, &std::ffi::OsString)| match argument
        .to_str()?
        .strip_prefix("--jobs")?
    {
        "" => arguments.get(index + 1).cloned(),
        rest => rest.strip_prefix('=').map(Into::into),
    };
    arguments
        .iter()
        .enumerate()
        .find_map(value)
        .or_else(|| std::env::var_os("BATCH_JOBS"))
        .map(PathBuf::from)
}

fn job(definition: &JobDefinition) -> Command {
    let (secrets, flags): (Vec<_>, Vec<_>) = definition
        .params()
        .iter()
        .partition(|param| param.secret_variable.is_some());
    let secrets: Vec<String> = secrets
        .iter()
        .filter_map(|param| {
            Some(format!(
                "  {}  {}",
                param.secret_variable.as_ref()?,
                param.help
            ))
        })
        .collect();
    let about = definition.description();
    let command = Command::new(definition.name().to_owned())
        .about(about.split("\n\n").next().unwrap_or_default().to_owned())
        .args(flags.into_iter().map(flag));
    let command = if about.contains("\n\n") {
        command.long_about(about.to_owned())
    } else {
        command
    };
    if secrets.is_empty() {
        command
    } else {
        command.after_help(format!(
            "Secrets, from the environment:\n{}",
            secrets.join("\n")
        ))
    }
}

fn flag(param: &ParamSpec) -> Arg {
    let default = param
        .default
        .as_ref()
        .filter(|default| param.kind != ParamKind::Switch || *default != "false");
    let help = format!(
        "{}{}",
        param.help,
        default
            .map(|default| format!(" [default: {default}]"))
            .unwrap_or_default()
    );
    let value_name = if param.type_name == "PathBuf" {
        "PATH".to_owned()
    } else {
        param.type_name.to_uppercase()
    };
    let mut arg = Arg::new(param_id(param))
        .long(param.flag())
        .help(help)
        .value_name(value_name)
        .help_heading("Parameters")
        .allow_negative_numbers(true);
    if param.name != param.flag() {
        arg = arg.alias(param.name.clone());
    }
    match param.kind {
        ParamKind::Required => arg.required(param.default.is_none()),
        ParamKind::Optional => arg,
        ParamKind::Switch => arg.num_args(0..=1).default_missing_value("true"),
        ParamKind::List => arg.action(ArgAction::Append).num_args(1..),
    }
}

pub(super) fn param_id(param: &ParamSpec) -> String {
    format!("param:{}", param.name)
}
