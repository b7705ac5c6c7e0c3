//! Trying the servers in turn. The driver can do that too, but it goes on to the next server after
//! any
//! error, so that a wrong password would choose another database.

use std::error::Error as _;
use std::io::{self, ErrorKind};
use std::net::IpAddr;
use std::time::Duration;

use batch_core::error::{Error, Result, Transient};
use tokio_postgres::config::SslMode;
use tokio_postgres::error::SqlState;
use tokio_postgres::{Client, Config, SimpleQueryMessage};

use super::server::Server;
use super::tls::Tls;
use crate::client::classify;

/// The kind of server that `target_session_attrs` asks for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Role {
    Any,
    ReadWrite,
    ReadOnly,
    Primary,
    Standby,
    PreferStandby,
}

impl Role {
    pub const NAMES: &[(&str, Self)] = &[
        ("any", Self::Any),
        ("read-write", Self::ReadWrite),
        ("read-only", Self::ReadOnly),
        ("primary", Self::Primary),
        ("standby", Self::Standby),
        ("prefer-standby", Self::PreferStandby),
    ];

    async fn check(self, client: &Client) -> Result<(), Miss> {
        let (condition, otherwise) = match self {
            Self::Any => return Ok(()),
            Self::ReadWrite => (
                "pg_catalog.current_setting('transaction_read_only') = 'off'",
                "is read-only",
            ),
            Self::ReadOnly => (
                "pg_catalog.current_setting('transaction_read_only') = 'on'",
                "is not read-only",
            ),
            Self::Primary => ("NOT pg_catalog.pg_is_in_recovery()", "is a standby"),
            Self::Standby | Self::PreferStandby => {
                ("pg_catalog.pg_is_in_recovery()", "is not a standby")
            }
        };
        let answer = client
            .simple_query(&format!("SELECT 1 WHERE {condition}"))
            .await;
        let messages = answer.map_err(|error| Miss::Unavailable(classify(error)))?;
        if messages
            .iter()
            .any(|message| matches!(message, SimpleQueryMessage::Row(_)))
        {
            return Ok(());
        }
        Err(Miss::unavailable(format!(
            "the server {otherwise}, which target_session_attrs rules out"
        )))
    }
}

/// Why a server gave no connection.
enum Miss {
    /// It is away, or of the wrong kind. The next server is tried.
    Unavailable(Error),
    /// It turned us down, or we it. That ends the search.
    Refused(Error),
}

impl Miss {
    fn unavailable(message: String) -> Self {
        Self::Unavailable(Transient::of_database(message).into())
    }

    fn of(error: tokio_postgres::Error) -> Self {
        let cannot_open_socket = io_error(&error).is_some_and(|error| {
            error.raw_os_error().is_some()
                && !matches!(
                    error.kind(),
                    ErrorKind::ConnectionReset | ErrorKind::BrokenPipe
                )
        });
        if cannot_open_socket || error.code() == Some(&SqlState::CANNOT_CONNECT_NOW) {
            Self::Unavailable(classify(error))
        } else {
            Self::Refused(classify(error))
        }
    }
}

#[derive(Clone)]
pub(super) struct Connector {
    pub servers: Vec<Server>,
    pub config: Config,
    pub tls: Tls,
    pub role: Role,
    /// For each address.
    pub timeout: Option<Duration>,
    /// With `load_balance_hosts`. One seed gives all connections one order, so that a job's locks
    /// and rows meet.
    pub shuffle_seed: Option<u64>,
}

impl Connector {
    pub async fn connect(&self) -> Result<Client> {
        let roles: &[Role] = if self.role == Role::PreferStandby {
            &[Role::Standby, Role::Any]
        } else {
            &[self.role]
        };
        let servers = self.shuffled(self.servers.iter().collect());
        let mut reasons = Vec::new();
        for &role in roles {
            reasons.clear();
            for server in &servers {
                match self.try_server(server, role).await {
                    Ok(client) => return Ok(client),
                    Err(Miss::Refused(error)) => return Err(self.locate(error, server)),
                    Err(Miss::Unavailable(error)) => {
                        reasons.push(self.locate(error, server).to_string())
                    }
                }
            }
        }
        Err(Transient::of_database(reasons.join("; ")).into())
    }

