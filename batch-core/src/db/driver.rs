//! One connection to a database.

use std::any::Any;

use super::Insert;
use crate::error::{Error, Result};
use crate::record::{Rows, Value};
use crate::stop::StopSignal;

/// Runs statements, which have the dialect's own numbered placeholders.
///
/// An error must say whose fault it is. One row's is a `ConstraintViolation`; a deadlock is
/// `Transient`; a lost connection is
/// [`Transient::of_database`](crate::error::Transient::of_database); and any other is
/// [fatal](Error::fatal).
pub trait Executor {
    /// Runs statements that are separated by semicolons.
    fn script(&mut self, sql: &str) -> Result<()>;

    /// Runs one statement, and gives the number of rows that it changed.
    fn execute(&mut self, sql: &str, values: &[Value<'_>]) -> Result<u64>;

    /// Runs a statement for each row, with the values of `columns`. It adds the number of rows that
    /// each changed to `changed`, up to the first error.
    fn execute_each(
        &mut self,
        sql: &str,
        rows: &Rows,
        columns: &[usize],
        changed: &mut Vec<u64>,
    ) -> Result<()> {
        for row in 0..rows.len() {
            let values: Vec<_> = columns
                .iter()
                .map(|&column| rows.get(row, column))
                .collect();
            changed.push(self.execute(sql, &values)?);
        }
        Ok(())
    }

    /// Replaces `rows` with the result of a query.
    fn query(&mut self, sql: &str, values: &[Value<'_>], rows: &mut Rows) -> Result<()>;

    /// Inserts rows. Those that it can name as refused it leaves out and gives back, each with its
    /// place; it goes on with the rest.
    fn insert(
        &mut self,
        insert: &mut Insert,
        rows: &Rows,
        reply: Reply,
    ) -> Result<Vec<(usize, Error)>>;

    /// Lends out the connection of the library below.
    fn lend(&mut self, work: &mut dyn FnMut(&mut dyn Any) -> Result<()>) -> Result<()>;
}

/// One connection. Outside a transaction, each statement commits by itself.
pub trait Driver: Executor + Send {
    /// Opens a transaction that will write.
    fn begin(&mut self, begin: Begin<'_>) -> Result<()>;

    /// Opens a transaction that the database itself will refuse to commit.
    fn begin_dry_run(&mut self) -> Result<()>;

    /// Runs the guard and commits, or rolls back if the guard changes no row. A driver that would
    /// only be waiting for a server may call `idle_work` once.
    fn commit(
        &mut self,
        guard: Option<Guard<'_>>,
        idle_work: Option<&mut IdleWork<'_>>,
    ) -> Result<Commit>;

    /// Ends the transaction, if there is one, and takes back its work.
    fn rollback(&mut self) -> Result<()>;

    /// Makes, releases or rolls back to a savepoint. A driver may hold the statement back until its
    /// next request.
    fn savepoint(&mut self, sql: &str) -> Result<()>;

    /// In a dry run: makes the checks that a commit would make.
    fn check_deferred(&mut self) -> Result<()>;

    /// Takes back the settings, temporary tables and the like that statements have left on the
    /// connection. False if only closing it can take back all.
    fn reset_session(&mut self) -> Result<bool>;

    /// Whether a request since the last call has left something for
    /// [`reset_session`](Self::reset_session) to take back.
    fn take_session_change(&mut self) -> bool;

    /// False once the database has ended the transaction itself, or the connection is gone.
    fn in_transaction(&self) -> bool;

    /// Readies an idle connection for its next user. False if it no longer works. One that
    /// `is_clean` has run only the repository's statements, which leave nothing on a session.
    fn recycle(&mut self, _is_clean: bool) -> bool {
        true
    }
}

/// How a transaction begins.
#[derive(Debug, Clone, Copy)]
pub struct Begin<'a> {
    /// Whether its commit must wait for the disk.
    pub flush: bool,
    /// Ends a wait for a lock.
    pub stop: &'a StopSignal,
    /// The key of the step that it is for, by which
    /// [`Dialect::evict_step`](super::Dialect::evict_step) finds it.
    pub step: Option<i64>,
}

/// The last statement of a transaction, which changes no row once another run owns the step.
#[derive(Debug, Clone, Copy)]
pub struct Guard<'a> {
    /// An `UPDATE`.
    pub sql: &'a str,
    /// The values of its placeholders.
    pub values: &'a [Value<'a>],
}

/// What became of a commit that met no error.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Commit {
    /// The transaction has committed.
    Done,
    /// The guard changed no row, and the transaction was rolled back.
    Fenced,
}

/// Other work for a thread that waits.
pub type IdleWork<'a> = dyn FnMut() + Send + 'a;

/// How late the failure of an insert may be reported. A driver may always report it at once.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reply {
    /// By the insert itself.
    Now,
    /// By a later request of the transaction, as that request's own failure. It is for the
    /// repository's rows, in which a character that the database lacks is escaped.
    Later,
    /// By the commit, of which it may become a part.
    WithCommit,
}
