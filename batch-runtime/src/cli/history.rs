//! The commands that look at runs and tidy up after them.

use std::fmt::Write;
use std::path::PathBuf;

use batch_core::db::{Database, OpenMode};
use batch_core::error::{Context, Result};
use serde_json::json;

use super::config::Config;
use super::output::note;
use super::{Exit, Session, usage_error};
use crate::control::JobOperator;
use crate::control::text::{Table, count, duration, one_line, place};
use crate::job::{ParamKind, ParamSpec};
use crate::repository::{ExecutionFilter, JobExecution, JobRepository, SkipFilter, Status};

/// The execution that the command names, or the latest.
pub(super) fn chosen(session: &Session<'_>, operator: &JobOperator) -> Result<JobExecution> {
    match session.options.get_one::<i64>("execution") {
        Some(id) => operator
            .explorer()
            .execution(*id)?
            .ok_or_else(|| usage_error(format!("there is no execution {id}; `list` shows them"))),
        None => operator
            .explorer()
            .latest(None)?
            .context("no job has run in this database"),
    }
}

/// The commands that someone who has just seen this execution will want.
pub(super) fn next_steps(
    session: &Session<'_>,
    repository: &JobRepository,
    execution: &JobExecution,
) -> Option<String> {
    let id = execution.id;
    let mut lines = Vec::new();
    if execution.steps.iter().any(|step| step.skipped > 0) {
        lines.push(format!(
            "To see the skipped records: {}",
            session.command(format_args!("skips {id}"))
        ));
    }
    let is_restartable = session
        .registry
        .get(&execution.job)
        .is_some_and(|job| job.restartable);
    if execution.status.is_resumable()
        && is_restartable
        && !repository.is_replaced(execution.instance).unwrap_or(false)
    {
        lines.push(format!(
            "To resume, run the same command again, or: {}",
            session.command(format_args!("restart {id}"))
        ));
    }
    Some(lines.join("\n")).filter(|advice| {
        !advice.is_empty() && session.config.database.as_os_str() != Database::MEMORY
    })
}

pub(super) fn jobs(session: &Session<'_>) -> Result<Exit> {
    let usage = |param: &ParamSpec| match (&param.secret_variable, param.kind) {
        (Some(variable), _) => format!("${variable}"),
        (_, ParamKind::Required) if param.default.is_none() => format!("--{}", param.flag()),
        (_, ParamKind::List) => format!("[--{}]..", param.flag()),
        _ => format!("[--{}]", param.flag()),
    };
    let jobs = session.registry.jobs().map(
        |job| json!({ "name": job.name(), "about": job.description(), "parameters": job.params() }),
    );
    session.output.result(&jobs.collect::<Vec<_>>(), || {
        let mut table = Table::new(&["job", "parameters", "about"]);
        for job in session.registry.jobs() {
            let params: Vec<String> = job.params().iter().map(usage).collect();
            table.row([
                job.name().to_owned(),
                params.join(" "),
                job.description()
                    .lines()
                    .next()
                    .unwrap_or_default()
                    .to_owned(),
            ]);
        }
        Ok(table.to_string())
    })
}

