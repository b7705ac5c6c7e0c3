use std::path::{Path, PathBuf};

use serde::Serialize;

use super::{Columns, for_each_run};
use crate::db::{Dialect, Insert, OnConflict, Op, Reply};
use crate::error::Result;
use crate::item::{Chunk, Effects, WriteSetup, Writer};
use crate::record::Rows;

/// Inserts each item as a row, with its fields in the columns of the same names.
///
/// A list, map or struct in a field is stored as JSON, or as an array where the column is one. A
/// field left out by `skip_serializing_if` takes the column's default.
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
        Self { insert, database: None, rows: Rows::default(), planned: Vec::new() }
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

    /// Writes to another database than the repository's. The step's checkpoint is then kept there too.
    pub fn database(self, location: impl AsRef<Path>) -> Self {
        Self { database: Some(location.as_ref().to_owned()), ..self }
    }
}

impl<T: Serialize> Writer<T> for TableWriter {
    type Checkpoint = ();

    fn effects(&self) -> Effects {
        Effects::Database
    }

    fn open(&mut self, _: Option<()>, setup: &WriteSetup<'_>) -> Result<()> {
        self.insert.plan = None;
        self.insert.check_table(setup.db())
    }

    fn write(&mut self, items: &[T], chunk: &mut Chunk<'_>) -> Result<()> {
        // SQLite is fastest on rows that are still in the cache, PostgreSQL with few round trips.
        let most_bytes = if chunk.db().dialect() == Dialect::Sqlite { 256 << 10 } else { 8 << 20 };
        for_each_run(items, &mut self.rows, most_bytes, chunk, |rows, run, chunk| {
            if self.planned != rows.names() {
                (self.planned, self.insert.plan) = (rows.names().to_vec(), None);
            }
            let (mut refused, reply) = (Vec::new(), if run.end == items.len() { chunk.reply } else { Reply::Now });
            chunk.db().run(Op::Insert { insert: &mut self.insert, rows, refused: &mut refused, reply })?;
            refused.into_iter().for_each(|(row, error)| chunk.omit(run.start + row, error));
            Ok(())
        })
    }

    fn checkpoint(&mut self, _: bool) -> Result<()> {
        Ok(())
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

    fn may_fail_late(&self) -> bool {
        true
    }
}

impl std::fmt::Debug for TableWriter {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "TableWriter({})", self.insert.quoted_table())
    }
}
