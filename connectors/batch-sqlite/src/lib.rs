//! SQLite, in a file or in memory, for `batch-runtime`, which re-exports all that programs need
//! from here.

mod affinity;
mod bind;
mod catalog;
mod checkpointer;
mod dialect;
mod driver;
mod file;
mod insert;
mod locks;
mod session;
mod versions;

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use affinity::Affinity;
use batch_core::db::{
    self, Backend, Catalog, Connector, Database, Db, Dialect, Driver, Lease, LocalLocks, OpenMode,
};
use batch_core::error::{ConstraintViolation, Context, Error, Result, Transient, fail};
pub use dialect::SqliteDialect;
use driver::SqliteDriver;
use file::DatabaseFile;
use locks::LockDirectory;
pub use rusqlite;
use rusqlite::{ErrorCode, ffi};
use versions::extended_code;

db::register!(Connector {
    schemes: &[],
    usage: "the path of a SQLite file, :memory:",
    open,
});

fn open(location: &Path, mode: OpenMode) -> Result<Box<dyn Backend>> {
    Ok(Box::new(if location == Path::new(Database::MEMORY) {
        Sqlite::in_memory()?
    } else {
        Sqlite::file(location, mode)?
    }))
}

/// What a [`Db`] can do on SQLite alone.
pub trait SqliteExt {
    /// Lends out rusqlite's own connection, inside the step's transaction. The step fails if
    /// `work` commits or rolls back.
    ///
    /// # Errors
    ///
    /// That of `work`, or if this is another kind of database.
    fn with_sqlite<T>(
        &self,
        work: impl FnOnce(&rusqlite::Connection) -> rusqlite::Result<T>,
    ) -> Result<T>;
}

impl SqliteExt for Db {
    fn with_sqlite<T>(
        &self,
        work: impl FnOnce(&rusqlite::Connection) -> rusqlite::Result<T>,
    ) -> Result<T> {
        self.with_native("SQLite", |connection: &mut rusqlite::Connection| {
            work(connection).map_err(classify)
        })
    }
}

struct Sqlite {
    name: String,
    file: DatabaseFile,
    place: Place,
}

enum Place {
    File(LockDirectory, OpenMode),
    /// The database lasts as long as one connection to it does.
    Memory {
        locks: LocalLocks,
        _keeper: Box<Mutex<SqliteDriver>>,
    },
}

impl Sqlite {
    fn file(given: &Path, mode: OpenMode) -> Result<Self> {
        let path = resolve(given)
            .with_context(|| format!("cannot open the database {}", given.display()))
            .map_err(Error::fatal)?;
        if path.is_dir() {
            fail!(
                "cannot open the database {}: it is a directory",
                path.display()
            );
        }
        let place = Place::File(LockDirectory::beside(&path), mode);
        Ok(Self {
            name: path.display().to_string(),
            file: DatabaseFile::new(path),
            place,
        })
    }

    fn in_memory() -> Result<Self> {
        // Under a name that starts with a slash, the memdb VFS shares a database among connections.
        let path = PathBuf::from(format!(
            "file:/batch-{:x}?vfs=memdb",
            fastrand::Rng::new().u128(..)
        ));
        let file = DatabaseFile::new(path);
        let place = Place::Memory {
            locks: LocalLocks::default(),
            _keeper: Box::new(Mutex::new(SqliteDriver::open(
                &file,
                OpenMode::Create,
                None,
            )?)),
        };
        Ok(Self {
            name: Database::MEMORY.to_owned(),
            file,
            place,
        })
    }
}

/// One spelling for a file that may not exist yet.
fn resolve(path: &Path) -> std::io::Result<PathBuf> {
    let path = std::path::absolute(path)?;
    match (path.canonicalize(), path.parent(), path.file_name()) {
        (Err(_), Some(directory), Some(name)) => Ok(directory.canonicalize()?.join(name)),
        (resolved, ..) => resolved,
    }
}

impl Backend for Sqlite {
    fn dialect(&self) -> &'static dyn Dialect {
        &SqliteDialect
    }

    fn catalog(&self) -> &'static dyn Catalog {
        &catalog::SqliteCatalog
    }

    fn name(&self) -> &str {
        &self.name
    }

    fn connect(&self) -> Result<Box<dyn Driver>> {
        let driver = match &self.place {
            Place::File(directory, mode) => SqliteDriver::open(&self.file, *mode, Some(directory)),
            Place::Memory { .. } => SqliteDriver::open(&self.file, OpenMode::Create, None),
        };
        Ok(Box::new(driver.with_context(|| {
            format!("cannot open the database {}", self.name)
        })?))
    }

    fn hold(&self, key: &str) -> Result<Box<dyn Lease>> {
        match &self.place {
            Place::File(directory, _) => directory.hold(key),
            Place::Memory { locks, .. } => Ok(locks.hold(key)),
        }
    }

    fn is_held(&self, key: &str) -> Result<bool> {
        match &self.place {
            Place::File(directory, _) => directory.is_held(key),
            Place::Memory { locks, .. } => Ok(locks.is_held(key)),
        }
    }

    fn raise_flag(&self, key: &str) -> Result<bool> {
        match &self.place {
            Place::File(directory, _) => directory.raise_flag(key)?,
            Place::Memory { locks, .. } => locks.raise_flag(key),
        }
        Ok(true)
    }

    fn flag(&self, key: &str) -> Option<bool> {
        Some(match &self.place {
            Place::File(directory, _) => directory.flag(key),
            Place::Memory { locks, .. } => locks.flag(key),
        })
    }
}

/// Sorts an error by its code into one row's fault, a passing one, or neither.
fn classify(error: rusqlite::Error) -> Error {
    if extended_code(&error) == Some(ffi::SQLITE_CONSTRAINT_COMMITHOOK) {
        return Error::msg(
            "a statement tried to commit; remove its COMMIT or END, and the step commits for you",
        )
        .fatal();
    }
    let code = error.sqlite_error_code();
    // A trigger words its own message, which may quote the row.
    let is_of_trigger = extended_code(&error) == Some(ffi::SQLITE_CONSTRAINT_TRIGGER);
    // The library would follow SQLite's message with a second one that says less.
    let error = error.to_string();
    match code {
        Some(ErrorCode::ConstraintViolation) if !is_of_trigger => {
            let place = format!("({error})");
            Error::from(ConstraintViolation::new(error)).located(place)
        }
        Some(ErrorCode::AuthorizationForStatementDenied) => {
            Error::without_values(session::PRAGMA_REFUSED.to_owned()).fatal()
        }
        Some(ErrorCode::ConstraintViolation | ErrorCode::TypeMismatch | ErrorCode::TooBig) => {
            ConstraintViolation::new(error).into()
        }
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => {
            Transient::of_database(error).into()
        }
        Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen) => Error::msg(format!(
            "{error}; check that this user may write to the file, its directory, and any -wal and \
             -shm file there"
        ))
        .fatal(),
        _ => Error::msg(error).fatal(),
    }
}
