use std::path::{Path, PathBuf};

use serde::Serialize;

use super::for_each_run;
use crate::db::{Op, Statement};
use crate::error::{ConstraintViolation, Context, Result};
use crate::item::{Chunk, Effects, WriteSetup, Writer};
use crate::record::Rows;

/// Runs a statement for each item, with `:name` parameters taken from its fields.
///
/// ```
/// # use batch_runtime::prelude::*;
/// let writer = SqlWriter::new("UPDATE loans SET fine = :fine WHERE id = :id").expect_rows(1);
/// ```
#[must_use]
pub struct SqlWriter {
    sql: String,
    statement: Option<Statement>,
    expected: Option<u64>,
    database: Option<PathBuf>,
    rows: Rows,
}

impl SqlWriter {
    /// Writes with this statement.
    pub fn new(sql: impl Into<String>) -> Self {
        Self { sql: sql.into(), statement: None, expected: None, database: None, rows: Rows::default() }
    }

    /// Makes any other number of affected rows a [`ConstraintViolation`] of that item.
    pub fn expect_rows(self, count: u64) -> Self {
        Self { expected: Some(count), ..self }
    }

    /// Writes to another database than the repository's. The step's checkpoint is then kept there too.
    pub fn database(self, location: impl AsRef<Path>) -> Self {
        Self { database: Some(location.as_ref().to_owned()), ..self }
    }
}

impl<T: Serialize> Writer<T> for SqlWriter {
    type Checkpoint = ();

    fn effects(&self) -> Effects {
        Effects::Database
    }

    fn open(&mut self, _: Option<()>, setup: &WriteSetup<'_>) -> Result<()> {
        self.statement = Some(Statement::parse(&self.sql, setup.db().dialect(), true)?);
        Ok(())
    }

    fn write(&mut self, items: &[T], chunk: &mut Chunk<'_>) -> Result<()> {
        let statement = self.statement.as_ref().context("the writer is not open")?;
        for_each_run(items, &mut self.rows, 256 << 10, chunk, |rows, run, chunk| {
            let (columns, mut changed) = (statement.columns(rows.names())?, Vec::new());
            let executed =
                chunk.db().run(Op::ExecuteEach { sql: &statement.sql, rows, columns: &columns, changed: &mut changed });
            if let Some(expected) = self.expected
                && let Some(row) = changed.iter().position(|count| *count != expected)
            {
                let error = ConstraintViolation::new(format!(
                    "the statement affected {} rows, and {expected} were expected",
                    changed[row]
                ));
                return Err(chunk.blame(run.start + row, error));
            }
            executed.map(drop).map_err(|error| chunk.blame(run.start + changed.len().min(run.len() - 1), error))
        })
    }

    fn checkpoint(&mut self, _: bool) -> Result<()> {
        Ok(())
    }

    fn describe(&self) -> String {
        format!("the statement `{}`", self.sql.split_whitespace().collect::<Vec<_>>().join(" "))
    }

    fn preview(&self, item: &T) -> Option<String> {
        crate::io::as_json(item)
    }

    fn database(&self) -> Result<Option<&Path>> {
        Ok(self.database.as_deref())
    }
}

impl std::fmt::Debug for SqlWriter {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "SqlWriter({})", self.sql)
    }
}
