//! One connection, driven from synchronous code.

use std::pin::pin;
use std::time::Duration;

use futures_util::future::{Either, select};
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::task::yield_now;
use tokio_postgres::Client;

use super::session::{Held, Session};
use super::state::{CHECK_DEFERRED, DRY_RUN_MARK, State};
use super::{Settings, classify, encode, ends_session, insert};
use crate::db::sql::Scope;
use crate::db::{Driver, Meanwhile, Op, Reply};
use crate::error::{Failure, Result, Transient, fail};
use crate::record::Value;

/// How long closing waits for the server to reset the session.
const RESET_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) struct PostgresDriver {
    /// Present until the connection is closed.
    runtime: Option<Runtime>,
    session: Session,
    /// Whether the session has settings of ours, which must be reset before we leave it.
    has_settings: bool,
    /// Whether statements have run since the last reset. Any of them may have called a function
    /// that sets something.
    has_run_statements: bool,
    /// Whether one has left something on the connection for certain, and `Db` has yet to hear of
    /// it.
    has_new_change: bool,
    /// The hash and scope of the last statement, since a step function runs the same one for each
    /// item.
    last_scope: (u64, Scope),
}

impl PostgresDriver {
    pub fn connect(settings: &Settings) -> Result<Self> {
        let connect = || {
            let runtime = Builder::new_current_thread().enable_all().build()?;
            let session = runtime.block_on(async {
                let client = settings.connect().await?;
                State::new(&client, settings)
                    .await
                    .map(|state| Session::new(client, state))
            })?;
            Ok(Self {
                runtime: Some(runtime),
                session,
                has_settings: false,
                has_run_statements: false,
                has_new_change: false,
                last_scope: (0, Scope::Rows),
            })
        };
        outside_tokio(connect)
            .map_err(|error| error.context(format_args!("cannot connect to {}", settings.name)))
    }

    pub fn if_alive(mut self) -> Option<Self> {
        self.session.forget_statements();
        let is_alive = self
            .block_on(async |session| session.client.check_connection().await.map_err(classify))
            .is_ok();
        is_alive.then_some(self)
    }

    /// Takes a lock that lasts until this connection is closed.
    pub fn lock_session(&mut self, sql: &str, key: &str) -> Result<()> {
        self.has_settings = true;
        self.session.hold(Held::Setting(State::keepalives()));
        self.in_own_transaction(Op::Execute(sql, &[Value::Text(key)]))
            .map(drop)
    }

    pub fn lend<T: Send>(
        &mut self,
        work: impl AsyncFnOnce(&Client) -> Result<T, tokio_postgres::Error> + Send,
    ) -> Result<T> {
        self.block_on(async |session| {
            let held = session.take_held();
            session.after(held, work(&session.client)).await
        })
    }

    fn block_on<T: Send>(
        &mut self,
        work: impl AsyncFnOnce(&mut Session) -> Result<T> + Send,
    ) -> Result<T> {
        self.drive(work, None)
    }

    fn drive<T: Send>(
        &mut self,
        work: impl AsyncFnOnce(&mut Session) -> Result<T> + Send,
        meanwhile: Option<&mut Meanwhile<'_>>,
    ) -> Result<T> {
        let Self {
            runtime: Some(runtime),
            session,
            ..
        } = self
        else {
            return Err(Transient::of_database("the connection is closed").into());
        };
        let outcome = outside_tokio(|| {
            let mut work = pin!(work(session));
            if let Some(meanwhile) = meanwhile {
                // One turn of the runtime sends the requests. The other work runs outside it, as it
                // may need its own.
                if let Either::Left((outcome, _)) =
                    runtime.block_on(select(work.as_mut(), pin!(yield_now())))
                {
                    return outcome;
                }
                meanwhile();
            }
            runtime.block_on(work)
        });
        // The server's farewell can arrive before the library has seen the socket close.
        if outcome.as_ref().is_err_and(ends_session) {
            session.in_transaction = false;
        }
        if session.is_out_of_step {
            self.close();
        }
        outcome
    }

    fn scope_of(&mut self, op: &Op<'_, '_>) -> Option<Scope> {
        match op {
            Op::Script(sql)
            | Op::Execute(sql, _)
            | Op::Query(sql, ..)
            | Op::ExecuteEach { sql, .. } => {
                let hash = xxhash_rust::xxh3::xxh3_64(sql.as_bytes());
                if self.last_scope.0 != hash {
                    self.last_scope = (hash, Scope::of(sql));
                }
                Some(self.last_scope.1)
            }
            Op::Native(_) => Some(Scope::Session),
            _ => None,
        }
    }

    fn in_own_transaction(&mut self, op: Op<'_, '_>) -> Result<u64> {
        self.session.bracket = Some(self.session.state.begin_brief(true));
        let outcome = self.send(op);
        self.session.bracket = None;
        outcome
    }

