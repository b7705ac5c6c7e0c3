use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::{Columns, for_each_run};
use crate::db::{Dialect, Insert, Load, Loaded, OnConflict, Op, Reply, Table};
use crate::error::{Error, Result, fail};
use crate::item::{Chunk, Effects, Summary, WriteSetup, Writer};
use crate::record::{Rows, Value};

/// Inserts each item as a row, with its fields in the columns of the same names.
///
/// A list, map or struct in a field is stored as JSON, or as an array where the column is one. A
/// field left out by `skip_serializing_if` takes the column's default.
///
/// The step fails if the table loses the rows that were committed, as when it is emptied or
/// replaced halfway, or is `UNLOGGED` and the server crashes.
///
/// ```
/// # use batch_runtime::prelude::*;
/// let insert = TableWriter::new("books");
/// let upsert = TableWriter::new("shop.stock").upsert(["shop", "isbn"]).database("postgres://db/shop");
/// ```
#[must_use]
pub struct TableWriter {
    insert: Insert,
    database: Option<PathBuf>,
    rows: Rows,
    /// The fields that the insert was planned for.
    planned: Vec<String>,
    /// The fields of all items so far, in lower case.
    fields: HashSet<String>,
    load: Load,
    /// Its rising keys are all different, so each of them is a row of the table.
    rising: Rising,
    marked: Rising,
}

/// How many of an upsert's integer keys were greater than all before them, and the greatest.
#[derive(Clone, Copy, Default)]
struct Rising {
    count: u64,
    greatest: Option<i64>,
}

impl TableWriter {
    /// Writes to a table, named as `table` or `schema.table`. Both parts are quoted, so their letter case counts.
    pub fn new(table: &str) -> Self {
        match table.split_once('.') {
            Some((schema, table)) => Self::in_schema(Some(schema), table),
            None => Self::in_schema(None, table),
        }
    }

    /// As [`new`](Self::new), for a name that has a dot in it.
    pub fn in_schema(schema: Option<&str>, table: &str) -> Self {
        let insert = Insert {
            schema: schema.map(str::to_owned),
            table: table.to_owned(),
            on_conflict: OnConflict::Refuse,
            plan: None,
        };
        Self {
            insert,
            database: None,
            rows: Rows::default(),
            planned: Vec::new(),
            fields: HashSet::new(),
            load: Load::default(),
            rising: Rising::default(),
            marked: Rising::default(),
        }
    }

    /// Updates the row that has the same values in these columns, which need a unique index.
    pub fn upsert(mut self, key: impl Columns) -> Self {
        self.insert.on_conflict = OnConflict::Update(key.names());
        self
    }

    /// Leaves an existing row with the same key as it is. The item still counts as written.
    pub fn ignore_duplicates(mut self) -> Self {
        self.insert.on_conflict = OnConflict::Ignore;
        self
    }

    /// Allows others to take rows out of the table while the step is unfinished, as from a queue.
    pub fn allow_emptied(mut self) -> Self {
        self.load.allow_emptied = true;
        self
    }

    /// Writes to another database than the repository's. The step's checkpoint is then kept there too.
    pub fn database(self, location: impl AsRef<Path>) -> Self {
        Self { database: Some(location.as_ref().to_owned()), ..self }
    }

    fn insert_run(&mut self, rows: &Rows, chunk: &Chunk<'_>, reply: Reply) -> Result<Vec<(usize, Error)>> {
        if self.planned != rows.names() {
            self.planned = rows.names().to_vec();
            self.insert.plan = None;
            self.fields.extend(rows.names().iter().map(|name| name.to_ascii_lowercase()));
        }
        let mut refused = Vec::new();
        chunk.db().run(Op::Insert { insert: &mut self.insert, rows, refused: &mut refused, reply })?;
        self.load.add((rows.len() - refused.len()) as u64);
        if refused.is_empty() {
            self.note_rising_keys(rows);
        }
        Ok(refused)
    }

    fn note_rising_keys(&mut self, rows: &Rows) {
        let OnConflict::Update(key) = &self.insert.on_conflict else { return };
        let Some(field) = rows.names().iter().position(|name| key.first() == Some(name)) else { return };
        for row in 0..rows.len() {
            if let Value::Int(key) = rows.get(row, field)
                && Some(key) > self.rising.greatest
            {
                self.rising = Rising { count: self.rising.count + 1, greatest: Some(key) };
            }
        }
        self.load.note_distinct(self.rising.count);
    }

    /// Makes an error fatal if no item could have avoided it.
    fn judge<T: Serialize>(&mut self, error: Error, rows: &Rows, items: &[T]) -> Error {
        let Some(table) = self.load.table() else { return error };
        table.judge(error, |column| {
            let column = column.to_ascii_lowercase();
            if !rows.has_fixed_fields() && !self.fields.contains(&column) {
                for item in items.iter().filter_map(|item| Rows::of(item).ok()) {
                    self.fields.extend(item.names().iter().map(|name| name.to_ascii_lowercase()));
                }
            }
            self.fields.contains(&column) || rows.omitted().iter().any(|name| name.eq_ignore_ascii_case(&column))
        })
    }
}

impl<T: Serialize> Writer<T> for TableWriter {
    type Checkpoint = Loaded;

    fn effects(&self) -> Effects {
        Effects::Database
    }

    fn open(&mut self, checkpoint: Option<Loaded>, setup: &WriteSetup<'_>) -> Result<()> {
        let db = setup.db();
        // Its columns are checked when the first item shows the fields.
        let Some(table) = Table::inspect(db, self.insert.table_name())? else {
            fail!(
                "there is no table {} in {}; create it in an earlier step",
                self.insert.quoted_table(),
                db.database()
            );
        };
        self.insert.plan = None;
        self.rising = Rising::default();
        self.load.open(db, table, checkpoint, matches!(self.insert.on_conflict, OnConflict::Refuse))
    }

    fn write(&mut self, items: &[T], chunk: &mut Chunk<'_>) -> Result<()> {
        // SQLite is fastest on rows that are still in the cache, PostgreSQL with few round trips.
        let max_bytes = if chunk.db().dialect() == Dialect::Sqlite { 256 << 10 } else { 8 << 20 };
        let may_count = self.load.is_count_due(items.len() as u64);
        let mut rows = std::mem::take(&mut self.rows);
        let written = for_each_run(items, &mut rows, max_bytes, chunk, |rows, run, chunk| {
            let reply = if run.end == items.len() && !may_count { chunk.reply } else { Reply::Now };
            chunk.is_unanswered |= reply != Reply::Now && chunk.db().dialect() == Dialect::Postgres;
            for (row, error) in self.insert_run(rows, chunk, reply).map_err(|error| self.judge(error, rows, items))? {
                match self.judge(error, rows, items) {
                    error if error.is_of_one_item() => chunk.omit(run.start + row, error),
                    error => return Err(error),
                }
            }
            Ok(())
        });
        self.rows = rows;
        written.and_then(|()| self.load.count_if_due(chunk.db()))
    }

    fn mark(&mut self) {
        self.marked = self.rising;
        self.load.mark();
    }

    fn undo(&mut self) {
        self.rising = self.marked;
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
        format!("table {}", self.insert.quoted_table())
    }

    fn preview(&self, item: &T) -> Option<String> {
        crate::io::as_json(item)
    }

    fn database(&self) -> Result<Option<&Path>> {
        Ok(self.database.as_deref())
    }
}

impl std::fmt::Debug for TableWriter {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "TableWriter({})", self.insert.quoted_table())
    }
}
