//! Refusing a query or a key by which paging would lose or reorder rows.

use batch_core::db::Db;
use batch_core::error::{Result, fail};
use batch_core::record::{Rows, Value};

use super::Pages;
use crate::io::database::key::KeyBounds;
use crate::io::database::{order_by, views};

impl Pages {
    /// Rows come in the order of the key, so any other order would be overridden without a word.
    pub fn refuse_other_order(&self, db: &Db) -> Result<()> {
        let sql = views::expand(db, &self.statement.sql)?;
        let Some(order) = order_by::conflict(&sql, self.dialect, &self.columns, &self.places)
        else {
            return Ok(());
        };
        fail!(
            "the query, or a view in it, has `ORDER BY {order}`, but its rows are read in \
             ascending order of the key {}. To get that order, select its terms as columns and \
             put them first in .unique_key([..]); for DESC, select the negated value. If the \
             order does not matter, or only picks rows for a LIMIT, add .ignore_order_by()",
            self.key_name()
        )
    }

    /// A comparison leaves out rows whose key is NULL, and they would be lost without a word.
    pub fn refuse_null_keys(&self, db: &Db) -> Result<()> {
        let is_null = self
            .names
            .iter()
            .map(|name| format!("{name} IS NULL"))
            .collect::<Vec<_>>()
            .join(" OR ");
        if !self
            .ask(db, &KeyBounds::default(), |from| {
                format!("SELECT 1 {from} AND ({is_null}) LIMIT 1")
            })?
            .is_empty()
        {
            return self.null_key();
        }
        Ok(())
    }

    fn null_key<T>(&self) -> Result<T> {
        let key = self.key_name();
        fail!(
            "the key {key} is NULL in some rows; choose a key that every row has, or leave those \
             rows out"
        )
    }

    /// Refuses a key that could not be sent back to mark a row's place.
    pub(super) fn check_keys(&self, db: &Db, rows: &Rows) -> Result<()> {
        if self.key_values(rows).any(|value| value == Value::Null) {
            return self.null_key();
        }
        let is_raw_text =
            |row| (0..self.places.len()).any(|part| self.is_raw_text(rows, row, part));
        if (0..rows.len()).any(is_raw_text)
            && db.query_one::<String>("PRAGMA encoding", ())? != "UTF-8"
        {
            fail!(
                "the key {} has text that is not valid UTF-16; fix that row, or choose another key",
                self.key_name()
            );
        }
        Ok(())
    }
}
