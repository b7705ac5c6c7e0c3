//! The bulk insert of a step's own code.

use std::any::type_name;

use serde::Serialize;

use super::Db;
use crate::db::{BulkInsert, OnConflict, Reply, Table, TableName};
use crate::error::{Error, Result, fail};

const MAX_CACHED: usize = 64;

impl Db {
    /// Inserts each item as a row, as fast as a `TableWriter` and with its
    /// checks.
    ///
    /// The table is named as `table` or `schema.table`, and fields go to the columns of their
    /// names.
    ///
    /// # Errors
    ///
    /// A row that is refused gives a [`ConstraintViolation`](crate::error::ConstraintViolation). A
    /// fault that any row would meet, such as a missing column, gives an error that no `skip`
    /// hides.
    ///
    /// Outside a step, nothing is inserted then. In a step, some rows may have been: return the
    /// error, and the step takes them back.
    ///
    /// ```
    /// use batch_runtime::prelude::*;
    ///
    /// #[derive(serde::Serialize)]
    /// struct Book { id: i64, title: &'static str }
    ///
    /// let db = Database::open(":memory:")?.connect()?;
    /// db.execute_batch("CREATE TABLE books (id BIGINT PRIMARY KEY, title TEXT)")?;
    /// db.insert("books", &[Book { id: 1, title: "Emma" }, Book { id: 2, title: "Persuasion" }])?;
    /// assert_eq!(db.query_one::<u32>("SELECT count(*) FROM books", ())?, 2);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn insert<T: Serialize>(&self, table: &str, items: &[T]) -> Result<()> {
        if !self.is_in_transaction() {
            return self.transaction(|| self.insert(table, items));
        }
        let key = (table.to_owned(), type_name::<T>());
        let cached = self.inserts.borrow_mut().remove(&key);
        let mut bulk = cached.map_or_else(|| self.prepare_insert(table), Ok)?;
        let outcome = bulk
            .write(self, items, Reply::Now, None)
            .and_then(|omitted| {
                omitted
                    .into_iter()
                    .min_by_key(|(place, _)| *place)
                    .map_or(Ok(()), |(_, error)| Err(error))
            });
        let mut cache = self.inserts.borrow_mut();
        // Another error may mean that the table is no longer what it was.
        if cache.len() < MAX_CACHED && outcome.as_ref().err().is_none_or(Error::is_of_one_item) {
            cache.insert(key, bulk);
        }
        outcome
    }

    fn prepare_insert(&self, table: &str) -> Result<BulkInsert> {
        let name = TableName::parse(table);
        let Some(table) = Table::inspect(self, &name)? else {
            fail!("there is no table {name} in {}", self.database)
        };
        Ok(BulkInsert::new(name, table, OnConflict::Refuse))
    }

    /// For when a table, or what a name leads to, may have changed.
    pub(super) fn forget_tables(&self) {
        self.inserts.borrow_mut().clear();
    }
}
