//! How to reach a database: a URL, completed from a service file and the environment as libpq
//! would.

mod connect;
mod parameters;
mod password_file;
mod server;
mod service;
mod tls;
mod url;

use std::time::Duration;

use batch_core::error::{Result, fail};
use connect::{Connector, Role};
use parameters::{Parameters, variable};
use server::Server;
use tls::Tls;
use tokio_postgres::config::ChannelBinding;
use tokio_postgres::{Client, Config};

#[derive(Clone)]
pub(super) struct Settings {
    connector: Connector,
    pub lock_timeout: Option<String>,
    pub statement_timeout: Option<String>,
    /// The user, first server, database and options, as a URL without a password.
    pub name: String,
    /// All the servers, and what chooses among them.
    pub route: String,
}

impl Settings {
    pub fn parse(url: &str) -> Result<Self> {
        let parameters = Parameters::gather(url)?;
        parameters.refuse_unsupported()?;
        let user = user(&parameters)?;
        let database = parameters.get("dbname").unwrap_or(&user);
        let servers = Server::list(&parameters, database, &user)?;
        let name = name(&parameters, &servers[0]);
        let places: Vec<_> = servers
            .iter()
            .map(|server| (&server.host, server.address, server.port))
            .collect();
        let route = format!(
            "{places:?} {}",
            parameters.get("target_session_attrs").unwrap_or("any")
        );
        let is_shuffled = parameters.choice(
            "load_balance_hosts",
            &[("disable", false), ("random", true)],
        )?;
        let connector = Connector {
            config: config(&parameters, database, &user)?,
            tls: Tls::new(&parameters, &servers)?,
            role: parameters
                .choice("target_session_attrs", Role::NAMES)?
                .unwrap_or(Role::Any),
            timeout: positive(&parameters, "connect_timeout", 10)?
                .map(|seconds| Duration::from_secs(seconds.into())),
            shuffle_seed: (is_shuffled == Some(true)).then(|| fastrand::Rng::new().u64(..)),
            servers,
        };
        Ok(Self {
            connector,
            lock_timeout: parameters.get("lock_timeout").map(str::to_owned),
            statement_timeout: parameters.get("statement_timeout").map(str::to_owned),
            name,
            route,
        })
    }

    pub fn ports(&self) -> impl Iterator<Item = u16> {
        self.connector.servers.iter().map(|server| server.port)
    }

    /// Opens a connection, and spawns its task on the current runtime.
    pub async fn connect(&self) -> Result<Client> {
        self.connector.connect().await
    }
}

fn user(parameters: &Parameters) -> Result<String> {
    if let Some(user) = parameters.get("user") {
        return Ok(user.to_owned());
    }
    match (whoami::username().ok(), variable("USER")) {
        // libpq takes the account and other clients take `USER`. The role decides the default
        // database and schema.
        (Some(account), Some(user)) if account != user => {
            fail!(
                "this process runs as `{account}`, but USER is `{user}`; name the user in the URL \
                 or in PGUSER"
            )
        }
        (Some(user), _) | (_, Some(user)) => Ok(user),
        (None, None) => {
            fail!("this process's account has no name; name the user in the URL or in PGUSER")
        }
    }
}

/// Repositories store this text and compare it on a restart, so its form must not change.
fn name(parameters: &Parameters, first: &Server) -> String {
    let user = parameters
        .get("user")
        .map(str::to_owned)
        .or_else(|| variable("USER"))
        .unwrap_or_default();
    let database = parameters.get("dbname").unwrap_or(&user);
    let host = match first.address {
        Some(address) if parameters.is_in_url("hostaddr") && !parameters.is_in_url("host") => {
            address.to_string()
        }
        _ => first.host.clone(),
    };
    let options = parameters
        .text("options")
        .map(|options| format!("?options={options}"))
        .unwrap_or_default();
    format!(
        "postgres://{user}@{host}:{}/{database}{options}",
        first.port
    )
}

/// The part of the driver's configuration that is the same for every server.
fn config(parameters: &Parameters, database: &str, user: &str) -> Result<Config> {
    let mut config = Config::new();
    config.user(user).dbname(database);
    let application = parameters
        .get("application_name")
        .or(parameters.get("fallback_application_name"));
    config.application_name(application.unwrap_or("batch"));
    if let Some(options) = parameters.get("options") {
        config.options(options);
    }
    let bindings = [
        ("disable", ChannelBinding::Disable),
        ("prefer", ChannelBinding::Prefer),
        ("require", ChannelBinding::Require),
    ];
    config.channel_binding(
        parameters
            .choice("channel_binding", &bindings)?
            .unwrap_or(ChannelBinding::Prefer),
    );

    config.keepalives(parameters.integer("keepalives")? != Some(0));
    if let Some(seconds) = positive(parameters, "keepalives_idle", 15)? {
        config.keepalives_idle(Duration::from_secs(seconds.into()));
    }
    if let Some(seconds) = positive(parameters, "keepalives_interval", 5)? {
        config.keepalives_interval(Duration::from_secs(seconds.into()));
    }
    if let Some(count) = positive(parameters, "keepalives_count", 3)? {
        config.keepalives_retries(count);
    }
    if let Some(milliseconds) = positive(parameters, "tcp_user_timeout", 0)? {
        config.tcp_user_timeout(Duration::from_millis(milliseconds.into()));
    }
    Ok(config)
}

/// A number for which zero or less means "not set".
fn positive(parameters: &Parameters, keyword: &str, default: i32) -> Result<Option<u32>> {
    let number = parameters.integer(keyword)?.unwrap_or(default);
    Ok(u32::try_from(number).ok().filter(|number| *number > 0))
}