pub(super) fn list(session: &Session<'_>) -> Result<Exit> {
    let options = session.options;
    let explorer = session.operator()?.explorer();
    let status = |text: &String| {
        let found = Status::ALL
            .into_iter()
            .find(|status| status.to_string().eq_ignore_ascii_case(text));
        found.ok_or_else(|| {
            usage_error(format!(
                "`{text}` is not a status; they are {}",
                Status::ALL.map(|status| status.to_string()).join(", ")
            ))
        })
    };
    let filter = ExecutionFilter {
        job: options.get_one("job").cloned(),
        instance: None,
        partitions: false,
        status: options.get_one("status").map(status).transpose()?,
        before: options.get_one("before").copied(),
        limit: options.get_one("limit").copied().unwrap_or_default(),
    };
    if let Some(job) = &filter.job
        && explorer.latest(Some(job))?.is_none()
    {
        session.registry.find(job)?;
    }
    let executions = explorer.executions(&filter)?;
    session.output.result(&executions, || {
        let mut table = Table::new(&[
            ">execution",
            "job",
            "status",
            "started (UTC)",
            ">time",
            ">read",
            ">skipped",
            "parameters",
        ]);
        for execution in &executions {
            let total =
                |of: fn(&crate::StepExecution) -> u64| count(execution.steps.iter().map(of).sum());
            let parameters: Vec<String> = execution
                .parameters
                .iter()
                .map(|(name, values)| format!("{name}={}", values.join(",")))
                .collect();
            table.row([
                execution.id.to_string(),
                execution.job.clone(),
                execution.status.to_string(),
                execution.started_at.strftime("%F %T").to_string(),
                execution.duration().map_or("-".to_owned(), duration),
                total(|step| step.read),
                total(|step| step.skipped),
                parameters.join(" "),
            ]);
        }
        Ok(if executions.is_empty() {
            "No executions.".to_owned()
        } else {
            table.to_string()
        })
    })
}

pub(super) fn status(session: &Session<'_>) -> Result<Exit> {
    let operator = session.operator()?;
    let execution = chosen(session, &operator)?;
    session.output.result(&execution, || {
        let newest = operator.explorer().executions(&ExecutionFilter {
            instance: Some(execution.instance),
            limit: 1,
            ..Default::default()
        })?;
        let advice = match newest.first().filter(|newest| newest.id != execution.id) {
            Some(newest) => Some(format!(
                "It was resumed since: execution {} is {}.",
                newest.id, newest.status
            )),
            None => next_steps(session, operator.launcher().repository(), &execution),
        };
        let death = (execution.status == Status::Dead).then(|| {
            "Its process is gone. What is counted above is committed. A step that writes to \
             another database may have committed more in its last second; a restart goes on after \
             that."
                .to_owned()
        });
        let parts = [
            Some(operator.summary(execution.id)?),
            execution
                .error
                .as_ref()
                .map(|error| format!("error: {error}")),
            death,
            advice,
        ];
        Ok(parts
            .iter()
            .flatten()
            .map(|part| part.trim_end())
            .collect::<Vec<_>>()
            .join("\n\n"))
    })
}

pub(super) fn skips(session: &Session<'_>) -> Result<Exit> {
    let operator = session.operator()?;
    let options = session.options;
    let execution = chosen(session, &operator)?;
    let explorer = operator.explorer();
    let id = execution.id;
    let step = options.get_one::<String>("step");
    if let Some(step) = step.filter(|step| {
        !execution
            .steps
            .iter()
            .any(|own| crate::repository::is_part_of(&own.name, step))
    }) {
        return Err(usage_error(format!("execution {id} has no step `{step}`")));
    }
    if let Some(path) = options.get_one::<PathBuf>("export") {
        let records = explorer.export_skips_to(
            id,
            step.map(String::as_str),
            options.get_one::<String>("source").map(String::as_str),
            path,
        )?;
        let text = || {
            Ok(format!(
                "Wrote {} skipped records to {}",
                count(records),
                path.display()
            ))
        };
        return session.output.result(
            &json!({ "execution": id, "records": records, "file": path.display().to_string() }),
            text,
        );
    }
    let filter = SkipFilter {
        step: step.cloned(),
        search: options.get_one("search").cloned(),
        limit: options.get_one("limit").copied().unwrap_or_default(),
        ..Default::default()
    };
    let skips = explorer.skips(id, &filter)?;
    let mut groups = explorer.skip_groups(id)?;
    groups.retain(|group| step.is_none_or(|step| crate::repository::is_part_of(&group.step, step)));
    session.output.result(
        &json!({ "execution": id, "groups": groups, "skips": skips }),
        || {
            if groups.is_empty() {
                return Ok(format!("Execution {id} skipped nothing."));
            }
            let mut table = Table::new(&[">count", "step", "phase", "error"]);
            groups.iter().for_each(|group| {
                table.row([
                    count(group.count),
                    group.step.clone(),
                    group.phase.to_string(),
                    group.kind.clone(),
                ])
            });
            let mut text = format!("{table}\n");
            for skip in &skips {
                writeln!(text, "{}: {}", place(skip), one_line(&skip.error))?;
                if let Some(original) = &skip.original {
                    writeln!(
                        text,
                        "    {}",
                        one_line(String::from_utf8_lossy(original).trim_end())
                    )?;
                }
            }
            if skips.len() == filter.limit as usize {
                writeln!(
                    text,
                    "\nThese are the first {}; --limit shows more.",
                    skips.len()
                )?;
            }
            write!(
                text,
                "\nTo fix them and run them again: {}",
                session.command(format_args!("skips {id} --export FILE"))
            )?;
            Ok(text)
        },
    )
}