    async fn try_server(&self, server: &Server, role: Role) -> Result<Client, Miss> {
        if server.is_socket() || server.address.is_some() {
            return self.try_address(server, server.address, role).await;
        }
        let lookup = async {
            let found = tokio::net::lookup_host((server.host.as_str(), server.port)).await;
            found.map_err(|error| Miss::unavailable(error.to_string()))
        };
        let addresses = self
            .in_time(lookup)
            .await?
            .map(|address| address.ip())
            .collect();
        let mut outcome = Err(Miss::unavailable("the host has no address".to_owned()));
        for address in self.shuffled(addresses) {
            outcome = self.try_address(server, Some(address), role).await;
            if !matches!(outcome, Err(Miss::Unavailable(_))) {
                break;
            }
        }
        outcome
    }

    async fn try_address(
        &self,
        server: &Server,
        address: Option<IpAddr>,
        role: Role,
    ) -> Result<Client, Miss> {
        let mut config = self.config.clone();
        config
            .host(&server.host)
            .port(server.port)
            .ssl_negotiation(self.tls.negotiation);
        if let Some(address) = address {
            config.hostaddr(address);
        }
        if let Some(password) = &server.password {
            config.password(password);
        }
        self.in_time(async {
            let client = self.log_in(server, config).await?;
            role.check(&client).await.map(|()| client)
        })
        .await
    }

    /// With `sslmode=allow` or `prefer`, tries the other of TLS and plain text if the first is
    /// turned down.
    async fn log_in(&self, server: &Server, mut config: Config) -> Result<Client, Miss> {
        let (mode, fallback) = self.tls.modes(server);
        let error = match self.open(config.ssl_mode(mode)).await {
            Ok(client) => return Ok(client),
            Err(error) => error,
        };
        let tls_failed = io_error(&error)
            .and_then(io::Error::get_ref)
            .is_some_and(|cause| cause.is::<rustls::Error>());
        let is_turned_down =
            tls_failed || error.code() == Some(&SqlState::INVALID_AUTHORIZATION_SPECIFICATION);
        let Some(fallback) = fallback.filter(|_| is_turned_down) else {
            return Err(Miss::of(error));
        };
        let first = classify(error).to_string();
        match self.open(config.ssl_mode(fallback)).await {
            Ok(client) => {
                if fallback == SslMode::Disable {
                    tracing::warn!(
                        host = server.host,
                        reason = first,
                        "connected without TLS, as sslmode permits"
                    );
                }
                Ok(client)
            }
            Err(error) => match classify(error) {
                second if second.to_string() == first => Err(Miss::Refused(second)),
                second => Err(Miss::Refused(
                    second.context(format_args!("{first}; and on the second attempt")),
                )),
            },
        }
    }

    async fn open(&self, config: &Config) -> Result<Client, tokio_postgres::Error> {
        let (client, connection) = config.connect(self.tls.connector.clone()).await?;
        tokio::spawn(connection);
        Ok(client)
    }

    /// The driver's own time-out covers only the opening of the socket.
    async fn in_time<T>(&self, work: impl Future<Output = Result<T, Miss>>) -> Result<T, Miss> {
        let Some(limit) = self.timeout else {
            return work.await;
        };
        let outcome = tokio::time::timeout(limit, work).await;
        outcome.unwrap_or_else(|_| Err(Miss::unavailable("the server does not answer".to_owned())))
    }

    fn shuffled<T>(&self, mut items: Vec<T>) -> Vec<T> {
        if let Some(seed) = self.shuffle_seed {
            fastrand::Rng::with_seed(seed).shuffle(&mut items);
        }
        items
    }

    /// Says which server an error is from, where the database's name does not.
    fn locate(&self, error: Error, server: &Server) -> Error {
        match server.address {
            Some(address) => error.context(format_args!("at {address}, port {}", server.port)),
            None if self.servers.len() > 1 => {
                error.context(format_args!("at {}, port {}", server.host, server.port))
            }
            None => error,
        }
    }
}

fn io_error(error: &tokio_postgres::Error) -> Option<&io::Error> {
    error.source()?.downcast_ref()
}
