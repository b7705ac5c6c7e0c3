//! The command that serves the dashboard.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use batch_core::error::{Context, Result};
use batch_core::stop::StopSignal;
use clap::{ArgAction, Command, value_parser};
use tokio::net::TcpListener;

use super::grammar::{option, switch};
use super::output::note;
use super::run::{quieten_panics, secrets, stop_on_signals};
use super::{Exit, Session, usage_error};
use crate::control::JobOperator;
use crate::dashboard::Dashboard;

pub(super) fn command() -> Command {
    Command::new("serve")
        .about("Serve the dashboard, and print its address")
        .after_help(format!(
            "The token in the address is random, unless {} is set.",
            Dashboard::TOKEN_VARIABLE
        ))
        .args([
            option(
                "listen",
                "ADDRESS:PORT",
                "Where to listen; port 0 takes a free one",
            )
            .default_value("127.0.0.1:8080")
            .value_parser(value_parser!(SocketAddr)),
            option(
                "allow-host",
                "NAME",
                "Also answer requests for this host name",
            )
            .action(ArgAction::Append),
            switch(
                "read-only",
                "Offer no way to launch, stop, restart or abandon",
            ),
        ])
}

pub(super) fn serve(session: &Session<'_>) -> Result<Exit> {
    let stop = stop_on_signals()?;
    let Some(&address) = session.options.get_one::<SocketAddr>("listen") else {
        return Ok(Exit::Usage);
    };
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(1)
        .enable_all()
        .build()?;
    let listener = runtime
        .block_on(TcpListener::bind(address))
        .with_context(|| format!("cannot listen on {address} (choose another with --listen)"))?;
    let dashboard = configure(session, &stop)?.allow_host(address.ip().to_string());
    quieten_panics(secrets(session));

    let mut address = listener.local_addr()?;
    if !address.ip().is_loopback() {
        note(
            "warning: other machines can reach the dashboard, and it speaks plain HTTP; put a TLS \
             proxy before it",
        );
    }
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    let url = dashboard.login_url(&format!("http://{address}/"));
    session
        .output
        .result(&serde_json::json!({ "url": url }), || Ok(url.clone()))?;

    runtime.spawn(axum::serve(listener, dashboard.router()).into_future());
    while stop.sleep(Duration::from_secs(3600)).is_ok() {}
    // This ends every connection and waits for any launch under way, so that no job starts after
    // it.
    drop(runtime);
    dashboard.stop_jobs()?;
    Ok(Exit::Success)
}

fn configure(session: &Session<'_>, stop: &StopSignal) -> Result<Dashboard> {
    let read_only = session.options.get_flag("read-only");
    let operator = match read_only {
        true => session.operator()?,
        false => JobOperator::new(
            session
                .launcher(session.repository()?)
                .stop_on(stop.clone()),
        ),
    };
    let mut dashboard = Dashboard::new(operator)
        .map_err(usage_error)?
        .read_only(read_only);
    for host in session
        .options
        .get_many::<String>("allow-host")
        .into_iter()
        .flatten()
    {
        dashboard = dashboard.allow_host(host);
    }
    for job in session.registry.jobs() {
        dashboard = dashboard.job_settings(job.name(), session.config.settings(job.name(), [])?);
    }
    Ok(dashboard)
}
