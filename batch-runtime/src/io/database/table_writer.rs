use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::{Columns, for_each_run};
use crate::db::{Db, Dialect, Insert, Load, Loaded, OnConflict, Op, Reply, Table, TableName, place_of};
use crate::error::{Error, Result, fail};
use crate::item::{Chunk, Effects, Summary, WriteSetup, Writer};
use crate::record::Rows;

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
    name: TableName,
    on_conflict: OnConflict,
    /// What the name led to when the step opened.
    table: Table,
    insert: Insert,
    database: Option<PathBuf>,
    rows: Rows,
    /// The fields that the insert was planned for.
    planned: Vec<String>,
    /// The fields of all items so far, in lower case.
    fields: HashSet<String>,
    load: Load,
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
        Self {
            name: TableName { schema: schema.map(str::to_owned), name: table.to_owned() },
            on_conflict: OnConflict::Refuse,
            table: Table::default(),
            insert: Insert::default(),
            database: None,
            rows: Rows::default(),
            planned: Vec::new(),
            fields: HashSet::new(),
            load: Load::default(),
        }
    }

    /// Updates the row that has the same values in these columns, which need a unique index.
    pub fn upsert(mut self, key: impl Columns) -> Self {
        self.on_conflict = OnConflict::Update(key.names());
        self
    }

    /// Leaves an existing row with the same key as it is. The item still counts as written.
    pub fn ignore_duplicates(mut self) -> Self {
        self.on_conflict = OnConflict::Ignore(Vec::new());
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
            if let OnConflict::Ignore(_) = self.on_conflict {
                self.insert.on_conflict = self.table.ignoring_duplicates(chunk.db(), rows.names())?;
            }
            self.planned = rows.names().to_vec();
            self.insert.plan = None;
            self.fields.extend(rows.names().iter().map(|name| name.to_ascii_lowercase()));
        }
        let mut refused = Vec::new();
        chunk.db().run(Op::Insert { insert: &mut self.insert, rows, refused: &mut refused, reply })?;
        self.load.add(&self.table, (rows.len() - refused.len()) as u64);
        let stored = (0..rows.len()).filter(|row| refused.iter().all(|(other, _)| other != row));
        let field_of = |column: &str| place_of(column, rows.names());
        self.load.note_rows(&self.table, &self.insert.on_conflict, rows, stored, field_of);
        Ok(refused)
    }

    /// Makes an error fatal if no item could have avoided it.
    fn judge<T: Serialize>(&mut self, db: &Db, error: Error, rows: &Rows, items: &[T]) -> Error {
        self.table.judge(db, error, |column| {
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
        let Some(table) = Table::inspect(db, &self.name)? else {
            fail!(
                "there is no table {} in {}; create it in an earlier step. If that step has completed and the table \
                 was lost since, begin again with --new-instance, which runs it again",
                self.name,
                db.database()
            );
        };
        let TableName { schema, name } = table.name.clone();
        self.insert = Insert { schema, table: name, on_conflict: self.on_conflict.clone(), plan: None };
        self.planned.clear();
        self.table = table;
        self.load.is_sensitive = setup.context().identity.sensitive;
        self.load.open(db, &self.table, checkpoint, matches!(self.on_conflict, OnConflict::Refuse))
    }

    fn write(&mut self, items: &[T], chunk: &mut Chunk<'_>) -> Result<()> {
        // SQLite is fastest on rows that are still in the cache, PostgreSQL with few round trips.
        let max_bytes = if chunk.db().dialect() == Dialect::Sqlite { 256 << 10 } else { 8 << 20 };
        let may_count = self.load.is_count_due(items.len() as u64);
        let mut rows = std::mem::take(&mut self.rows);
        let written = for_each_run(items, &mut rows, max_bytes, chunk, |rows, run, chunk| {
            let reply = if run.end == items.len() && !may_count { chunk.reply } else { Reply::Now };
            chunk.is_unanswered |= reply != Reply::Now && chunk.db().dialect() == Dialect::Postgres;
            for (row, error) in
                self.insert_run(rows, chunk, reply).map_err(|error| self.judge(chunk.db(), error, rows, items))?
            {
                match self.judge(chunk.db(), error, rows, items) {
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
        format!("table {}", self.name)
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
        write!(f, "TableWriter({})", self.name)
    }
}
