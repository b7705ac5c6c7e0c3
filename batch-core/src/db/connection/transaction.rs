//! Lazy transactions: nothing is sent, and no lock taken, until a statement needs it.

use super::Db;
use crate::db::{Begin, Commit, Driver, Executor, Guard, IdleWork};
use crate::error::{Error, Result, fail};

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Transaction {
    stage: Stage,
    flush: bool,
    mark: Mark,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
enum Stage {
    #[default]
    None,
    Wanted,
    Begun,
    /// The database has ended it. Nothing more may run, or it would commit by itself.
    Lost,
}

/// The point that [`Db::undo`] returns to.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
enum Mark {
    #[default]
    None,
    /// Before the first statement, so that a plain rollback serves and a clean chunk needs no
    /// savepoint.
    Start,
    Wanted,
    Savepoint,
}

impl Db {
    pub(super) fn transaction<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.begin(true);
        let outcome = work().and_then(|value| self.commit(None, None).map(|_| value));
        self.rollback();
        outcome
    }

    pub(super) fn begin(&self, flush: bool) {
        self.rollback();
        self.transaction.set(Transaction {
            stage: Stage::Wanted,
            flush,
            mark: Mark::None,
        });
    }

    /// Hands an outage on to the next transaction, whose caller knows how to recover.
    pub(in crate::db) fn fail_next_transaction(&self, outage: Error) {
        self.outage.set(Some(outage));
    }

    pub(super) fn is_in_transaction(&self) -> bool {
        self.transaction.get().stage != Stage::None
    }

    pub(super) fn has_begun(&self) -> bool {
        matches!(self.transaction.get().stage, Stage::Begun | Stage::Lost)
    }

    pub(super) fn is_lost(&self) -> bool {
        self.transaction.get().stage == Stage::Lost
    }

    pub(super) fn commit(
        &self,
        guard: Option<Guard<'_>>,
        idle_work: Option<&mut IdleWork<'_>>,
    ) -> Result<Commit> {
        self.update(|transaction| transaction.mark = Mark::None);
        let mut outcome = Commit::Done;
        if guard.is_some() || self.has_begun() {
            self.catch_up()?;
            if guard.is_some() {
                self.end_user_statements()
                    .inspect_err(|_| self.rollback())?;
            }
            outcome = self
                .send(|driver| driver.commit(guard, idle_work))
                .inspect_err(|_| self.rollback())?;
        }
        self.end_transaction();
        Ok(outcome)
    }

    pub(super) fn rollback(&self) {
        if self
            .driver
            .borrow()
            .as_ref()
            .is_some_and(|driver| driver.in_transaction())
            && self.send(|driver| driver.rollback()).is_err()
        {
            // Closing the connection rolls back too.
            self.driver.take();
        }
        self.end_transaction();
    }

    fn end_transaction(&self) {
        self.transaction.take();
        self.drop_session_changes();
    }

    pub(super) fn mark(&self) -> Result<()> {
        if self.transaction.get().mark == Mark::Savepoint {
            self.send_within(|driver| driver.savepoint("RELEASE SAVEPOINT batch_attempt"))?;
        }
        let mark = if self.has_begun() {
            Mark::Wanted
        } else {
            Mark::Start
        };
        self.update(|transaction| transaction.mark = mark);
        Ok(())
    }

    pub(super) fn undo(&self) -> Result<()> {
        match self.transaction.get() {
            Transaction {
                stage: Stage::Begun,
                mark: Mark::Start,
                ..
            } => {
                self.send(|driver| driver.rollback())
                    .inspect_err(|_| self.update(|transaction| transaction.stage = Stage::Lost))?;
                self.update(|transaction| transaction.stage = Stage::Wanted);
            }
            Transaction {
                stage: Stage::Begun,
                mark: Mark::Savepoint,
                ..
            } => {
                let undone =
                    self.send(|driver| driver.savepoint("ROLLBACK TO SAVEPOINT batch_attempt"));
                undone
                    .inspect_err(|_| self.update(|transaction| transaction.stage = Stage::Lost))?;
            }
            _ => {}
        }
        Ok(())
    }

    /// Gives the connection a request as it is, inside the transaction if there is one. Any release
    /// may change this.
    pub fn with_executor<T>(
        &self,
        request: impl FnOnce(&mut dyn Executor) -> Result<T>,
    ) -> Result<T> {
        self.run(|driver| request(driver))
    }

    pub(super) fn run<T>(&self, request: impl FnOnce(&mut dyn Driver) -> Result<T>) -> Result<T> {
        self.catch_up()?;
        self.send_within(request)
    }

    /// Tries a request, takes back what it did in a transaction, and gives its error. Only an
    /// outage is a failure. Any release may change this.
    pub fn probe<T>(
        &self,
        request: impl FnOnce(&mut dyn Executor) -> Result<T>,
    ) -> Result<Option<Error>> {
        let in_transaction = self.is_in_transaction();
        let control = |sql| {
            if in_transaction {
                self.run(|driver| driver.savepoint(sql))
            } else {
                Ok(())
            }
        };
        control("SAVEPOINT batch_probe")?;
        let error = match self.with_executor(request) {
            Err(outage) if outage.is_outage() => return Err(outage),
            outcome => outcome.err(),
        };
        control("ROLLBACK TO SAVEPOINT batch_probe")?;
        control("RELEASE SAVEPOINT batch_probe")?;
        Ok(error)
    }

    /// Sends the `BEGIN` and the savepoint that were put off.
    pub(super) fn catch_up(&self) -> Result<()> {
        let Transaction { stage, flush, mark } = self.transaction.get();
        match stage {
            Stage::Lost => {
                fail!("the database has ended the transaction, so nothing more can run in it")
            }
            Stage::Wanted => {
                self.outage.take().map_or(Ok(()), Err)?;
                let stop = self.stop.borrow();
                self.send(|driver| {
                    driver.begin(Begin {
                        flush,
                        stop: &stop,
                        step: self.step.get(),
                    })
                })
                .inspect_err(|_| {
                    drop(
                        self.driver
                            .borrow_mut()
                            .take_if(|driver| driver.in_transaction()),
                    )
                })?;
                self.update(|transaction| transaction.stage = Stage::Begun);
            }
            Stage::None | Stage::Begun => {}
        }
        if mark == Mark::Wanted {
            self.send_within(|driver| driver.savepoint("SAVEPOINT batch_attempt"))?;
            self.update(|transaction| transaction.mark = Mark::Savepoint);
        }
        Ok(())
    }

    fn send_within<T>(&self, request: impl FnOnce(&mut dyn Driver) -> Result<T>) -> Result<T> {
        let outcome = self.send(request);
        let still_open = || {
            self.driver
                .borrow()
                .as_ref()
                .is_some_and(|driver| driver.in_transaction())
        };
        if self.transaction.get().stage != Stage::Begun || still_open() {
            return outcome;
        }
        self.update(|transaction| transaction.stage = Stage::Lost);
        Err(match outcome {
            Err(outage) if outage.is_outage() => outage,
            Err(error) => error
                .context("the database rolled back the whole transaction")
                .fatal(),
            Ok(_) => Error::msg(
                "a statement ended the step's transaction; leave COMMIT and ROLLBACK to the step",
            )
            .fatal(),
        })
    }

    pub(super) fn send<T>(&self, request: impl FnOnce(&mut dyn Driver) -> Result<T>) -> Result<T> {
        let mut driver = match self.driver.take() {
            Some(driver) => driver,
            None if self.has_begun() => fail!("this `Db` is in use, or its connection is gone"),
            None => self.database.driver()?,
        };
        let outcome = request(&mut *driver);
        if driver.take_session_change() {
            self.note_session_change(self.is_in_transaction());
        }
        // After an outage the next transaction gets a new connection.
        if driver.in_transaction() || !outcome.as_ref().is_err_and(Error::is_outage) {
            self.driver.replace(Some(driver));
        }
        outcome
    }

    fn update(&self, change: impl FnOnce(&mut Transaction)) {
        let mut transaction = self.transaction.get();
        change(&mut transaction);
        self.transaction.set(transaction);
    }
}
