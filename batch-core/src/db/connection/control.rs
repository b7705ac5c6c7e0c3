//! The side of a connection that begins and ends its transactions.

use std::ops::Deref;

use super::Db;
use crate::db::{Commit, Database, Guard, IdleWork};
use crate::error::Result;
use crate::stop::StopSignal;

/// A [`Db`] together with the control of its transactions. Steps, readers and writers are lent only
/// the `Db`, so that none can commit apart from the checkpoint.
#[derive(Debug)]
pub struct Connection(Db);

impl Deref for Connection {
    type Target = Db;

    fn deref(&self) -> &Db {
        &self.0
    }
}

impl Connection {
    /// Connects.
    pub fn open(database: &Database) -> Result<Self> {
        database.connect().map(Self)
    }

    /// As [`open`](Self::open), for a connection that is lent to nobody, and so needs no reset
    /// before its next use.
    pub fn private(database: &Database) -> Result<Self> {
        let mut db = database.connect()?;
        db.is_private = true;
        Ok(Self(db))
    }

    /// Names the step that its transactions are for, by its key.
    pub fn work_for(&self, step: i64) {
        self.0.step.set(Some(step));
    }

    /// Makes a wait for the write lock end when this signal is raised.
    pub fn stop_on(&self, stop: StopSignal) {
        self.0.stop.replace(stop);
    }

    /// Runs `work` in one flushed transaction.
    pub fn transaction<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.0.transaction(work)
    }

    /// Rolls back what is open, and has the next statement begin a transaction. With `flush`, its
    /// commit waits for the disk.
    pub fn begin(&self, flush: bool) {
        self.0.begin(flush);
    }

    /// Commits, unless the guard changes no row.
    pub fn commit(
        &self,
        guard: Option<Guard<'_>>,
        idle_work: Option<&mut IdleWork<'_>>,
    ) -> Result<Commit> {
        self.0.commit(guard, idle_work)
    }

    /// Ends the transaction, and takes back its work.
    pub fn rollback(&self) {
        self.0.rollback();
    }

    /// Keeps what was done so far, and makes this the point that `undo` returns to.
    pub fn mark(&self) -> Result<()> {
        self.0.mark()
    }

    /// Takes back everything since the last `mark`.
    pub fn undo(&self) -> Result<()> {
        self.0.undo()
    }

    /// Whether the transaction has run a statement.
    pub fn has_begun(&self) -> bool {
        self.0.has_begun()
    }

    /// Whether the database has ended the transaction itself.
    pub fn is_lost(&self) -> bool {
        self.0.is_lost()
    }

    /// Keeps the settings of the user's statements from ours, which follow in the same transaction.
    pub fn end_user_statements(&self) -> Result<()> {
        self.0.end_user_statements()
    }

    /// Whether a statement outside any transaction has changed the session, as a writer's `open`
    /// may.
    pub fn is_set_up(&self) -> bool {
        self.0.is_set_up()
    }

    /// Takes such changes back, so that they can be made again.
    pub fn forget_setup(&self) {
        self.0.forget_setup();
    }

    /// Makes transactions that give the same name run one after another.
    pub fn take_turn(&self, name: &str) -> Result<()> {
        match self.dialect().lock_name() {
            Some(sql) => self.execute(sql, name).map(drop),
            None => self.catch_up(),
        }
    }

    /// Ends the transactions that earlier owners of a step have left open, paused or cut off. They
    /// could not commit, but their locks would hold this one up.
    pub fn evict_others(&self, step: i64) -> Result<()> {
        self.dialect()
            .evict_step()
            .map_or(Ok(()), |sql| self.execute(sql, step.to_string()).map(drop))
    }
}
