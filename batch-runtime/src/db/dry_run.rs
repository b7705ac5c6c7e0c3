//! The database of a dry run: one real transaction that is never committed, in which each of the
//! job's transactions is a savepoint.

use std::sync::{Arc, Condvar, Mutex, PoisonError};

use super::local_locks::LocalLocks;
use super::{Backend, Catalog, Database, Dialect, Driver, Lease, Op};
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
        driver.run(Op::BeginDryRun)?;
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
    fn dialect(&self) -> Dialect {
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
    fn enter(&mut self) -> Result<u64> {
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
        self.pass(Op::Control("SAVEPOINT batch_rehearsal"))
            .inspect_err(|_| self.give_back())
    }

    fn leave(&mut self, keep: bool) -> Result<u64> {
        let undone = if keep {
            Ok(0)
        } else {
            self.pass(Op::Control("ROLLBACK TO SAVEPOINT batch_rehearsal"))
        };
        let released =
            undone.and_then(|_| self.pass(Op::Control("RELEASE SAVEPOINT batch_rehearsal")));
        self.give_back();
        released.map(|_| keep.into())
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

    fn pass(&mut self, op: Op<'_, '_>) -> Result<u64> {
        let outcome = self
            .driver
            .as_mut()
            .filter(|driver| driver.in_transaction())
            .map(|driver| {
                let outcome = driver.run(op);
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

impl Driver for DryRunConnection {
    fn run(&mut self, op: Op<'_, '_>) -> Result<u64> {
        match op {
            Op::Begin { .. } => self.enter(),
            Op::Rollback => self.leave(false),
            Op::Commit { guard, .. } => {
                if guard.is_some() {
                    self.pass(Op::CheckDeferred).map_err(Error::fatal)?;
                }
                let changed =
                    guard.map_or(Ok(1), |(sql, values)| self.pass(Op::Execute(sql, values)))?;
                self.leave(changed > 0)
            }
            op if self.driver.is_some() => self.pass(op),
            op => {
                self.enter()?;
                let outcome = self.pass(op);
                let left = self.leave(outcome.is_ok());
                outcome.and_then(|answer| left.map(|_| answer))
            }
        }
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
