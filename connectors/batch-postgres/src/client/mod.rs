//! Connections to a server.

mod catalog;
mod column;
mod config;
mod decode;
mod driver;
mod encode;
mod insert;
mod pooler;
mod precheck;
mod scope;
mod session;
mod state;
mod upsert;

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use batch_core::db::{Backend, Catalog, Db, Dialect, Driver, Executor, Lease};
use batch_core::error::{ConstraintViolation, Context, Error, Result, Transient};
use batch_core::record::{Rows, Value};
use config::Settings;
use driver::PostgresDriver;
use tokio_postgres::Client;
use tokio_postgres::error::{DbError, SqlState};

use crate::PostgresDialect;

/// The advisory lock of a name, apart from the same name in other schemas.
const LOCK: &str = "hashtextextended(coalesce(current_schema(), '') || '.' || $1, 0)";

pub(super) struct Postgres {
    settings: Settings,
    identity: String,
    /// The connection on which other processes' locks are looked up.
    watcher: Mutex<Option<PostgresDriver>>,
}

impl Postgres {
    pub fn new(url: &str) -> Result<Self> {
        let settings = Settings::parse(url)
            .context("the PostgreSQL URL is not valid")
            .map_err(Error::fatal)?;
        let mut driver = PostgresDriver::connect(&settings)?;
        let identity = ask(
            &mut driver,
            "SELECT concat_ws('/', system_identifier, current_database(), current_schema()) FROM \
             pg_control_system()",
            &[],
        );
        Ok(Self {
            identity: identity.unwrap_or_else(|_| settings.name.clone()),
            settings,
            watcher: Mutex::new(Some(driver)),
        })
    }
}

/// The one value of a query, as text.
fn ask(driver: &mut PostgresDriver, sql: &str, values: &[Value<'_>]) -> Result<String> {
    let mut rows = Rows::default();
    driver.query(sql, values, &mut rows)?;
    Ok(rows
        .values(0..rows.len())
        .map(|value| value.to_string())
        .collect())
}

impl Backend for Postgres {
    fn dialect(&self) -> &'static dyn Dialect {
        &PostgresDialect
    }

    fn catalog(&self) -> &'static dyn Catalog {
        &catalog::PostgresCatalog
    }

    fn route(&self) -> &str {
        &self.settings.route
    }

    fn name(&self) -> &str {
        &self.settings.name
    }

    fn identity(&self) -> &str {
        &self.identity
    }

    fn connect(&self) -> Result<Box<dyn Driver>> {
        let spare = self
            .watcher
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .take();
        Ok(Box::new(
            spare
                .and_then(PostgresDriver::if_alive)
                .map_or_else(|| PostgresDriver::connect(&self.settings), Ok)?,
        ))
    }

    fn hold(&self, key: &str) -> Result<Box<dyn Lease>> {
        let mut lease = AdvisoryLock {
            settings: self.settings.clone(),
            key: key.to_owned(),
            holder: None,
            checked: Instant::now(),
        };
        lease.take()?;
        Ok(Box::new(lease))
    }

    fn is_held(&self, key: &str) -> Result<bool> {
        let mut watcher = self.watcher.lock().unwrap_or_else(PoisonError::into_inner);
        let driver = watcher
            .take()
            .and_then(PostgresDriver::if_alive)
            .map_or_else(|| PostgresDriver::connect(&self.settings), Ok)?;
        let sql = format!(
            "SELECT EXISTS (SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND granted AND objsubid = 1
                AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
                AND (classid::bigint << 32 | objid::bigint) = {LOCK})"
        );
        Ok(ask(watcher.insert(driver), &sql, &[Value::Text(key)])? == "true")
    }
}

/// A session lock on a connection of its own. The server's keepalives free it if this host
/// vanishes.
struct AdvisoryLock {
    settings: Settings,
    key: String,
    holder: Option<PostgresDriver>,
    checked: Instant,
}

impl AdvisoryLock {
    fn take(&mut self) -> Result<()> {
        let mut driver = PostgresDriver::connect(&self.settings)?;
        driver.lock_session(&format!("SELECT pg_advisory_lock({LOCK})"), &self.key)?;
        self.holder = Some(driver);
        Ok(())
    }
}

impl Lease for AdvisoryLock {
    fn renew(&mut self) {
        if self.checked.elapsed() >= Duration::from_millis(500) {
            self.holder = self.holder.take().and_then(PostgresDriver::if_alive);
            if self.holder.is_none() {
                // While the server is away this fails, and the next look tries again.
                let _ = self.take();
            }
            self.checked = Instant::now();
        }
    }
}

