//! The database of a dry run: one real transaction that is never committed, in which each of the
//! job's transactions is a savepoint.

use std::sync::{Arc, Condvar, Mutex, PoisonError};

use super::local_locks::LocalLocks;
use super::{
    Backend, Begin, Catalog, Commit, Database, Dialect, Driver, Guard, IdleWork, Intercept, Lease,
};
use crate::error::{Error, Result, fail};

pub(super) struct DryRunBackend {
    stage: Arc<Stage>,
    locks: LocalLocks,
    real: Database,
}

/// The one real connection, which a transaction keeps to itself until it ends.
struct Stage {
    driver: Mutex<Option<Box<dyn Driver>>>,
    returned: Condvar,
}

impl DryRunBackend {
    pub fn of(real: Database) -> Result<Self> {
        let mut driver = real.backend().connect()?;
        driver.begin_dry_run()?;
        let stage = Arc::new(Stage {
            driver: Mutex::new(Some(driver)),
            returned: Condvar::new(),
        });
        Ok(Self {
            stage,
            locks: LocalLocks::default(),
            real,
        })
    }
}

impl Backend for DryRunBackend {
    fn dialect(&self) -> &'static dyn Dialect {
        self.real.dialect()
    }

    fn catalog(&self) -> &'static dyn Catalog {
        self.real.backend().catalog()
    }

    fn route(&self) -> &str {
        self.real.backend().route()
    }

    fn name(&self) -> &str {
        self.real.backend().name()
    }

    fn identity(&self) -> &str {
        self.real.backend().identity()
    }

    fn connect(&self) -> Result<Box<dyn Driver>> {
        Ok(Box::new(DryRunConnection {
            stage: Arc::clone(&self.stage),
            driver: None,
            changed_session: false,
        }))
    }

    fn hold(&self, key: &str) -> Result<Box<dyn Lease>> {
        Ok(self.locks.hold(key))
    }

    fn is_held(&self, key: &str) -> Result<bool> {
        Ok(self.locks.is_held(key))
    }

    fn flag(&self, key: &str) -> Option<bool> {
        Some(self.locks.flag(key))
    }
}

struct DryRunConnection {
    stage: Arc<Stage>,
    /// Held during a transaction.
    driver: Option<Box<dyn Driver>>,
    changed_session: bool,
}

impl DryRunConnection {
    fn enter(&mut self) -> Result<()> {
        let free = self
            .stage
            .driver
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let free = self
            .stage
            .returned
            .wait_while(free, |driver| driver.is_none());
        self.driver = free.unwrap_or_else(PoisonError::into_inner).take();
        self.pass(|driver| driver.savepoint("SAVEPOINT batch_dry_run"))
            .inspect_err(|_| self.give_back())
    }

    fn leave(&mut self, keep: bool) -> Result<()> {
        let undone = if keep {
            Ok(())
        } else {
            self.pass(|driver| driver.savepoint("ROLLBACK TO SAVEPOINT batch_dry_run"))
        };
        let released = undone
            .and_then(|()| self.pass(|driver| driver.savepoint("RELEASE SAVEPOINT batch_dry_run")));
        self.give_back();
        released
    }

    fn give_back(&mut self) {
        if let Some(driver) = self.driver.take() {
            *self
                .stage
                .driver
                .lock()
                .unwrap_or_else(PoisonError::into_inner) = Some(driver);
            self.stage.returned.notify_one();
        }
    }

    fn pass<T>(&mut self, request: impl FnOnce(&mut dyn Driver) -> Result<T>) -> Result<T> {
        let outcome = self
            .driver
            .as_mut()
            .filter(|driver| driver.in_transaction())
            .map(|driver| {
                let outcome = request(&mut **driver);
                self.changed_session |= driver.take_session_change();
                outcome
            });
        if !self.in_transaction() {
            // No rollback will follow, and others may be waiting for the connection.
            self.give_back();
        }
        outcome.unwrap_or_else(|| fail!("the database has ended the dry run's transaction"))
    }
}

impl Intercept for DryRunConnection {
    /// Outside a transaction, a request is one of its own.
    fn intercept<T>(&mut self, request: impl FnOnce(&mut dyn Driver) -> Result<T>) -> Result<T> {
        if self.driver.is_some() {
            return self.pass(request);
        }
        self.enter()?;
        let outcome = self.pass(request);
        let left = self.leave(outcome.is_ok());
        outcome.and_then(|answer| left.map(|()| answer))
    }
}

impl Driver for DryRunConnection {
    fn begin(&mut self, _: Begin<'_>) -> Result<()> {
        self.enter()
    }

    fn begin_dry_run(&mut self) -> Result<()> {
        fail!("this database is already that of a dry run")
    }

    fn commit(&mut self, guard: Option<Guard<'_>>, _: Option<&mut IdleWork<'_>>) -> Result<Commit> {
        if let Some(Guard { sql, values }) = guard {
            self.pass(|driver| driver.check_deferred())
                .map_err(Error::fatal)?;
            if self.pass(|driver| driver.execute(sql, values))? == 0 {
                return self.leave(false).map(|()| Commit::Fenced);
            }
        }
        self.leave(true).map(|()| Commit::Done)
    }

    fn rollback(&mut self) -> Result<()> {
        self.leave(false)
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
        self.driver
            .as_ref()
            .is_some_and(|driver| driver.in_transaction())
    }

    fn take_session_change(&mut self) -> bool {
        std::mem::take(&mut self.changed_session)
    }
}

impl Drop for DryRunConnection {
    fn drop(&mut self) {
        if self.driver.is_some() {
            // A failure here means that the real transaction is gone, which undoes as much.
            let _ = self.leave(false);
        }
    }
}
