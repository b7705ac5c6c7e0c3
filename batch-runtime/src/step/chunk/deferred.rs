//! Finding the items that break a deferred constraint.
//!
//! Such a constraint may be broken halfway through a good chunk, as when a row refers to a later
//! one. So the chunk is first written whole, to see for which keys it stays broken. Then it is
//! written again, and a piece is at fault if it adds a row that breaks it for one of those keys.

use std::collections::HashMap;

use batch_core::db::sql::quote;
use batch_core::db::{Db, DeferredConstraint};
use batch_core::error::{ConstraintViolation, Error, Result};

const MAX_KEYS_PER_QUERY: usize = 500;

/// The deferred constraints that the chunk in hand may have broken.
#[derive(Default)]
pub(super) struct DeferredChecks(Vec<Check>);

struct Check {
    /// `FROM .. WHERE ..` of the rows that break it.
    rows: String,
    columns: Vec<String>,
    message: String,
    /// How many rows broke it for each key without the chunk. A key is a list of SQL literals.
    before: HashMap<String, u64>,
    /// The keys for which the chunk breaks it.
    keys: Vec<String>,
}

impl DeferredChecks {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// After a commit has failed: takes up the constraints that its error may be about. False if
    /// none is new.
    pub fn watch(&mut self, db: &Db, error: &Error) -> Result<bool> {
        let known = self.0.len();
        for mut check in db
            .catalog()
            .deferred_constraints(db, error)?
            .into_iter()
            .map(Check::new)
        {
            if self.0.iter().all(|other| other.rows != check.rows) {
                check.before = check.scan(db)?;
                self.0.push(check);
            }
        }
        Ok(self.0.len() > known)
    }

    /// After the whole chunk is written: notes the keys that it leaves broken. False if none is
    /// new.
    pub fn find_keys(&mut self, db: &Db) -> Result<bool> {
        let mut any_new = false;
        for check in &mut self.0 {
            let mut found = check.scan(db)?;
            found.retain(|key, rows| *rows > check.before.get(key).copied().unwrap_or(0));
            for key in &check.keys {
                found.remove(key);
            }
            any_new |= !found.is_empty();
            check.keys.extend(found.into_keys());
        }
        Ok(any_new)
    }

    /// For each constraint, how many rows break it for the keys that were found.
    pub fn count(&self, db: &Db) -> Result<Vec<u64>> {
        self.0.iter().map(|check| check.count(db)).collect()
    }

    /// The violation of what was written since `count` gave these numbers, if it has one.
    pub fn violation_since(&self, db: &Db, before: &[u64]) -> Result<Option<Error>> {
        for (check, before) in self.0.iter().zip(before) {
            if check.count(db)? > *before {
                return Ok(Some(
                    Error::from(ConstraintViolation::new(check.message.clone()))
                        .located(format!("({})", check.message)),
                ));
            }
        }
        Ok(None)
    }
}

impl Check {
    fn new((table, names, parent, parent_names): DeferredConstraint) -> Self {
        let columns: Vec<String> = names
            .iter()
            .map(|name| format!("own.{}", quote(name)))
            .collect();
        let same_key = |names: &[String]| {
            let pairs = names
                .iter()
                .zip(&columns)
                .map(|(other, own)| format!("other.{} = {own}", quote(other)));
            pairs.collect::<Vec<_>>().join(" AND ")
        };
        let (condition, why) = match parent {
            Some(parent) => (
                format!(
                    "NOT EXISTS (SELECT 1 FROM {parent} AS other WHERE {})",
                    same_key(&parent_names)
                ),
                format!(
                    "a row of {table} would refer to no row of {parent}, against a deferred \
                     foreign key"
                ),
            ),
            None => (
                format!(
                    "(SELECT count(*) FROM {table} AS other WHERE {}) > 1",
                    same_key(&names)
                ),
                format!(
                    "two rows of {table} would have the same value, against a deferred unique key"
                ),
            ),
        };
        Self {
            rows: format!(
                "FROM {table} AS own WHERE {} IS NOT NULL AND {condition}",
                columns.join(" IS NOT NULL AND ")
            ),
            message: format!("column `{}`: {why}", names.join("`, `")),
            columns,
            before: HashMap::new(),
            keys: Vec::new(),
        }
    }

    fn scan(&self, db: &Db) -> Result<HashMap<String, u64>> {
        let literals: Vec<String> = self
            .columns
            .iter()
            .map(|column| db.dialect().literal_of(column))
            .collect();
        let sql = format!(
            "SELECT {}, count(*) {} GROUP BY 1",
            literals.join(" || ',' || "),
            self.rows
        );
        Ok(db.query::<(String, u64)>(&sql, ())?.into_iter().collect())
    }

    fn count(&self, db: &Db) -> Result<u64> {
        let count = |keys: &[String]| {
            let sql = format!(
                "SELECT count(*) {} AND ({}) IN (({}))",
                self.rows,
                self.columns.join(", "),
                keys.join("), (")
            );
            db.query_one::<u64>(&sql, ())
        };
        self.keys.chunks(MAX_KEYS_PER_QUERY).map(count).sum()
    }
}
