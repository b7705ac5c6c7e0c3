//! One connection. Round trips are what small chunks cost, so `BEGIN` and savepoints wait to
//! travel with the next statement, and the checkpoint travels with `COMMIT`.

use std::collections::HashMap;

use futures_util::future::{join, join_all};
use futures_util::stream::{FuturesOrdered, StreamExt, TryStreamExt};
use tokio::runtime::{Builder, Handle, Runtime};
use tokio_postgres::error::SqlState;
use tokio_postgres::{Client, Statement};

use super::encode::Parameter;
use super::{Settings, classify, code_of, decode, insert};
use crate::db::{Driver, Op};
use crate::error::{Error, Failure, Result, Transient};
use crate::record::{Rows, Value};

pub(super) struct PostgresDriver {
    /// Present until the driver is dropped.
    runtime: Option<Runtime>,
    session: Session,
}

pub(super) struct Session {
    pub client: Client,
    statements: HashMap<String, Statement>,
    /// What is to be sent ahead of the next request: settings first, then transaction control.
    held: Vec<String>,
    in_transaction: bool,
    /// Whether commits wait for the disk, and the name under which the session shows.
    mode: (bool, Option<i64>),
}

impl PostgresDriver {
    pub fn connect(settings: &Settings) -> Result<Self> {
        let connect = || {
            let runtime = Builder::new_current_thread().enable_all().build()?;
            let client = runtime.block_on(async {
                // The library's own time-out covers only the opening of the socket.
                let limit = settings.config.get_connect_timeout().copied().unwrap_or_default()
                    * settings.config.get_hosts().len().max(1) as u32;
                let connected = tokio::time::timeout(limit, settings.config.connect(settings.tls.clone())).await;
                let (client, connection) =
                    connected.map_err(|_| Transient::of_database("the server does not answer"))?.map_err(classify)?;
                tokio::spawn(connection);
                client.batch_execute(&settings.prologue).await.map_err(|error| classify(error).fatal())?;
                Ok::<_, Error>(client)
            })?;
            let session = Session {
                client,
                statements: HashMap::new(),
                held: Vec::new(),
                in_transaction: false,
                mode: (true, None),
            };
            Ok(Self { runtime: Some(runtime), session })
        };
        outside_tokio(connect).map_err(|error| error.context(format_args!("cannot connect to {}", settings.name)))
    }

    pub fn if_alive(mut self) -> Option<Self> {
        self.is_alive().then_some(self)
    }

    pub fn lend<T: Send>(
        &mut self,
        work: impl AsyncFnOnce(&Client) -> Result<T, tokio_postgres::Error> + Send,
    ) -> Result<T> {
        self.block_on(async |session| {
            let held = std::mem::take(&mut session.held);
            session.after(held, work(&session.client)).await
        })
    }

    fn block_on<T: Send>(&mut self, work: impl AsyncFnOnce(&mut Session) -> Result<T> + Send) -> Result<T> {
        let Self { runtime: Some(runtime), session } = self else {
            return Err(Transient::of_database("the connection is closed").into());
        };
        let outcome = outside_tokio(|| runtime.block_on(work(session)));
        // The server's farewell can arrive before the library has seen the socket close.
        if outcome.as_ref().is_err_and(|error| {
            error.is_outage()
                && !matches!(code_of(error), Some(&SqlState::LOCK_NOT_AVAILABLE | &SqlState::QUERY_CANCELED))
        }) {
            session.in_transaction = false;
        }
        outcome
    }
}

/// A runtime cannot be driven from inside another, so from async code the work goes to a thread.
fn outside_tokio<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    match Handle::try_current() {
        Err(_) => work(),
        Ok(_) => std::thread::scope(|scope| scope.spawn(work).join())
            .unwrap_or_else(|panic| Err(Failure::from_panic(&*panic).into())),
    }
}

