use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use crate::db::{Database, OpenMode};
use crate::error::{Result, fail};

/// The databases of one execution, each opened once however it is spelled.
#[derive(Debug)]
pub struct Databases {
    /// The repository's.
    pub home: Database,
    dry_run: bool,
    opened: Mutex<Vec<(PathBuf, OpenMode, Database)>>,
}

impl Databases {
    /// In a dry run, each that is written to is opened as one.
    pub fn new(home: Database, dry_run: bool) -> Self {
        Self {
            home,
            dry_run,
            opened: Mutex::default(),
        }
    }

    /// The database at a location, or the repository's.
    pub fn get(&self, location: Option<&Path>, mode: OpenMode) -> Result<Database> {
        let Some(location) = location else {
            return Ok(self.home.clone());
        };
        if location == Path::new(Database::MEMORY) && self.home.to_string() != Database::MEMORY {
            fail!("a step's database can be :memory: only when the repository is too");
        }
        let mut opened = self.opened.lock().unwrap_or_else(PoisonError::into_inner);
        let serves = |other: &OpenMode| *other == OpenMode::Create || mode == OpenMode::Existing;
        if let Some((.., known)) = opened
            .iter()
            .find(|(path, other, _)| path == location && serves(other))
        {
            return Ok(known.clone());
        }
        let mut database = match self.dry_run {
            true if mode == OpenMode::Create && Database::is_absent(location) => {
                Database::open(Database::MEMORY)?
            }
            true => Database::open_with(location, OpenMode::Existing)?,
            false => Database::open_with(location, mode)?,
        };
        // Two dry runs of one database could wait for each other's locks.
        let is_same = |known: &&Database| {
            known.is_same_as(&database)
                || self.dry_run && known.backend().identity() == database.backend().identity()
        };
        let others = opened
            .iter()
            .filter(|(_, other, _)| serves(other))
            .map(|(.., known)| known);
        if let Some(same) = others.chain([&self.home]).find(is_same) {
            database = same.clone();
        } else if self.dry_run && mode == OpenMode::Create {
            database = database.dry_run()?;
        }
        opened.push((location.to_owned(), mode, database.clone()));
        Ok(database)
    }
}
