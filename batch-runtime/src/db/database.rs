use std::fmt;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use super::dry_run::DryRunBackend;
use super::location::Location;
use super::sqlite::Sqlite;
use super::{Backend, Db, Dialect, Driver};
use crate::error::Result;

/// How much opening a database may change it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Access {
    /// Create it if need be, and set it up for writing.
    Own,
    /// Take it as it is.
    Visit,
}

/// A database, and the idle connections to it. Clones share both.
#[derive(Clone)]
pub struct Database {
    // Declared first, so that connections close before an in-memory database goes.
    idle: Arc<Mutex<Vec<Box<dyn Driver>>>>,
    backend: Arc<dyn Backend>,
}

impl Database {
    pub(crate) const MEMORY: &str = ":memory:";

    /// Opens a SQLite file (made on first use), `:memory:`, or a `postgres://` URL.
    pub fn open(location: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(location.as_ref(), Access::Own)
    }

    pub(crate) fn open_with(location: &Path, access: Access) -> Result<Self> {
        let database = match Location::of(location)? {
            #[cfg(feature = "postgres")]
            Location::Postgres => {
                Self::new(super::postgres::Postgres::new(&location.to_string_lossy())?)
            }
            Location::Memory => Self::new(Sqlite::in_memory()?),
            Location::File => Self::new(Sqlite::file(location, access)?),
        };
        database.connect()?;
        Ok(database)
    }

    /// Whether opening this location would make a new file.
    pub(crate) fn is_absent(location: &Path) -> bool {
        matches!(Location::of(location), Ok(Location::File)) && !location.exists()
    }

    pub(crate) fn new(backend: impl Backend + 'static) -> Self {
        Self {
            backend: Arc::new(backend),
            idle: Arc::default(),
        }
    }

    /// This database inside one transaction that is never committed.
    pub(crate) fn dry_run(&self) -> Result<Self> {
        DryRunBackend::of(self.clone()).map(Self::new)
    }

    /// A connection on which each statement commits by itself.
    pub fn connect(&self) -> Result<Db> {
        Ok(Db::new(self.clone(), self.driver()?))
    }

    pub(super) fn driver(&self) -> Result<Box<dyn Driver>> {
        loop {
            let idle = self
                .idle
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .pop();
            match idle {
                Some(mut driver) => {
                    if driver.recycle() {
                        return Ok(driver);
                    }
                }
                None => return self.backend.connect(),
            }
        }
    }

    pub(super) fn give_back(&self, driver: Box<dyn Driver>) {
        const MAX_IDLE: usize = 4;
        let mut idle = self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        if idle.len() < MAX_IDLE {
            idle.push(driver);
        }
    }

    pub(crate) fn backend(&self) -> &dyn Backend {
        &*self.backend
    }

    pub(crate) fn dialect(&self) -> Dialect {
        self.backend.dialect()
    }

    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        self.backend.name() == other.backend.name() && self.backend.route() == other.backend.route()
    }
}

/// Prints where the database is, without its password.
impl fmt::Display for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.backend.name())
    }
}

impl fmt::Debug for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Database({self})")
    }
}
