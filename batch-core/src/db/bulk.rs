//! Inserting many items, for `TableWriter` and `Db::insert` alike.

use std::collections::HashSet;

use serde::Serialize;

use super::{Db, Insert, Load, OnConflict, Reply, Run, Table, TableName, for_each_run, place_of};
use crate::error::{Error, Result};
use crate::record::Rows;

/// A prepared insert into one table, for [`Chunk::insert`](crate::item::Chunk::insert).
#[derive(Default)]
pub struct BulkInsert {
    table: Table,
    insert: Insert,
    ignores_duplicates: bool,
    rows: Rows,
    /// The fields that the insert was planned for.
    planned: Vec<String>,
    /// The fields of all items so far, in lower case.
    fields: HashSet<String>,
}

impl BulkInsert {
    /// Inserts into `table` under this name. Its columns are checked when the first item shows the
    /// fields.
    pub fn new(name: TableName, table: Table, on_conflict: OnConflict) -> Self {
        Self {
            table,
            ignores_duplicates: matches!(on_conflict, OnConflict::Ignore(_)),
            insert: Insert {
                schema: name.schema,
                table: name.name,
                on_conflict,
                plan: None,
            },
            ..Self::default()
        }
    }

    /// Gives the place and error of each item that was left out. `reply` is for the last statement.
    pub(crate) fn write<T: Serialize>(
        &mut self,
        db: &Db,
        items: &[T],
        reply: Reply,
        mut load: Option<&mut Load>,
    ) -> Result<Vec<(usize, Error)>> {
        let mut omitted = Vec::new();
        let mut rows = std::mem::take(&mut self.rows);
        let written = for_each_run(items, &mut rows, db.dialect().insert_size(), |run| {
            let (rows, places) = match run {
                Run::Rows(rows, places) => (rows, places),
                Run::Unfit(place, error) => {
                    omitted.push((place, error));
                    return Ok(());
                }
            };
            let reply = if places.end == items.len() {
                reply
            } else {
                Reply::Now
            };
            let refused = self
                .insert_run(db, rows, reply)
                .map_err(|error| self.classify(db, error, rows, items))?;
            if let Some(load) = &mut load {
                let stored =
                    (0..rows.len()).filter(|row| refused.iter().all(|(other, _)| other != row));
                load.add(&self.table, (rows.len() - refused.len()) as u64);
                load.note_rows(
                    &self.table,
                    &self.insert.on_conflict,
                    rows,
                    stored,
                    |column| place_of(column, rows.names()),
                );
            }
            for (row, error) in refused {
                match self.classify(db, error, rows, items) {
                    error if error.is_of_one_item() => omitted.push((places.start + row, error)),
                    error => return Err(error),
                }
            }
            Ok(())
        });
        self.rows = rows;
        written.map(|()| omitted)
    }

    fn insert_run(&mut self, db: &Db, rows: &Rows, reply: Reply) -> Result<Vec<(usize, Error)>> {
        if self.planned != rows.names() {
            if self.ignores_duplicates {
                self.insert.on_conflict = self.table.ignoring_duplicates(db, rows.names())?;
            }
            self.planned = rows.names().to_vec();
            self.insert.plan = None;
            self.fields
                .extend(rows.names().iter().map(|name| name.to_ascii_lowercase()));
        }
        db.with_executor(|executor| executor.insert(&mut self.insert, rows, reply))
    }

    /// Makes an error fatal if no item could have avoided it.
    fn classify<T: Serialize>(&mut self, db: &Db, error: Error, rows: &Rows, items: &[T]) -> Error {
        self.table.classify(db, error, |column| {
            let column = column.to_ascii_lowercase();
            if !rows.has_fixed_fields() && !self.fields.contains(&column) {
                for item in items.iter().filter_map(|item| Rows::of(item).ok()) {
                    self.fields
                        .extend(item.names().iter().map(|name| name.to_ascii_lowercase()));
                }
            }
            self.fields.contains(&column)
                || rows
                    .omitted()
                    .iter()
                    .any(|name| name.eq_ignore_ascii_case(&column))
        })
    }
}