pub(super) fn stop(session: &Session<'_>) -> Result<Exit> {
    let operator = session.operator()?;
    let running = operator
        .explorer()
        .running()?
        .iter()
        .map(|execution| execution.id)
        .max();
    let id = match running.filter(|_| !session.options.contains_id("execution")) {
        Some(latest) => latest,
        None => chosen(session, &operator)?.id,
    };
    operator.stop(id)?;
    session.output.result(
        &json!({ "execution": id, "status": Status::Stopping }),
        || Ok(format!("Execution {id} will stop at the end of its chunk.")),
    )
}

pub(super) fn abandon(session: &Session<'_>) -> Result<Exit> {
    let operator = session.operator()?;
    let JobExecution { id, instance, .. } = chosen(session, &operator)?;
    operator.abandon(id)?;
    let text = || {
        Ok(format!(
            "Instance {instance} is abandoned. What it wrote stays; --new-instance runs its \
             parameters afresh."
        ))
    };
    session.output.result(
        &json!({ "execution": id, "instance": instance, "status": Status::Abandoned }),
        text,
    )
}

pub(super) fn prune(session: &Session<'_>) -> Result<Exit> {
    let pruned = session.operator()?.prune(
        session
            .options
            .get_one("older-than")
            .copied()
            .unwrap_or_default(),
    )?;
    session.output.result(&pruned, || {
        Ok(format!(
            "Removed {} executions and {} skipped records.",
            count(pruned.executions),
            count(pruned.skips)
        ))
    })
}

pub(super) fn schema(session: &Session<'_>) -> Result<Exit> {
    let dialect = session.options.get_one::<String>("dialect");
    let is_postgres = dialect.map_or_else(
        || session.config.database.to_string_lossy().contains("://"),
        |dialect| dialect == "postgres",
    );
    let Config {
        database,
        table_prefix,
        ..
    } = &session.config;
    let whole = if is_postgres {
        JobRepository::postgres_schema
    } else {
        JobRepository::sqlite_schema
    }(table_prefix)?;
    let is_of_database =
        is_postgres == database.to_string_lossy().contains("://") && !Database::is_absent(database);
    let upgrade = || {
        JobRepository::schema_upgrade(
            &Database::open_with(database, OpenMode::Existing)?,
            table_prefix,
        )
    };
    let schema = match is_of_database.then(upgrade) {
        Some(Ok(Some(upgrade))) => upgrade,
        Some(Err(error)) => {
            note(&format!(
                "warning: these statements are for a new database, since this one cannot be read: \
                 {error}"
            ));
            whole
        }
        _ => whole,
    };
    session
        .output
        .result(&json!({ "schema": schema }), || Ok(schema.clone()))
}

pub(super) fn completions(session: &Session<'_>, grammar: &mut clap::Command) -> Result<Exit> {
    let mut script = Vec::new();
    if let Some(shell) = session.options.get_one::<clap_complete::Shell>("shell") {
        clap_complete::generate(*shell, grammar, &session.output.program, &mut script);
    }
    let script = String::from_utf8(script)?;
    if session.output.json {
        session
            .output
            .result(&json!({ "script": script }), || Ok(String::new()))
    } else {
        session.output.verbatim(&script)
    }
}
