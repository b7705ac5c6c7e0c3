use std::any::Any;

use super::{Db, Dialect, quote};
use crate::error::{Result, fail};

/// What to do with a row whose key exists.
#[derive(Debug, Clone, Default)]
pub(crate) enum OnConflict {
    #[default]
    Refuse,
    Ignore,
    /// Update the row that has the same values in these columns.
    Update(Vec<String>),
}

/// Rows for one table, with the driver's plan for them.
pub(crate) struct Insert {
    pub schema: Option<String>,
    pub table: String,
    pub on_conflict: OnConflict,
    /// Made at the first insert; drop it when the fields change.
    pub plan: Option<Box<dyn Any + Send>>,
}

impl Insert {
    /// Fails early if the table is missing. Its columns are checked when the first item shows the fields.
    pub fn check_table(&self, db: &Db) -> Result<()> {
        let exists: bool = match db.dialect() {
            Dialect::Sqlite => {
                db.query_one("SELECT count(*) > 0 FROM pragma_table_info(?, ?)", (&self.table, &self.schema))?
            }
            Dialect::Postgres => db.query_one("SELECT to_regclass(?) IS NOT NULL", self.quoted_table())?,
        };
        if !exists {
            fail!("there is no table {} in {}; create it in an earlier step", self.quoted_table(), db.database());
        }
        Ok(())
    }

    pub fn quoted_table(&self) -> String {
        self.schema.iter().chain([&self.table]).map(|part| quote(part)).collect::<Vec<_>>().join(".")
    }

    /// The place of each field among the table's columns.
    pub(super) fn match_columns(&self, fields: &[String], columns: &[String]) -> Result<Vec<usize>> {
        let table = &self.table;

        if fields.is_empty() || fields.iter().any(String::is_empty) {
            fail!("the items for table `{table}` must be structs or maps, whose field names are the columns");
        }
        let place = |field: &String| {
            let exact = columns.iter().position(|column| column == field);
            match exact.or_else(|| columns.iter().position(|column| column.eq_ignore_ascii_case(field))) {
                Some(place) => Ok(place),
                None => fail!(
                    "the field `{field}` has no column in table `{table}`, whose columns are {}; \
                     add the column, or mark the field #[serde(rename = \"..\")] or #[serde(skip)]",
                    columns.join(", ")
                ),
            }
        };
        fields.iter().map(place).collect()
    }

    /// The `ON CONFLICT` clause, which both databases spell alike.
    pub(super) fn conflict_clause(&self, columns: &[&str]) -> String {
        let OnConflict::Update(keys) = &self.on_conflict else {
            return if matches!(self.on_conflict, OnConflict::Ignore) { " ON CONFLICT DO NOTHING" } else { "" }
                .to_owned();
        };
        let others = columns.iter().filter(|column| !keys.iter().any(|key| key.eq_ignore_ascii_case(column)));
        let changes: Vec<String> = others.map(|column| format!("{0} = excluded.{0}", quote(column))).collect();
        let action =
            if changes.is_empty() { "NOTHING".to_owned() } else { format!("UPDATE SET {}", changes.join(", ")) };
        format!(" ON CONFLICT ({}) DO {action}", keys.iter().map(|key| quote(key)).collect::<Vec<_>>().join(", "))
    }
}
