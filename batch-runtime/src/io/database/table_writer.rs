use std::path::{Path, PathBuf};

use batch_core::db::{BulkInsert, Load, Loaded, OnConflict, Table, TableName};
use batch_core::error::{Remedy, Result, fail};
use batch_core::item::{Chunk, Effects, Summary, WriteSetup, Writer};
use batch_core::record::Columns;
use serde::Serialize;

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
    database: Option<PathBuf>,
    bulk: BulkInsert,
    load: Load,
}

impl TableWriter {
    /// Writes to a table, named as `table` or `schema.table`. Both parts are quoted, so their
    /// letter case counts.
    pub fn new(table: &str) -> Self {
        let TableName { schema, name } = TableName::parse(table);
        Self::in_schema(schema.as_deref(), &name)
    }

    /// As [`new`](Self::new), for a name that has a dot in it.
    pub fn in_schema(schema: Option<&str>, table: &str) -> Self {
        Self {
            name: TableName {
                schema: schema.map(str::to_owned),
                name: table.to_owned(),
            },
            on_conflict: OnConflict::Refuse,
            database: None,
            bulk: BulkInsert::default(),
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

    /// Writes to another database than the repository's. The step's checkpoint is then kept there
    /// too.
    pub fn database(self, location: impl AsRef<Path>) -> Self {
        Self {
            database: Some(location.as_ref().to_owned()),
            ..self
        }
    }
}

impl<T: Serialize> Writer<T> for TableWriter {
    type Checkpoint = Loaded;

    fn effects(&self) -> Effects {
        Effects::Database
    }

    fn open(&mut self, checkpoint: Option<Loaded>, setup: &WriteSetup<'_>) -> Result<()> {
        let db = setup.db_at(self.database.as_deref())?;
        let Some(table) = Table::inspect(db, &self.name)? else {
            fail!(
                "there is no table {} in {}; create it in an earlier step. If that step has \
                 completed and the table was lost since, begin again with {new_instance}, which \
                 runs it again",
                self.name,
                db.database(),
                new_instance = Remedy::NewInstance
            );
        };
        self.load.is_sensitive = setup.context().is_sensitive();
        self.load.open(
            db,
            &table,
            checkpoint,
            matches!(self.on_conflict, OnConflict::Refuse),
        )?;
        // Under its full name, so that no change of the search path leads to another.
        self.bulk = BulkInsert::new(table.name.clone(), table, self.on_conflict.clone());
        Ok(())
    }

    fn write(&mut self, items: &[T], chunk: &mut Chunk<'_>) -> Result<()> {
        chunk.insert(&mut self.bulk, items, &mut self.load)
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
        batch_core::item::preview_as_json(item)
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
