//! What a database tells of its tables.

use super::{Db, Stamp, Statement, Table, TableName};
use crate::error::{Error, Result};

/// The definition of a view.
pub struct View {
    /// Its `SELECT`.
    pub query: String,
    /// The table or view that it reads, if there is just one.
    pub source: Option<TableName>,
    /// Whether a row that is inserted goes to the source as it is, with no trigger or rule in
    /// between.
    pub passes_rows: bool,
}

/// A table and its columns, and those that they refer to. A unique key refers to no table.
pub type DeferredConstraint = (String, Vec<String>, Option<String>, Vec<String>);

/// What a database tells of its tables.
pub trait Catalog: Sync {
    /// A table, or a view without regard to what it reads.
    fn table(&self, db: &Db, name: &TableName) -> Result<Option<Table>>;

    /// Gives `None` if there is no such view.
    fn view(&self, db: &Db, name: &TableName) -> Result<Option<View>>;

    /// Gives `None` if the table, which is named in SQL, is gone.
    fn stamp(&self, db: &Db, table: &str) -> Result<Option<Stamp>>;

    /// Whether a table that this user may not read is known to be empty.
    fn is_surely_empty(&self, _db: &Db, _table: &str) -> Result<bool> {
        Ok(false)
    }

    /// The names that the rule which this error reports may have in a [`Table`].
    fn broken_rules(&self, error: &Error) -> Vec<String>;

    /// The constraints that the error of a commit may be about.
    fn deferred_constraints(&self, db: &Db, error: &Error) -> Result<Vec<DeferredConstraint>>;

    /// The rule that one of a statement's own literals breaks, whatever its parameters are.
    fn rule_broken_by_literal(&self, _db: &Db, _statement: &Statement) -> Result<Option<String>> {
        Ok(None)
    }

    /// Whether a column's sequence is about to give values that the table has.
    fn is_sequence_behind(&self, _db: &Db, _table: &TableName, _column: &str) -> Result<bool> {
        Ok(false)
    }
}