    /// Runs what no transaction of ours can hold. If it leaves something on the session, our
    /// settings stay with that.
    fn with_session_settings(&mut self, op: Op<'_, '_>, scope: Scope) -> Result<u64> {
        self.has_settings = true;
        self.session
            .hold(Held::Setting(self.session.state.session_settings()));
        let outcome = self.send(op);
        let reset = if scope == Scope::Session {
            Ok(())
        } else {
            self.reset()
        };
        outcome.and_then(|answer| reset.map(|()| answer))
    }

    fn reset(&mut self) -> Result<()> {
        let in_transaction = self.session.in_transaction;
        if in_transaction && !self.has_run_statements && !self.session.has_run_triggers {
            return Ok(());
        }
        self.has_run_statements = false;
        self.session.has_run_triggers = false;
        self.session
            .hold(Held::Setting(self.session.state.reset(in_transaction)));
        // In a transaction it travels with the commit.
        if !in_transaction || self.session.state.is_dry_run {
            self.block_on(async |session| session.catch_up().await)?;
            self.has_settings &= in_transaction;
        }
        Ok(())
    }

    fn send(&mut self, op: Op<'_, '_>) -> Result<u64> {
        let session = &mut self.session;
        match op {
            Op::Begin { flush, step, .. } => {
                session.state.flush = flush;
                session.state.step = step;
                session.hold(Held::Begin);
                session.in_transaction = true;
                self.has_run_statements = self.has_settings;
            }
            Op::BeginDryRun => {
                session.state.is_dry_run = true;
                session.in_transaction = true;
                self.has_settings = true;
                self.block_on(async |session| {
                    session.script(&session.state.begin_dry_run()).await
                })?;
            }
            Op::CheckDeferred => {
                session.hold(Held::Setting(CHECK_DEFERRED.to_owned()));
                self.block_on(async |session| session.catch_up().await)?;
            }
            Op::ResetSession => return self.reset().map(|()| 1),
            Op::Control(sql) => session.hold(Held::Control(sql.to_owned())),
            Op::Native(work) => work(self)?,
            Op::Commit { guard, meanwhile } => {
                return self.drive(async |session| session.commit(guard).await, meanwhile);
            }
            Op::Rollback => self.block_on(async |session| session.rollback().await)?,
            Op::Script(sql) => self.block_on(async |session| session.script(sql).await)?,
            Op::Execute(sql, values) => {
                return self.block_on(async |session| session.execute(sql, values).await);
            }
            Op::ExecuteEach {
                sql,
                rows,
                columns,
                changed,
            } => self.block_on(async |session| {
                session.execute_each(sql, rows, columns, changed).await
            })?,
            Op::Query(sql, values, rows) => {
                self.block_on(async |session| session.query(sql, values, rows).await)?
            }
            Op::Insert {
                insert,
                rows,
                refused,
                reply,
            } => {
                let max_char = session.state.max_char;
                let escaped = (reply == Reply::Later && max_char < char::MAX)
                    .then(|| encode::escaped(rows, max_char));
                let rows = escaped.as_ref().unwrap_or(rows);
                // In a dry run a late failure could reach another of the job's transactions.
                let reply = if session.state.is_dry_run {
                    Reply::Now
                } else {
                    reply
                };
                self.block_on(async |session| {
                    insert::run(session, insert, rows, refused, reply).await
                })?
            }
        }
        Ok(0)
    }

    /// Unlike a plain drop of the runtime, this is allowed in async code.
    fn close(&mut self) {
        self.session.in_transaction = false;
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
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
        if self.has_settings {
            let rollback = if self.session.state.is_dry_run {
                "ROLLBACK;"
            } else {
                ""
            };
            let sql = format!("{rollback} {}", self.session.state.reset(false));
            // If this fails the connection is broken, and no pooler will pass it on.
            let _ = self.block_on(async |session| {
                Ok(tokio::time::timeout(RESET_TIMEOUT, session.client.batch_execute(&sql)).await)
            });
        }
        self.close();
    }
}

impl Driver for PostgresDriver {
    fn run(&mut self, op: Op<'_, '_>) -> Result<u64> {
        let Some(scope) = self.scope_of(&op) else {
            return self.send(op);
        };
        self.has_run_statements = true;
        self.has_new_change |= scope == Scope::Session;
        let outcome = match scope {
            _ if self.session.in_transaction || self.has_settings => self.send(op),
            Scope::Rows => self.in_own_transaction(op),
            _ => self.with_session_settings(op, scope),
        };
        if self.session.state.is_dry_run
            && outcome
                .as_ref()
                .is_err_and(|error| error.to_string().contains(DRY_RUN_MARK))
        {
            self.session.in_transaction = false;
            fail!(
                "a statement tried to commit, which a dry run cannot; leave it out when \
                 `context.is_dry_run()`"
            );
        }
        outcome
    }

    fn in_transaction(&self) -> bool {
        self.session.in_transaction && !self.session.client.is_closed()
    }

    fn take_session_change(&mut self) -> bool {
        std::mem::take(&mut self.has_new_change)
    }

    fn recycle(&mut self) -> bool {
        self.session.forget_statements();
        self.reset().is_ok()
    }
}