impl Drop for PostgresDriver {
    fn drop(&mut self) {
        // Unlike a plain drop, this is allowed in async code.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

impl Driver for PostgresDriver {
    fn run(&mut self, op: Op<'_, '_>) -> Result<u64> {
        let session = &mut self.session;
        if !session.in_transaction && !matches!(op, Op::Begin { .. }) {
            session.set_mode((true, None));
        }
        match op {
            Op::Begin { flush, step, .. } => {
                session.set_mode((flush, step));
                session.held.push("BEGIN ISOLATION LEVEL READ COMMITTED".to_owned());
                session.in_transaction = true;
            }
            Op::Control(sql) => session.held.push(sql.to_owned()),
            Op::Native(work) => work(self)?,
            Op::Commit { guard } => return self.block_on(async |session| session.commit(guard).await),
            Op::Rollback => self.block_on(async |session| session.rollback().await)?,
            Op::Script(sql) => self.block_on(async |session| session.script(sql).await)?,
            Op::Execute(sql, values) => return self.block_on(async |session| session.execute(sql, values).await),
            Op::ExecuteEach { sql, rows, columns, changed } => {
                self.block_on(async |session| session.execute_each(sql, rows, columns, changed).await)?
            }
            Op::Query(sql, values, rows) => self.block_on(async |session| session.query(sql, values, rows).await)?,
            Op::Insert { insert, rows, refused } => {
                self.block_on(async |session| insert::run(session, insert, rows, refused).await)?
            }
        }
        Ok(0)
    }

    fn in_transaction(&self) -> bool {
        self.session.in_transaction && !self.session.client.is_closed()
    }

    fn is_alive(&mut self) -> bool {
        // Tables may have changed since these were planned.
        self.session.statements.clear();
        self.block_on(async |session| session.client.check_connection().await.map_err(classify)).is_ok()
    }
}

impl Session {
    /// A commit that does not wait can be lost in a crash, but never in part or out of order.
    fn set_mode(&mut self, mode: (bool, Option<i64>)) {
        if mode.0 != self.mode.0 {
            self.held.push(if mode.0 { "RESET synchronous_commit" } else { "SET synchronous_commit = off" }.to_owned());
        }
        if mode.1 != self.mode.1 {
            self.held.push(mode.1.map_or("RESET application_name".to_owned(), |step| {
                format!("SET application_name = 'batch step {step}'")
            }));
        }
        self.mode = mode;
    }

    /// Sends what was held back and then the request, without waiting in between.
    pub async fn after<T>(
        &self,
        held: Vec<String>,
        request: impl Future<Output = Result<T, tokio_postgres::Error>>,
    ) -> Result<T> {
        // A setting in the same message as BEGIN would be undone by a rollback.
        let (settings, control) = held.split_at(held.iter().take_while(|sql| sql.contains("SET ")).count());
        let messages = [settings.join(";"), control.join(";")];
        // Requests go out when first polled, which is in this order.
        let sent = messages.iter().filter(|sql| !sql.is_empty()).map(|sql| self.client.batch_execute(sql));
        let (before, outcome) = join(join_all(sent), request).await;
        before.into_iter().collect::<Result<(), _>>().and(outcome).map_err(classify)
    }

    pub fn take_held(&mut self) -> Vec<String> {
        std::mem::take(&mut self.held)
    }

    pub async fn prepared(&mut self, sql: &str) -> Result<Statement> {
        if let Some(statement) = self.statements.get(sql) {
            return Ok(statement.clone());
        }
        if self.statements.len() >= 256 {
            self.statements.clear();
        }
        let held = self.take_held();
        // A mistake in the statement's own text is no row's fault.
        let statement = self.after(held, self.client.prepare(sql)).await.map_err(Error::fatal)?;
        self.statements.insert(sql.to_owned(), statement.clone());
        Ok(statement)
    }

    async fn commit(&mut self, guard: Option<(&str, &[Value<'_>])>) -> Result<u64> {
        // A guard that changes no row divides by zero, which turns the COMMIT behind it into a rollback.
        let guarded = match guard {
            Some((sql, values)) => Some((
                self.prepared(&format!("WITH changed AS ({sql} RETURNING 1) SELECT 1 / count(*) FROM changed")).await?,
                values,
            )),
            None => None,
        };
        // COMMIT releases them all.
        while self.held.pop_if(|sql| sql.starts_with("RELEASE ")).is_some() {}
        let (held, client) = (self.take_held(), &self.client);
        let guard = async {
            match &guarded {
                Some((statement, values)) => {
                    client.execute_raw(statement, values.iter().copied().map(Parameter)).await.map(drop)
                }
                // After an error that the caller swallowed, COMMIT would roll back and report success.
                None => client.batch_execute("SELECT 1").await,
            }
        };
        let (guarded, committed) = join(self.after(held, guard), client.batch_execute("COMMIT")).await;
        self.in_transaction = false;
        match guarded {
            Err(error) if code_of(&error) == Some(&SqlState::DIVISION_BY_ZERO) => Ok(0),
            guarded => guarded.and(committed.map_err(classify)).map(|()| 1).map_err(Error::fatal),
        }
    }

    async fn rollback(&mut self) -> Result<()> {
        self.held.retain(|sql| !sql.contains("SAVEPOINT"));
        let held = self.take_held();
        if !std::mem::take(&mut self.in_transaction) {
            return self.after(held, async { Ok(()) }).await;
        }
        self.after(held, self.client.batch_execute("ROLLBACK")).await
    }

    async fn script(&mut self, sql: &str) -> Result<()> {
        self.statements.clear();
        let held = self.take_held();
        self.after(held, self.client.batch_execute(sql)).await
    }

    async fn execute(&mut self, sql: &str, values: &[Value<'_>]) -> Result<u64> {
        let (statement, held) = (self.prepared(sql).await?, self.take_held());
        self.after(held, self.client.execute_raw(&statement, values.iter().copied().map(Parameter))).await
    }

    async fn execute_each(&mut self, sql: &str, rows: &Rows, columns: &[usize], changed: &mut Vec<u64>) -> Result<()> {
        let (statement, held) = (&self.prepared(sql).await?, self.take_held());
        let execute = |row| {
            self.client.execute_raw(statement, columns.iter().map(move |&column| Parameter(rows.get(row, column))))
        };
        let all = async {
            // All are sent at once. After a failure the server refuses the rest, and their replies are dropped.
            let mut counts: FuturesOrdered<_> =
                (0..rows.len()).map(|row| tokio::task::coop::unconstrained(execute(row))).collect();
            while let Some(count) = counts.next().await {
                changed.push(count?);
            }
            Ok(())
        };
        self.after(held, all).await
    }

    pub async fn query(&mut self, sql: &str, values: &[Value<'_>], out: &mut Rows) -> Result<()> {
        let (statement, held) = (self.prepared(sql).await?, self.take_held());
        out.reset(statement.columns().iter().map(|column| column.name().to_owned()).collect());
        let mut rows = std::pin::pin!(
            self.after(held, self.client.query_raw(&statement, values.iter().copied().map(Parameter))).await?
        );
        while let Some(row) = rows.try_next().await.map_err(classify)? {
            decode::push_row(&row, out)?;
        }
        Ok(())
    }
}
