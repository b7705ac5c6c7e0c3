//! The commands that run a job.

use std::time::Duration;

use batch_core::error::Result;
use batch_core::stop::StopSignal;
use clap::ArgMatches;
use signal_hook::consts::{SIGINT, SIGTERM};

use super::output::note;
use super::progress::Reporter;
use super::{Exit, Session, grammar, history};
use crate::control::{JobLauncher, JobOperator};
use crate::job::JobRequest;
use crate::repository::{FailureKind, JobExecution, JobRepository, Status};
use crate::secrets::Secrets;

pub(super) fn run(session: &Session<'_>) -> Result<Exit> {
    let stop = stop_on_signals()?;
    let Some((job, options)) = session.options.subcommand() else {
        return Ok(Exit::Usage);
    };
    let mut request = JobRequest::new(job);
    for param in session
        .registry
        .find(job)?
        .params()
        .iter()
        .filter(|param| param.secret_variable.is_none())
    {
        for value in options
            .get_many::<String>(&grammar::param_id(param))
            .into_iter()
            .flatten()
        {
            request = request.param(&param.name, value);
        }
    }
    if options.get_flag("new-instance") {
        request = request.new_instance();
    }
    // Checked before the database is opened, so that a mistyped command leaves none behind.
    session.registry.find(job)?.check(&request)?;
    session
        .config
        .settings(job, options.get_many("set").into_iter().flatten())?;
    let repository = match options.get_flag("dry-run") {
        true => JobRepository::for_dry_run(&session.config.database, &session.config.table_prefix)?,
        false => session.repository()?,
    };
    let launcher = prepare(
        session,
        session.launcher(repository).stop_on(stop),
        job,
        options,
    )?;
    report(session, &launcher.run(request)?, launcher)
}

pub(super) fn restart(session: &Session<'_>) -> Result<Exit> {
    let stop = stop_on_signals()?;
    let operator = session.operator()?;
    let earlier = history::chosen(session, &operator)?;
    let launcher = prepare(
        session,
        operator.launcher().clone().stop_on(stop),
        &earlier.job,
        session.options,
    )?;
    report(
        session,
        &JobOperator::new(launcher.clone())
            .restart(earlier.id)?
            .join()?,
        launcher,
    )
}

/// The first signal stops at the end of the chunk. The second ends the process, which is as safe as
/// a kill.
pub(super) fn stop_on_signals() -> Result<StopSignal> {
    let stop = StopSignal::new();
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register_conditional_shutdown(signal, 128 + signal, stop.flag())?;
        signal_hook::flag::register(signal, stop.flag())?;
    }
    Ok(stop)
}

fn prepare(
    session: &Session<'_>,
    launcher: JobLauncher,
    job: &str,
    options: &ArgMatches,
) -> Result<JobLauncher> {
    let settings = session
        .config
        .settings(job, options.get_many("set").into_iter().flatten())?;
    let mut launcher = reporting(session, launcher.settings(settings));
    #[cfg(feature = "temporal")]
    if let Some(service) = super::worker::service(session, options)? {
        launcher = service.dispatch_from(launcher)?;
    }
    if options.get_flag("external-workers") {
        launcher = launcher.external_workers();
    }
    Ok(match options.get_one::<Duration>("stop-after") {
        Some(window) => launcher.stop_after(*window),
        None => launcher,
    })
}

pub(super) fn reporting(session: &Session<'_>, launcher: JobLauncher) -> JobLauncher {
    quieten_panics(secrets(session));
    launcher.listener(Reporter::new(secrets(session)))
}

pub(super) fn secrets(session: &Session<'_>) -> Secrets {
    let variables = session
        .registry
        .jobs()
        .flat_map(|job| job.params())
        .filter_map(|param| param.secret_variable.as_ref());
    let mut secrets = session.output.secrets.clone();
    variables
        .filter_map(|variable| std::env::var(variable).ok())
        .for_each(|secret| secrets.add(&secret));
    secrets
}

/// A panic's message can quote a record or a secret, so such a one does not go to the usual hook.
pub(super) fn quieten_panics(secrets: Secrets) {
    let usual = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        let text = panic.to_string();
        let safe = crate::control::text::printable(&secrets.mask(&text));
        if safe == text {
            usual(panic)
        } else {
            note(&safe)
        }
    }));
}

/// What a dry run did and did not leave alone.
fn dry_run_notes(execution: &JobExecution) -> String {
    let steps = execution
        .steps
        .iter()
        .filter(|step| !step.partition)
        .map(|step| &step.name);
    let ran: Vec<&str> = steps
        .filter(|name| !execution.not_run.contains(name))
        .map(String::as_str)
        .collect();
    let mut text =
        "This was a dry run: no row or output file was kept, but database sequences advance."
            .to_owned();
    if !ran.is_empty() {
        text += &format!(
            "\nThese functions did run, and what they did elsewhere stays: {}",
            ran.join(", ")
        );
    }
    if !execution.not_run.is_empty() {
        text += &format!(
            "\nThese can only act outside the database, so they did not run: {}",
            execution.not_run.join(", ")
        );
    }
    text
}

fn report(session: &Session<'_>, execution: &JobExecution, launcher: JobLauncher) -> Result<Exit> {
    let dry_run = launcher.repository().is_dry_run();
    session.output.result(execution, || {
        JobOperator::new(launcher.clone()).summary(execution.id)
    })?;
    for setting in &execution.unused_settings {
        note(&format!(
            "warning: no step that ran took the setting `{setting}`"
        ));
    }
    if let Some(error) = &execution.error {
        note(&format!("\nerror: {error}"));
    }
    if dry_run {
        note(&format!("\n{}", dry_run_notes(execution)));
    } else if let Some(advice) = history::next_steps(session, launcher.repository(), execution) {
        note(&format!("\n{advice}"));
    }
    Ok(match (execution.status, execution.failure) {
        (Status::Completed, _) => Exit::Success,
        (Status::Stopped, _) => Exit::Stopped,
        (_, Some(FailureKind::StartLimitExceeded)) => Exit::NotRestartable,
        _ => Exit::Failed,
    })
}
