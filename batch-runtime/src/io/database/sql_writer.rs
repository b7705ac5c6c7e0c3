use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::for_each_run;
use crate::db::{Affinity, Change, Load, Loaded, Op, Statement, Table, Verb};
use crate::error::{ConstraintViolation, Context, Error, Result};
use crate::item::{Chunk, Effects, Summary, WriteSetup, Writer};
use crate::record::Rows;

/// Runs a statement for each item, with `:name` parameters taken from its fields.
///
/// An `UPDATE` or `DELETE` that matches no row is a [`ConstraintViolation`] of its item.
///
/// ```
/// # use batch_runtime::prelude::*;
/// let writer = SqlWriter::new("UPDATE loans SET fine = :fine WHERE id = :id").expect_rows(1);
/// ```
#[must_use]
pub struct SqlWriter {
    sql: String,
    plan: Option<Plan>,
    expected: Option<u64>,
    allow_no_match: bool,
    database: Option<PathBuf>,
    rows: Rows,
    /// Kept only for an `INSERT`.
    load: Load,
}

struct Plan {
    statement: Statement,
    must_match: bool,
    /// The columns that an `INSERT` lists.
    filled: Vec<String>,
    /// On SQLite, each placeholder that goes into a column as it is: its number, the column, and its affinity.
    stored: Vec<(usize, String, Affinity)>,
}

impl SqlWriter {
    /// Writes with this statement.
    pub fn new(sql: impl Into<String>) -> Self {
        Self {
            sql: sql.into(),
            plan: None,
            expected: None,
            allow_no_match: false,
            database: None,
            rows: Rows::default(),
            load: Load::default(),
        }
    }

    /// Makes any other number of affected rows a [`ConstraintViolation`] of that item.
    pub fn expect_rows(self, count: u64) -> Self {
        Self { expected: Some(count), ..self }
    }

    /// Counts an item as written even if its `UPDATE` or `DELETE` matches no row.
    pub fn allow_no_match(self) -> Self {
        Self { allow_no_match: true, ..self }
    }

    /// Allows others to take rows out of an `INSERT`'s table while the step is unfinished, as from a queue.
    pub fn allow_emptied(mut self) -> Self {
        self.load.allow_emptied = true;
        self
    }

    /// Writes to another database than the repository's. The step's checkpoint is then kept there too.
    pub fn database(self, location: impl AsRef<Path>) -> Self {
        Self { database: Some(location.as_ref().to_owned()), ..self }
    }

    fn write_run(&mut self, rows: &Rows, run: Range<usize>, chunk: &mut Chunk<'_>) -> Result<()> {
        let plan = self.plan.as_ref().context("the writer is not open")?;
        let columns = plan.statement.columns(rows.names())?;
        if let Some((row, error)) = plan.first_unfit(rows, &columns) {
            return Err(chunk.blame(run.start + row, error));
        }
        let sql = plan.statement.sql_for(rows)?;
        let mut changed = Vec::new();
        let executed = chunk.db().run(Op::ExecuteEach { sql: &sql, rows, columns: &columns, changed: &mut changed });
        for (item, &count) in run.clone().zip(&changed) {
            match self.expected {
                Some(expected) if count != expected => {
                    let why = format!("the statement affected {count} rows, and {expected} were expected");
                    return Err(chunk.blame(item, ConstraintViolation::new(why)));
                }
                None if count == 0 && plan.must_match => {
                    let why = "the statement matched no row; if that is no fault, give the writer .allow_no_match()";
                    chunk.omit(item, ConstraintViolation::new(why));
                }
                _ => {}
            }
        }
        if let Err(mut error) = executed {
            if let Some(table) = self.load.table().filter(|_| !plan.filled.is_empty()) {
                error = table.judge(error, |column| plan.filled.iter().any(|name| name.eq_ignore_ascii_case(column)));
            }
            return Err(chunk.blame(run.start + changed.len().min(run.len() - 1), error));
        }
        self.load.add(changed.iter().sum());
        Ok(())
    }
}

impl Plan {
    /// The first row with a value that SQLite would change in storing it.
    fn first_unfit(&self, rows: &Rows, columns: &[usize]) -> Option<(usize, Error)> {
        let first_of = |(number, column, affinity): &(usize, String, Affinity)| {
            let field = *columns.get(number.checked_sub(1)?)?;
            let affinity = if rows.holds_decimals(field) { affinity.for_decimals() } else { *affinity };
            let (row, why) = (0..rows.len()).find_map(|row| Some((row, affinity.changes(rows.get(row, field))?)))?;
            Some((row, ConstraintViolation::new(format!("column `{column}`: {why}")).into()))
        };
        self.stored.iter().filter_map(first_of).min_by_key(|(row, _)| *row)
    }
}

/// The placeholders that go into the table's columns as they are.
fn stored_placeholders(change: &Change, table: &Table) -> Vec<(usize, String, Affinity)> {
    let all: Vec<String> = table.affinities.iter().map(|(name, _)| name.clone()).collect();
    let listed = if change.columns.is_empty() { &all } else { &change.columns };
    let inserted = listed.iter().zip(&change.values).filter_map(|(column, number)| Some((column, (*number)?)));
    let assigned = change.assignments.iter().map(|(column, number)| (column, *number));
    let with_affinity = |(column, number): (&String, usize)| {
        let (name, affinity) = table.affinities.iter().find(|(name, _)| name.eq_ignore_ascii_case(column))?;
        Some((number, name.clone(), *affinity))
    };
    inserted.chain(assigned).filter_map(with_affinity).collect()
}

impl<T: Serialize> Writer<T> for SqlWriter {
    type Checkpoint = Loaded;

    fn effects(&self) -> Effects {
        Effects::Database
    }

    fn open(&mut self, checkpoint: Option<Loaded>, setup: &WriteSetup<'_>) -> Result<()> {
        let db = setup.db();
        let statement = Statement::parse(&self.sql, db.dialect(), true)?;
        let change = Change::of(&statement.sql, db.dialect());
        let mut plan = Plan { statement, must_match: false, filled: Vec::new(), stored: Vec::new() };
        if let Some(change) = change {
            plan.must_match = change.verb != Verb::Insert && !self.allow_no_match;
            if let Some(table) = Table::inspect(db, change.table.clone())? {
                plan.stored = stored_placeholders(&change, &table);
                if change.verb == Verb::Insert {
                    self.load.open(db, table, checkpoint, change.only_adds)?;
                }
            }
            plan.filled = change.columns;
        }
        self.plan = Some(plan);
        Ok(())
    }

    fn write(&mut self, items: &[T], chunk: &mut Chunk<'_>) -> Result<()> {
        let mut rows = std::mem::take(&mut self.rows);
        let written =
            for_each_run(items, &mut rows, 256 << 10, chunk, |rows, run, chunk| self.write_run(rows, run, chunk));
        self.rows = rows;
        written.and_then(|()| self.load.count_if_due(chunk.db()))
    }

    fn mark(&mut self) {
        self.load.mark();
    }

    fn undo(&mut self) {
        self.load.undo();
    }

    fn checkpoint(&mut self, _: bool) -> Result<Loaded> {
        Ok(self.load.checkpoint())
    }

    fn finish(&mut self, summary: &Summary<'_>) -> Result<()> {
        self.load.finish(summary.db())
    }

    fn publish(&mut self) -> Result<()> {
        self.load.publish()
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
