//! One connection, driven from synchronous code.

use std::any::Any;
use std::pin::pin;
use std::time::Duration;

use batch_core::db::{Begin, Commit, Driver, Executor, Guard, IdleWork, Insert, Reply};
use batch_core::error::{Error, Failure, Result, Transient, fail};
use batch_core::record::{Rows, Value};
use futures_util::future::{Either, select};
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::task::yield_now;
use tokio_postgres::Client;
use tokio_postgres::error::SqlState;

use super::scope::Scope;
use super::session::{Held, Session};
use super::state::{ALLOW_COMMIT, CHECK_DEFERRED, DRY_RUN_MARK, REFUSE_COMMIT, State};
use super::{Settings, classify, encode, ends_session, insert};

/// How long closing waits for the server to reset the session.
const RESET_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) struct PostgresDriver {
    /// Present until the connection is closed.
    runtime: Option<Runtime>,
    session: Session,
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
        self.is_alive().then_some(self)
    }

    fn is_alive(&mut self) -> bool {
        self.block_on(async |session| session.client.check_connection().await.map_err(classify))
            .is_ok()
    }

    /// Takes a lock that lasts until this connection is closed.
    pub fn lock_session(&mut self, sql: &str, key: &str) -> Result<()> {
        self.session.state.needs_reset = true;
        self.session.hold(Held::Setting(State::keepalives()));
        let key = [Value::Text(key)];
        self.in_own_transaction(|driver| {
            driver.block_on(async |session| session.execute(sql, &key).await)
        })
        .map(drop)
    }

    pub fn lend_client<T: Send>(
        &mut self,
        work: impl AsyncFnOnce(&Client) -> Result<T, tokio_postgres::Error> + Send,
    ) -> Result<T> {
        let is_guarded = self.session.in_transaction && !self.session.state.is_dry_run;
        if is_guarded {
            self.session.hold(Held::Setting(REFUSE_COMMIT.to_owned()));
        }
        self.block_on(async |session| {
            let held = session.take_held();
            let outcome = session.after(held, work(&session.client)).await;
            if is_guarded
                && let Err(error) = session.client.batch_execute(ALLOW_COMMIT).await
                && error.code() == Some(&SqlState::INVALID_CURSOR_NAME)
            {
                session.rollback().await?;
                // `Db` reports that the transaction has ended, and the commit's error would
                // mislead.
                return outcome.map_err(|_| Error::msg("leave COMMIT and ROLLBACK to the step"));
            }
            outcome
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
        idle_work: Option<&mut IdleWork<'_>>,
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
            if let Some(idle_work) = idle_work {
                // One turn of the runtime sends the requests. The other work runs outside it, as it
                // may need its own.
                if let Either::Left((outcome, _)) =
                    runtime.block_on(select(work.as_mut(), pin!(yield_now())))
                {
                    return outcome;
                }
                idle_work();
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

    /// Runs the user's statement under our settings.
    fn statement<T: Send>(
        &mut self,
        sql: &str,
        work: impl AsyncFnOnce(&mut Session) -> Result<T> + Send,
    ) -> Result<T> {
        let hash = xxhash_rust::xxh3::xxh3_64(sql.as_bytes());
        if self.last_scope.0 != hash {
            self.last_scope = (hash, Scope::of(sql));
        }
        self.in_scope(self.last_scope.1, |driver| driver.block_on(work))
    }

    fn in_scope<T>(
        &mut self,
        scope: Scope,
        request: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        self.has_run_statements = true;
        self.has_new_change |= scope == Scope::Session;
        let outcome = match scope {
            _ if self.session.in_transaction || self.session.state.needs_reset => request(self),
            Scope::Rows => self.in_own_transaction(request),
            _ => self.with_session_settings(scope, request),
        };
        let tried_to_commit = |error: &Error| error.to_string().contains(DRY_RUN_MARK);
        if self.session.state.is_dry_run && outcome.as_ref().is_err_and(tried_to_commit) {
            self.session.in_transaction = false;
            fail!(
                "a statement tried to commit, which a dry run cannot; leave it out when \
                 `context.is_dry_run()`"
            );
        }
        outcome
    }

    fn in_own_transaction<T>(&mut self, request: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.session.bracket = self.session.state.begin_brief(true);
        let outcome = request(self);
        self.session.bracket = None;
        outcome
    }

    /// Runs what no transaction of ours can hold. If it leaves something on the session, our
    /// settings stay with that.
    fn with_session_settings<T>(
        &mut self,
        scope: Scope,
        request: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        self.session.state.needs_reset = true;
        self.session
            .hold(Held::Setting(self.session.state.session_settings()));
        let outcome = request(self);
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
            self.session.state.needs_reset &= in_transaction;
        }
        Ok(())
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
        if self.session.state.needs_reset {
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

impl Executor for PostgresDriver {
    fn script(&mut self, sql: &str) -> Result<()> {
        self.statement(sql, async |session| session.script(sql).await)
    }

    fn execute(&mut self, sql: &str, values: &[Value<'_>]) -> Result<u64> {
        self.statement(sql, async |session| session.execute(sql, values).await)
    }

    fn execute_each(
        &mut self,
        sql: &str,
        rows: &Rows,
        columns: &[usize],
        changed: &mut Vec<u64>,
    ) -> Result<()> {
        self.statement(sql, async |session| {
            session.execute_each(sql, rows, columns, changed).await
        })
    }

    fn query(&mut self, sql: &str, values: &[Value<'_>], rows: &mut Rows) -> Result<()> {
        self.statement(sql, async |session| session.query(sql, values, rows).await)
    }

    fn insert(
        &mut self,
        insert: &mut Insert,
        rows: &Rows,
        reply: Reply,
    ) -> Result<Vec<(usize, Error)>> {
        let State {
            max_char,
            is_dry_run,
            ..
        } = self.session.state;
        let escaped = (reply == Reply::Later && max_char < char::MAX)
            .then(|| encode::escaped(rows, max_char));
        let rows = escaped.as_ref().unwrap_or(rows);
        // In a dry run a late failure could reach another of the job's transactions.
        let reply = if is_dry_run { Reply::Now } else { reply };
        let mut refused = Vec::new();
        self.block_on(async |session| {
            insert::run(session, insert, rows, &mut refused, reply).await
        })?;
        Ok(refused)
    }

    fn lend(&mut self, work: &mut dyn FnMut(&mut dyn Any) -> Result<()>) -> Result<()> {
        self.in_scope(Scope::Session, |driver| work(driver))
    }
}

impl Driver for PostgresDriver {
    fn begin(&mut self, Begin { flush, step, .. }: Begin<'_>) -> Result<()> {
        self.session.state.flush = flush;
        self.session.state.step = step;
        self.session.hold(Held::Begin);
        self.session.in_transaction = true;
        self.has_run_statements = self.session.state.needs_reset;
        Ok(())
    }

    fn begin_dry_run(&mut self) -> Result<()> {
        self.session.state.is_dry_run = true;
        self.session.in_transaction = true;
        self.session.state.needs_reset = true;
        self.block_on(async |session| session.script(&session.state.begin_dry_run()).await)
    }

    fn commit(
        &mut self,
        guard: Option<Guard<'_>>,
        idle_work: Option<&mut IdleWork<'_>>,
    ) -> Result<Commit> {
        self.drive(async |session| session.commit(guard).await, idle_work)
    }

    fn rollback(&mut self) -> Result<()> {
        self.block_on(async |session| session.rollback().await)
    }

    fn savepoint(&mut self, sql: &str) -> Result<()> {
        self.session.hold(Held::Control(sql.to_owned()));
        Ok(())
    }

    fn check_deferred(&mut self) -> Result<()> {
        self.session.hold(Held::Setting(CHECK_DEFERRED.to_owned()));
        self.block_on(async |session| session.catch_up().await)
    }

    fn reset_session(&mut self) -> Result<bool> {
        self.reset().map(|()| true)
    }

    fn in_transaction(&self) -> bool {
        self.session.in_transaction && !self.session.client.is_closed()
    }

    fn take_session_change(&mut self) -> bool {
        std::mem::take(&mut self.has_new_change)
    }

    fn recycle(&mut self, is_clean: bool) -> bool {
        if is_clean && !self.session.state.needs_reset {
            return self.is_alive();
        }
        self.session.forget_statements();
        self.reset().is_ok()
    }
}
