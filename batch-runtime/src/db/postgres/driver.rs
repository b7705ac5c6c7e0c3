//! One connection, driven from synchronous code.

use std::pin::pin;

use futures_util::future::{Either, select};
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::task::yield_now;
use tokio_postgres::Client;

use super::session::{Held, Session};
use super::{Settings, classify, ends_session, insert};
use crate::db::{Driver, Meanwhile, Op};
use crate::error::{Error, Failure, Result, Transient};

pub(super) struct PostgresDriver {
    /// Present until the connection is closed.
    runtime: Option<Runtime>,
    session: Session,
}

impl PostgresDriver {
    pub fn connect(settings: &Settings) -> Result<Self> {
        let connect = || {
            let runtime = Builder::new_current_thread().enable_all().build()?;
            let client = runtime.block_on(async {
                let client = settings.connect().await?;
                client.batch_execute(&prologue(settings)).await.map_err(|error| classify(error).fatal())?;
                Ok::<_, Error>(client)
            })?;
            Ok(Self { runtime: Some(runtime), session: Session::new(client) })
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
            let held = session.take_held();
            session.after(held, work(&session.client)).await
        })
    }

    fn block_on<T: Send>(&mut self, work: impl AsyncFnOnce(&mut Session) -> Result<T> + Send) -> Result<T> {
        self.drive(work, None)
    }

    fn drive<T: Send>(
        &mut self,
        work: impl AsyncFnOnce(&mut Session) -> Result<T> + Send,
        meanwhile: Option<&mut Meanwhile<'_>>,
    ) -> Result<T> {
        let Self { runtime: Some(runtime), session } = self else {
            return Err(Transient::of_database("the connection is closed").into());
        };
        let outcome = outside_tokio(|| {
            let mut work = pin!(work(session));
            if let Some(meanwhile) = meanwhile {
                // One turn of the runtime sends the requests. The other work runs outside it, as it may need its own.
                if let Either::Left((outcome, _)) = runtime.block_on(select(work.as_mut(), pin!(yield_now()))) {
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

    /// Unlike a plain drop of the runtime, this is allowed in async code.
    fn close(&mut self) {
        self.session.in_transaction = false;
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

/// The server probes a silent client, so that a vanished host's locks are free within half a minute.
fn prologue(settings: &Settings) -> String {
    let literal = |value: &String| format!("E'{}'", value.replace('\\', r"\\").replace('\'', "''"));
    let lock_timeout = settings
        .lock_timeout
        .as_ref()
        .map_or("coalesce(nullif(current_setting('lock_timeout'), '0'), '10s')".to_owned(), literal);
    let statement_timeout =
        settings.statement_timeout.as_ref().map(|value| format!("SET statement_timeout = {};", literal(value)));
    format!(
        "SET tcp_keepalives_idle = 15; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3; SET tcp_user_timeout = 30000;
         SET default_transaction_isolation = 'read committed';
         {} SELECT set_config('lock_timeout', {lock_timeout}, false)",
        statement_timeout.unwrap_or_default()
    )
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
        self.close();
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
                session.hold(Held::Begin);
                session.in_transaction = true;
            }
            Op::Control(sql) => session.hold(Held::Control(sql.to_owned())),
            Op::Native(work) => work(self)?,
            Op::Commit { guard, meanwhile } => {
                return self.drive(async |session| session.commit(guard).await, meanwhile);
            }
            Op::Rollback => self.block_on(async |session| session.rollback().await)?,
            Op::Script(sql) => self.block_on(async |session| session.script(sql).await)?,
            Op::Execute(sql, values) => return self.block_on(async |session| session.execute(sql, values).await),
            Op::ExecuteEach { sql, rows, columns, changed } => {
                self.block_on(async |session| session.execute_each(sql, rows, columns, changed).await)?
            }
            Op::Query(sql, values, rows) => self.block_on(async |session| session.query(sql, values, rows).await)?,
            Op::Insert { insert, rows, refused, reply } => {
                self.block_on(async |session| insert::run(session, insert, rows, refused, reply).await)?
            }
        }
        Ok(0)
    }

    fn in_transaction(&self) -> bool {
        self.session.in_transaction && !self.session.client.is_closed()
    }

    fn is_alive(&mut self) -> bool {
        self.session.forget_statements();
        self.block_on(async |session| session.client.check_connection().await.map_err(classify)).is_ok()
    }
}
