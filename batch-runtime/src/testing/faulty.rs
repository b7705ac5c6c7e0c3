//! A database that fails at a chosen operation.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use batch_core::db::{
    Backend, Begin, Catalog, Commit, Database, Dialect, Driver, Guard, IdleWork, Intercept, Lease,
};
use batch_core::error::{Result, Transient};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Fault {
    /// The operation fails, and the database is back for the next.
    Refused,
    /// The operation is carried out, and its reply is lost.
    ReplyLost,
    /// This operation and all later ones fail, as if the process had been killed.
    Death,
}

pub(super) struct Plan {
    pub fault: Fault,
    /// Counted from 0.
    pub at: u64,
    pub only_commits: bool,
    pub seen: AtomicU64,
}

impl Plan {
    pub fn has_struck(&self) -> bool {
        self.seen.load(SeqCst) > self.at
    }
}

pub(super) struct Faulty(pub Database, pub Arc<Plan>);

impl Backend for Faulty {
    fn dialect(&self) -> &'static dyn Dialect {
        self.0.dialect()
    }

    fn catalog(&self) -> &'static dyn Catalog {
        self.0.backend().catalog()
    }

    fn route(&self) -> &str {
        self.0.backend().route()
    }

    fn name(&self) -> &str {
        self.0.backend().name()
    }

    fn identity(&self) -> &str {
        self.0.backend().identity()
    }

    fn connect(&self) -> Result<Box<dyn Driver>> {
        Ok(Box::new(FaultyDriver(
            self.0.backend().connect()?,
            Arc::clone(&self.1),
        )))
    }

    fn hold(&self, key: &str) -> Result<Box<dyn Lease>> {
        self.0.backend().hold(key)
    }

    fn is_held(&self, key: &str) -> Result<bool> {
        self.0.backend().is_held(key)
    }

    fn flag(&self, key: &str) -> Option<bool> {
        // Polling for a stop would be an operation that comes at no fixed point.
        self.0.backend().flag(key).or(Some(false))
    }
}

struct FaultyDriver(Box<dyn Driver>, Arc<Plan>);

impl FaultyDriver {
    fn run_counted<T>(
        &mut self,
        counts: bool,
        request: impl FnOnce(&mut dyn Driver) -> Result<T>,
    ) -> Result<T> {
        let plan = &self.1;
        let strikes = counts && plan.seen.fetch_add(1, SeqCst) == plan.at;
        if strikes && plan.fault == Fault::ReplyLost {
            request(&mut *self.0)?;
        } else if !(strikes || plan.fault == Fault::Death && plan.has_struck()) {
            return request(&mut *self.0);
        }
        Err(Transient::of_database("a failure injected by the sweep").into())
    }
}

impl Intercept for FaultyDriver {
    fn intercept<T>(&mut self, request: impl FnOnce(&mut dyn Driver) -> Result<T>) -> Result<T> {
        self.run_counted(!self.1.only_commits, request)
    }
}

impl Driver for FaultyDriver {
    fn begin(&mut self, begin: Begin<'_>) -> Result<()> {
        self.intercept(|driver| driver.begin(begin))
    }

    fn begin_dry_run(&mut self) -> Result<()> {
        self.intercept(|driver| driver.begin_dry_run())
    }

    fn commit(
        &mut self,
        guard: Option<Guard<'_>>,
        idle_work: Option<&mut IdleWork<'_>>,
    ) -> Result<Commit> {
        self.run_counted(true, |driver| driver.commit(guard, idle_work))
    }

    fn rollback(&mut self) -> Result<()> {
        self.intercept(|driver| driver.rollback())
    }

    fn savepoint(&mut self, sql: &str) -> Result<()> {
        self.intercept(|driver| driver.savepoint(sql))
    }

    fn check_deferred(&mut self) -> Result<()> {
        self.intercept(|driver| driver.check_deferred())
    }

    fn reset_session(&mut self) -> Result<bool> {
        self.intercept(|driver| driver.reset_session())
    }

    fn in_transaction(&self) -> bool {
        self.0.in_transaction()
    }

    fn take_session_change(&mut self) -> bool {
        self.0.take_session_change()
    }
}
