//! A connection URL, completed from the environment and the password file as libpq would.

mod tls;

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use tokio_postgres::config::Host;
use tokio_postgres::{Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::classify;
use crate::error::{Error, Result, Transient, fail};

/// The URL's parameters that we handle and tokio-postgres does not, each with its variable.
const OURS: [(&str, &str); 7] = [
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("passfile", "PGPASSFILE"),
    ("lock_timeout", "BATCH_LOCK_TIMEOUT"),
    ("statement_timeout", "BATCH_STATEMENT_TIMEOUT"),
];

#[derive(Clone)]
pub(super) struct Settings {
    pub config: Config,
    pub tls: MakeRustlsConnect,
    pub lock_timeout: Option<String>,
    pub statement_timeout: Option<String>,
    /// The URL without its password.
    pub name: String,
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

impl Settings {
    pub fn parse(url: &str) -> Result<Self> {
        // The query starts after the password, which may have a `?` in it.
        let credentials = url.find('@').filter(|at| !url[..*at].contains("password=")).unwrap_or(0);
        let (base, query) = url[credentials..]
            .find('?')
            .map_or((url, ""), |at| (&url[..credentials + at], &url[credentials + at + 1..]));
        let mut ours: HashMap<&str, String> =
            OURS.iter().filter_map(|(name, source)| Some((*name, variable(source)?))).collect();
        let mut theirs = Vec::new();
        for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
            match parameter.split_once('=').filter(|(name, _)| OURS.iter().any(|(own, _)| own == name)) {
                Some((name, value)) => drop(ours.insert(name, percent_decode_str(value).decode_utf8()?.into_owned())),
                None => theirs.push(parameter),
            }
        }
        let mut config: Config = format!("{base}?{}", theirs.join("&")).parse().map_err(Error::from)?;
        complete(&mut config, base)?;
        let host = match config.get_hosts().first() {
            Some(Host::Tcp(name)) => name.clone(),
            #[cfg(unix)]
            Some(Host::Unix(folder)) => folder.display().to_string(),
            None => config.get_hostaddrs().first().map(ToString::to_string).unwrap_or_default(),
        };
        if host.contains('@') {
            fail!("write an @ in the user name or password as %40");
        }
        let (port, user) =
            (config.get_ports().first().unwrap_or(&5432).to_string(), config.get_user().unwrap_or_default().to_owned());
        let database = config.get_dbname().unwrap_or(&user).to_owned();
        if config.get_password().is_none() {
            let file = ours.get("passfile").map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".pgpass")));
            let wanted = [if host.starts_with('/') { "localhost" } else { &host }, &port, &database, &user];
            if let Some(password) = variable("PGPASSWORD").or_else(|| password_from(&file?, wanted)) {
                config.password(password);
            }
        }
        let options = config.get_options().map(|options| format!("?options={options}")).unwrap_or_default();
        let name = format!("postgres://{user}@{host}:{port}/{database}{options}");
        Ok(Self {
            tls: tls::configure(&mut config, &ours)?,
            lock_timeout: ours.remove("lock_timeout"),
            statement_timeout: ours.remove("statement_timeout"),
            config,
            name,
        })
    }

    /// Opens a connection, and spawns its task on the current runtime.
    pub async fn connect(&self) -> Result<Client> {
        // The library's own time-out covers only the opening of the socket.
        let limit = self.config.get_connect_timeout().copied().unwrap_or_default()
            * self.config.get_hosts().len().max(1) as u32;
        let connected = tokio::time::timeout(limit, self.config.connect(self.tls.clone())).await;
        let (client, connection) =
            connected.map_err(|_| Transient::of_database("the server does not answer"))?.map_err(classify)?;
        tokio::spawn(connection);
        Ok(client)
    }
}

/// Fills in what the URL leaves out.
fn complete(config: &mut Config, base: &str) -> Result<()> {
    if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
        let socket = Some("/var/run/postgresql").filter(|folder| std::path::Path::new(folder).is_dir());
        config.host(variable("PGHOST").as_deref().or(socket).unwrap_or("localhost"));
    }
    // tokio-postgres gives a host without a port the default, so only the text tells whether one was named.
    let names_port = base
        .rsplit(['@'])
        .next()
        .and_then(|rest| rest.trim_start_matches("postgres://").trim_start_matches("postgresql://").split('/').next());
    if let Some(port) = variable("PGPORT") {
        match (config.get_ports(), names_port.is_some_and(|host| host.contains(':'))) {
            ([], _) => drop(config.port(port.parse()?)),
            ([5432], false) => fail!("PGPORT is set and the URL names a host without a port; put the port in the URL"),
            _ => {}
        }
    }
    if let Some(user) = variable("PGUSER").or_else(|| variable("USER")).filter(|_| config.get_user().is_none()) {
        config.user(user);
    }
    if let Some(database) = variable("PGDATABASE").filter(|_| config.get_dbname().is_none()) {
        config.dbname(database);
    }
    if let Some(options) = variable("PGOPTIONS").filter(|_| config.get_options().is_none()) {
        config.options(options);
    }
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(Duration::from_secs(10));
    }
    if config.get_keepalives_interval().is_none() {
        config
            .keepalives_idle(Duration::from_secs(15))
            .keepalives_interval(Duration::from_secs(5))
            .keepalives_retries(3);
    }
    if config.get_application_name().is_none() {
        config.application_name("batch");
    }
    Ok(())
}

/// The first line of a password file that fits the host, port, database and user.
fn password_from(file: &std::path::Path, wanted: [&str; 4]) -> Option<String> {
    #[cfg(unix)]
    if std::os::unix::fs::PermissionsExt::mode(&file.metadata().ok()?.permissions()) & 0o077 != 0 {
        tracing::warn!(file = %file.display(), "the password file is ignored, because others can read it");
        return None;
    }
    std::fs::read_to_string(file).ok()?.lines().filter(|line| !line.starts_with('#')).find_map(|line| {
        let (mut fields, mut characters) = (vec![String::new()], line.chars());
        while let Some(c) = characters.next() {
            match c {
                ':' => fields.push(String::new()),
                '\\' => fields.last_mut()?.extend(characters.next()),
                _ => fields.last_mut()?.push(c),
            }
        }
        wanted
            .iter()
            .zip(&fields)
            .all(|(wanted, field)| field == "*" || field == wanted)
            .then(|| fields.get(4).cloned())?
    })
}
