//! What a database must provide.

use std::any::Any;

use super::{Catalog, Dialect, Insert};
use crate::error::{Error, Result};
use crate::fault::StopSignal;
use crate::record::{Rows, Value};

/// One request to a connection. Statements have the dialect's own numbered placeholders.
pub(crate) enum Op<'a, 'b> {
    /// Opens a write transaction, whose commit waits for the disk if `flush` is set. `step`
    /// is the key of the step that it is for, by which a successor finds it.
    Begin {
        flush: bool,
        stop: &'a StopSignal,
        #[cfg_attr(not(feature = "postgres"), allow(dead_code))]
        step: Option<i64>,
    },
    /// Opens a transaction that the database itself will refuse to commit.
    BeginDryRun,
    /// Commits and answers 1. With a guard that changes no row, it rolls back and answers 0.
    Commit {
        guard: Option<(&'a str, &'a [Value<'a>])>,
        /// Other work for this thread, which is called if it would only be waiting for a server.
        #[cfg_attr(not(feature = "postgres"), allow(dead_code))]
        meanwhile: Option<&'a mut Meanwhile<'b>>,
    },
    Rollback,
    /// In a dry run: makes the checks that a commit would make.
    CheckDeferred,
    /// Takes back the settings, temporary tables and the like that statements have left on the
    /// connection. Answers 0 if only closing it can take back all.
    ResetSession,
    /// A savepoint statement, which a driver may hold back until its next request.
    Control(&'a str),
    Script(&'a str),
    /// Answers the number of rows changed.
    Execute(&'a str, &'a [Value<'a>]),
    /// Runs a statement for each row, with the values of `columns`, and collects the counts up to
    /// the first error.
    ExecuteEach {
        sql: &'a str,
        rows: &'a Rows,
        columns: &'a [usize],
        changed: &'a mut Vec<u64>,
    },
    Query(&'a str, &'a [Value<'a>], &'a mut Rows),
    /// Inserts rows. Those that it can name as refused, it leaves out and lists; it goes on with
    /// the rest.
    Insert {
        insert: &'a mut Insert,
        rows: &'a Rows,
        refused: &'a mut Vec<(usize, Error)>,
        #[cfg_attr(not(feature = "postgres"), allow(dead_code))]
        reply: Reply,
    },
    /// Lends out the driver's own connection.
    Native(&'a mut (dyn FnMut(&mut dyn Any) -> Result<()> + 'b)),
}

pub(crate) type Meanwhile<'a> = dyn FnMut() + Send + 'a;

/// When the failure of an insert may be reported. Waiting for it costs a round trip.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reply {
    Now,
    /// By a later request of the transaction, as that request's own failure. It is for the
    /// repository's rows, in which a character that the database lacks is escaped.
    Later,
    /// By the commit, of which it may become a part.
    WithCommit,
}

/// One connection.
pub(crate) trait Driver: Send {
    fn run(&mut self, op: Op<'_, '_>) -> Result<u64>;

    /// False once the database has ended the transaction itself, or the connection is gone.
    fn in_transaction(&self) -> bool;

    /// Whether a request since the last call has left something for [`Op::ResetSession`] to take
    /// back.
    fn take_session_change(&mut self) -> bool;

    /// Readies an idle connection for its next user. False if it no longer works.
    fn recycle(&mut self) -> bool {
        true
    }
}

/// A lock that is released when this is dropped or its process dies.
pub(crate) trait Lease: Send {
    /// Takes the lock again if a lost connection has dropped it.
    fn renew(&mut self) {}
}

/// One database.
pub(crate) trait Backend: Send + Sync {
    fn dialect(&self) -> Dialect;

    fn catalog(&self) -> &'static dyn Catalog;

    /// Where it is, in one spelling and without secrets.
    fn name(&self) -> &str;

    /// All that decides which server a connection goes to, beyond the name.
    fn route(&self) -> &str {
        ""
    }

    /// Equal for two ways to reach one database, and also for its replicas and copies.
    fn identity(&self) -> &str {
        self.name()
    }

    fn connect(&self) -> Result<Box<dyn Driver>>;

    /// Takes a lock that nobody has held before.
    fn hold(&self, key: &str) -> Result<Box<dyn Lease>>;

    fn is_held(&self, key: &str) -> Result<bool>;

    /// Flags a lock without writing to the database, for those whose writers must queue.
    /// False means that there is no such channel, and a row will do.
    fn raise_flag(&self, _key: &str) -> Result<bool> {
        Ok(false)
    }

    /// Whether the flag is raised, where there is such a channel.
    fn flag(&self, _key: &str) -> Option<bool> {
        None
    }
}
