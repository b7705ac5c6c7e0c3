use std::ops::Range;
use std::path::{Path, PathBuf};

use batch_core::db::sql::{Change, Statement, Verb};
use batch_core::db::{Db, Load, Loaded, OnConflict, Run, Table, for_each_run, place_of};
use batch_core::error::{ConstraintViolation, Context, Error, Result};
use batch_core::item::{Chunk, Effects, Summary, WriteSetup, Writer};
use batch_core::record::Rows;
use serde::Serialize;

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
    load: Load,
}

struct Plan {
    statement: Statement,
    must_match: bool,
    /// The table that the statement writes to, if that is known.
    table: Table,
    may_insert: bool,
    /// Whether an item that changes one row has added it with the values of `stored`.
    adds_as_given: bool,
    /// The columns that an `INSERT` lists.
    listed: Vec<String>,
    /// Each placeholder that goes into a column as it is: its number, and the column's place in the
    /// table.
    stored: Vec<(usize, usize)>,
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
        Self {
            expected: Some(count),
            ..self
        }
    }

    /// Counts an item as written even if its `UPDATE` or `DELETE` matches no row.
    pub fn allow_no_match(self) -> Self {
        Self {
            allow_no_match: true,
            ..self
        }
    }

    /// Allows others to take rows out of an `INSERT`'s table while the step is unfinished, as from
    /// a queue.
    pub fn allow_emptied(mut self) -> Self {
        self.load.allow_emptied = true;
        self
    }

    /// Writes to another database than the repository's. The step's checkpoint is then kept there
    /// too.
    pub fn database(self, location: impl AsRef<Path>) -> Self {
        Self {
            database: Some(location.as_ref().to_owned()),
            ..self
        }
    }

    fn write_run(&mut self, rows: &Rows, run: Range<usize>, chunk: &mut Chunk<'_>) -> Result<()> {
        let plan = self.plan.as_ref().context("the writer is not open")?;
        let columns = plan.statement.columns(rows.names())?;
        if let Some((row, error)) = plan.first_unfit(rows, &columns) {
            return Err(chunk.blame(run.start + row, error));
        }
        let sql = plan.statement.sql_for(rows)?;
        let mut changed = Vec::new();
        chunk.db().note_statement(plan.statement.side_effects);
        let executed = chunk
            .db()
            .with_executor(|executor| executor.execute_each(&sql, rows, &columns, &mut changed));
        for (item, &count) in run.clone().zip(&changed) {
            match self.expected {
                Some(expected) if count != expected => {
                    let why = format!(
                        "the statement affected {count} rows, and {expected} were expected"
                    );
                    return Err(chunk.blame(item, ConstraintViolation::new(why)));
                }
                None if count == 0 && plan.must_match && !self.allow_no_match => {
                    let why = "the statement matched no row; if that is no fault, give the writer \
                        .allow_no_match()";
                    chunk.omit(item, ConstraintViolation::new(why));
                }
                _ => {}
            }
        }
        if let Err(error) = executed {
            let is_filled =
                |column: &str| plan.listed.is_empty() || place_of(column, &plan.listed).is_some();
            let error = plan.table.classify(chunk.db(), error, is_filled);
            return Err(chunk.blame(run.start + changed.len().min(run.len() - 1), error));
        }
        if plan.may_insert {
            self.load.add(&plan.table, changed.iter().sum());
        }
        if plan.adds_as_given {
            let added = (0..changed.len()).filter(|row| changed[*row] == 1);
            let field_of = |column: &str| {
                let (number, _) = plan
                    .stored
                    .iter()
                    .find(|(_, place)| plan.table.columns[*place] == column)?;
                columns.get(number.checked_sub(1)?).copied()
            };
            self.load
                .note_rows(&plan.table, &OnConflict::Refuse, rows, added, field_of);
        }
        Ok(())
    }
}

impl Plan {
    fn new(db: &Db, sql: &str) -> Result<Self> {
        let statement = Statement::parse(sql, db.dialect(), true)?;
        let change = Change::of(&statement.sql, db.dialect());
        let verb = change.as_ref().map(|change| change.verb);
        let mut plan = Self {
            statement,
            must_match: matches!(verb, Some(Verb::Update | Verb::Delete)),
            table: Table::default(),
            may_insert: matches!(verb, Some(Verb::Insert | Verb::MayInsert)),
            adds_as_given: false,
            listed: Vec::new(),
            stored: Vec::new(),
        };
        if let Some(change) = change
            && let Some(mut table) = Table::inspect(db, &change.table)?
        {
            table.keeps_every_row &= change.verb == Verb::Insert;
            if change.verb == Verb::Insert {
                let broken = db.catalog().rule_broken_by_literal(db, &plan.statement)?;
                table.rules.extend(broken.map(|rule| (rule, Vec::new())));
            }
            plan.stored = stored_placeholders(&change, &table);
            plan.adds_as_given = change.only_adds;
            plan.listed = change.columns;
            plan.table = table;
        }
        Ok(plan)
    }

    /// The first row with a value that the database would change in storing it.
    fn first_unfit(&self, rows: &Rows, columns: &[usize]) -> Option<(usize, Error)> {
        let first_of = |&(number, place): &(usize, usize)| {
            let field = *columns.get(number.checked_sub(1)?)?;
            let column = &self.table.columns[place];
            let (row, why) = self
                .table
                .conversions
                .get(place)?
                .first_changed(rows, field)?;
            Some((
                row,
                Error::from(ConstraintViolation::new(format!(
                    "column `{column}`: {why}"
                )))
                .in_column(column),
            ))
        };
        self.stored
            .iter()
            .filter_map(first_of)
            .min_by_key(|(row, _)| *row)
    }
}

/// The placeholders that go into the table's columns as they are.
fn stored_placeholders(change: &Change, table: &Table) -> Vec<(usize, usize)> {
    let listed = if change.columns.is_empty() {
        &table.columns
    } else {
        &change.columns
    };
    let inserted = listed
        .iter()
        .zip(&change.values)
        .filter_map(|(column, number)| Some((column, (*number)?)));
    let assigned = change
        .assignments
        .iter()
        .map(|(column, number)| (column, *number));
    let placed =
        |(column, number): (&String, usize)| Some((number, place_of(column, &table.columns)?));
    inserted.chain(assigned).filter_map(placed).collect()
}

impl<T: Serialize> Writer<T> for SqlWriter {
    type Checkpoint = Loaded;

    fn effects(&self) -> Effects {
        Effects::Database
    }

    fn open(&mut self, checkpoint: Option<Loaded>, setup: &WriteSetup<'_>) -> Result<()> {
        let plan = Plan::new(setup.db_at(self.database.as_deref())?, &self.sql)?;
        self.load.is_sensitive = setup.context().is_sensitive();
        self.load
            .open(setup.db(), &plan.table, checkpoint, plan.adds_as_given)?;
        self.plan = Some(plan);
        Ok(())
    }

    fn write(&mut self, items: &[T], chunk: &mut Chunk<'_>) -> Result<()> {
        chunk.refer_to(items);
        let mut rows = std::mem::take(&mut self.rows);
        let written = for_each_run(items, &mut rows, 256 << 10, |run| match run {
            Run::Rows(rows, places) => self.write_run(rows, places, chunk),
            Run::Unfit(place, error) => {
                chunk.omit(place, error);
                Ok(())
            }
        });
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
        format!(
            "the statement `{}`",
            self.sql.split_whitespace().collect::<Vec<_>>().join(" ")
        )
    }

    fn preview(&self, item: &T) -> Option<String> {
        batch_core::item::preview_as_json(item)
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