/// What a [`Db`] can do on PostgreSQL alone.
pub trait PostgresExt {
    /// Lends out tokio-postgres's own client, inside the step's transaction. The step fails if
    /// `work` commits or rolls back.
    ///
    /// # Errors
    ///
    /// That of `work`, or if this is another kind of database.
    fn with_postgres<T: Send>(
        &self,
        work: impl AsyncFnOnce(&Client) -> Result<T, tokio_postgres::Error> + Send,
    ) -> Result<T>;
}

impl PostgresExt for Db {
    fn with_postgres<T: Send>(
        &self,
        work: impl AsyncFnOnce(&Client) -> Result<T, tokio_postgres::Error> + Send,
    ) -> Result<T> {
        self.with_native("PostgreSQL", |driver: &mut PostgresDriver| {
            driver.lend_client(work)
        })
    }
}

/// A server's error on one line.
#[derive(Debug, thiserror::Error)]
#[error("{}{}", .0.message(), .0.detail().map(|detail| format!(" (detail: {detail})")).unwrap_or_default())]
struct ServerError(DbError);

/// Sorts an error by its SQLSTATE into one row's fault, a passing one, or neither.
fn classify(error: tokio_postgres::Error) -> Error {
    let Some(server) = error.as_db_error().cloned() else {
        let is_io =
            std::error::Error::source(&error).is_some_and(|source| source.is::<std::io::Error>());
        return if error.is_closed() || is_io {
            Transient::of_database(error).into()
        } else {
            Error::from(error).fatal()
        };
    };
    // A wait for a row's lock has a context that names the row; a wait for a whole table has none.
    let is_of_a_row = server.where_().is_some() && server.position().is_none();
    let code = server.code().clone();
    let is_exhausted = code == SqlState::SEQUENCE_GENERATOR_LIMIT_EXCEEDED
        || matches!(
            server.routine(),
            Some("GetNewTransactionId" | "GetNewMultiXactId" | "mdextend" | "mdzeroextend")
        );
    let breaks_policy = breaks_policy(&server);
    let place = place_of(&server);
    let server = ServerError(server);
    let error: Error = match (&code.code()[..2], &code) {
        _ if is_exhausted => Error::from(server).fatal(),
        _ if breaks_policy => ConstraintViolation::new(server).into(),
        ("22" | "23" | "44", _)
        | (_, &SqlState::RAISE_EXCEPTION | &SqlState::PROGRAM_LIMIT_EXCEEDED) => {
            ConstraintViolation::new(server).into()
        }
        (_, &SqlState::T_R_SERIALIZATION_FAILURE | &SqlState::T_R_DEADLOCK_DETECTED) => {
            Transient::new(server).into()
        }
        (_, &SqlState::LOCK_NOT_AVAILABLE) if is_of_a_row => Transient::new(server).into(),
        ("08" | "57", _)
        | (
            _,
            &SqlState::LOCK_NOT_AVAILABLE
            | &SqlState::TOO_MANY_CONNECTIONS
            | &SqlState::IDLE_IN_TRANSACTION_SESSION_TIMEOUT,
        ) => Transient::of_database(server).into(),
        _ => Error::from(server).fatal(),
    };
    error.located(place)
}

/// All that a sensitive step may say of a server's error.
fn place_of(server: &DbError) -> String {
    let code = server.code().code();
    match (server.column(), server.constraint()) {
        (Some(column), _) => format!("in column `{column}` (SQLSTATE {code})"),
        (_, Some(constraint)) => format!("of constraint `{constraint}` (SQLSTATE {code})"),
        _ => format!("(SQLSTATE {code})"),
    }
}

/// Row-level security has the code of a missing privilege. Only the routine tells them apart in any
/// language.
fn breaks_policy(server: &DbError) -> bool {
    *server.code() == SqlState::INSUFFICIENT_PRIVILEGE
        && server.routine() == Some("ExecWithCheckOptions")
}

fn is_repeated_key(error: &Error) -> bool {
    code_of(error) == Some(&SqlState::CARDINALITY_VIOLATION)
}

/// Whether the connection is gone after this error.
fn ends_session(error: &Error) -> bool {
    error.is_outage()
        && !matches!(
            code_of(error),
            Some(&SqlState::LOCK_NOT_AVAILABLE | &SqlState::QUERY_CANCELED)
        )
}

/// The SQLSTATE of an error that came from the server.
fn code_of(error: &Error) -> Option<&SqlState> {
    error.find::<ServerError>().map(|server| server.0.code())
}
