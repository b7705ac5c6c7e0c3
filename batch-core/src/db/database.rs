use std::fmt;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use super::dry_run::DryRunBackend;
use super::{Backend, Connector, Db, Dialect, Driver, OpenMode};
use crate::error::Result;

/// A database, and the idle connections to it. Clones share both.
#[derive(Clone)]
pub struct Database {
    // Declared first, so that connections close before an in-memory database goes.
    idle: Arc<Mutex<Vec<Idle>>>,
    backend: Arc<dyn Backend>,
}

struct Idle {
    driver: Box<dyn Driver>,
    is_clean: bool,
}

impl Database {
    /// The location of a database that lasts as long as its handles.
    pub const MEMORY: &str = ":memory:";

    /// Opens a file (made on first use), `:memory:`, or a server's URL.
    ///
    /// # Errors
    ///
    /// If the location is of no kind that this program was built with, or connecting fails.
    pub fn open(location: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(location.as_ref(), OpenMode::Create)
    }

    /// As [`open`](Self::open), with a say in whether it may be made or changed.
    pub fn open_with(location: &Path, mode: OpenMode) -> Result<Self> {
        let database = Self {
            backend: (Connector::of(location)?.open)(location, mode)?.into(),
            idle: Arc::default(),
        };
        database.give_back(database.driver()?, true);
        Ok(database)
    }

    /// Whether opening this location would make a new file.
    pub fn is_absent(location: &Path) -> bool {
        Connector::names_file(location) && !location.exists()
    }

    /// A database that no location leads to, such as one that wraps another.
    pub fn new(backend: impl Backend + 'static) -> Self {
        Self {
            backend: Arc::new(backend),
            idle: Arc::default(),
        }
    }

    /// This database inside one transaction that is never committed.
    pub fn dry_run(&self) -> Result<Self> {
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
                Some(Idle {
                    mut driver,
                    is_clean,
                }) => {
                    if driver.recycle(is_clean) {
                        return Ok(driver);
                    }
                }
                None => return self.backend.connect(),
            }
        }
    }

    pub(super) fn give_back(&self, driver: Box<dyn Driver>, is_clean: bool) {
        const MAX_IDLE: usize = 4;
        let mut idle = self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        if idle.len() < MAX_IDLE {
            idle.push(Idle { driver, is_clean });
        }
    }

    /// Its connector's side of it.
    pub fn backend(&self) -> &dyn Backend {
        &*self.backend
    }

    /// Its SQL.
    pub fn dialect(&self) -> &'static dyn Dialect {
        self.backend.dialect()
    }

    /// Whether both were opened at one location, in whatever spelling.
    pub fn is_same_as(&self, other: &Self) -> bool {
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
