//! One database: how to connect to it, and its locks.

use super::{Catalog, Dialect, Driver};
use crate::error::Result;

/// A lock that is released when this is dropped or its process dies.
pub trait Lease: Send {
    /// Takes the lock again if a lost connection has dropped it.
    fn renew(&mut self) {}
}

/// One database.
pub trait Backend: Send + Sync {
    /// Its SQL.
    fn dialect(&self) -> &'static dyn Dialect;

    /// What it tells of its tables.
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

    /// Opens another connection.
    fn connect(&self) -> Result<Box<dyn Driver>>;

    /// Takes a lock that nobody has held before.
    fn hold(&self, key: &str) -> Result<Box<dyn Lease>>;

    /// Whether any process that is alive holds this lock.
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
