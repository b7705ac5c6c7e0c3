//! Lazy transactions: nothing is sent, and no lock taken, until a statement needs it.

use super::Db;
use crate::db::{Meanwhile, Op};
use crate::error::{Error, Result, fail};
use crate::record::Value;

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
    /// Runs `work` in one flushed transaction.
    pub(crate) fn transaction<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.begin(true);
        let outcome = work().and_then(|value| self.commit(None, None).map(|_| value));
        self.rollback();
        outcome
    }

    pub(crate) fn begin(&self, flush: bool) {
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

    /// Whether the transaction has run a statement.
    pub(crate) fn has_begun(&self) -> bool {
        matches!(self.transaction.get().stage, Stage::Begun | Stage::Lost)
    }

    pub(crate) fn is_lost(&self) -> bool {
        self.transaction.get().stage == Stage::Lost
    }

    /// Commits, unless the guard statement changes no row. Returns whether it did.
    pub(crate) fn commit(
        &self,
        guard: Option<(&str, &[Value<'_>])>,
        meanwhile: Option<&mut Meanwhile<'_>>,
    ) -> Result<bool> {
        self.update(|transaction| transaction.mark = Mark::None);
        if guard.is_some() || self.has_begun() {
            self.catch_up()?;
            if guard.is_some() {
                self.end_user_statements()
                    .inspect_err(|_| self.rollback())?;
            }
            if self
                .send(Op::Commit { guard, meanwhile })
                .inspect_err(|_| self.rollback())?
                == 0
            {
                self.end_transaction();
                return Ok(false);
            }
        }
        self.end_transaction();
        Ok(true)
    }

    pub(crate) fn rollback(&self) {
        if self
            .driver
            .borrow()
            .as_ref()
            .is_some_and(|driver| driver.in_transaction())
            && self.send(Op::Rollback).is_err()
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

    /// Keeps what was done so far, and makes this the point that `undo` returns to.
    pub(crate) fn mark(&self) -> Result<()> {
        if self.transaction.get().mark == Mark::Savepoint {
            self.send_within(Op::Control("RELEASE SAVEPOINT batch_attempt"))?;
        }
        let mark = if self.has_begun() {
            Mark::Wanted
        } else {
            Mark::Start
        };
        self.update(|transaction| transaction.mark = mark);
        Ok(())
    }

    /// Takes back everything since the last `mark`.
    pub(crate) fn undo(&self) -> Result<()> {
        match self.transaction.get() {
            Transaction {
                stage: Stage::Begun,
                mark: Mark::Start,
                ..
            } => {
                self.send(Op::Rollback)
                    .inspect_err(|_| self.update(|transaction| transaction.stage = Stage::Lost))?;
                self.update(|transaction| transaction.stage = Stage::Wanted);
            }
            Transaction {
                stage: Stage::Begun,
                mark: Mark::Savepoint,
                ..
            } => {
                let undone = self.send(Op::Control("ROLLBACK TO SAVEPOINT batch_attempt"));
                undone
                    .inspect_err(|_| self.update(|transaction| transaction.stage = Stage::Lost))?;
            }
            _ => {}
        }
        Ok(())
    }

    /// Makes transactions that give the same name run one after another.
    pub(crate) fn take_turn(&self, name: &str) -> Result<()> {
        match self.dialect().lock_name() {
            Some(sql) => self.execute(sql, name).map(drop),
            None => self.catch_up(),
        }
    }

    /// Ends the transactions that earlier owners of a step have left open, paused or cut off. They
    /// could not commit, but their locks would hold this one up.
    pub(crate) fn evict_others(&self, step: i64) -> Result<()> {
        self.dialect()
            .evict_step()
            .map_or(Ok(()), |sql| self.execute(sql, step.to_string()).map(drop))
    }

    /// Runs a request inside the transaction, if there is one.
    pub(crate) fn run(&self, op: Op<'_, '_>) -> Result<u64> {
        self.catch_up()?;
        self.send_within(op)
    }

    /// Tries a request that changes nothing, and gives its error. Only an outage is a failure.
    pub(in crate::db) fn probe(&self, op: Op<'_, '_>) -> Result<Option<Error>> {
        let in_transaction = self.is_in_transaction();
        let control = |sql| {
            if in_transaction {
                self.run(Op::Control(sql))
            } else {
                Ok(0)
            }
        };
        control("SAVEPOINT batch_probe")?;
        let error = match self.run(op) {
            Err(outage) if outage.is_outage() => return Err(outage),
            outcome => outcome.err(),
        };
        control("ROLLBACK TO SAVEPOINT batch_probe")?;
        control("RELEASE SAVEPOINT batch_probe")?;
        Ok(error)
    }

    /// Sends the `BEGIN` and the savepoint that were put off.
    fn catch_up(&self) -> Result<()> {
        let Transaction { stage, flush, mark } = self.transaction.get();
        match stage {
            Stage::Lost => {
                fail!("the database has ended the transaction, so nothing more can run in it")
            }
            Stage::Wanted => {
                self.outage.take().map_or(Ok(()), Err)?;
                self.send(Op::Begin {
                    flush,
                    stop: &self.stop.borrow(),
                    step: self.step.get(),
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
            self.send_within(Op::Control("SAVEPOINT batch_attempt"))?;
            self.update(|transaction| transaction.mark = Mark::Savepoint);
        }
        Ok(())
    }

    fn send_within(&self, op: Op<'_, '_>) -> Result<u64> {
        let outcome = self.send(op);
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

    pub(super) fn send(&self, op: Op<'_, '_>) -> Result<u64> {
        let mut driver = match self.driver.take() {
            Some(driver) => driver,
            None if self.has_begun() => fail!("this `Db` is in use, or its connection is gone"),
            None => self.database.driver()?,
        };
        let outcome = driver.run(op);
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
