use std::any::Any;

use super::{TableName, quote};
use crate::error::{Result, fail};

/// What to do with a row whose key exists.
#[derive(Debug, Clone, Default)]
pub enum OnConflict {
    /// Refuse the row.
    #[default]
    Refuse,
    /// Keep the row that has the same values in these columns or, if none is named, in any unique
    /// key.
    Ignore(Vec<String>),
    /// Update the row that has the same values in these columns.
    Update(Vec<String>),
}

/// Rows for one table, with the driver's plan for them.
#[derive(Default)]
pub struct Insert {
    /// The table's schema, if it is named.
    pub schema: Option<String>,
    /// The table's name, unquoted.
    pub table: String,
    /// What to do with a row whose key exists.
    pub on_conflict: OnConflict,
    /// Made at the first insert; drop it when the fields change.
    pub plan: Option<Box<dyn Any + Send>>,
}

impl Insert {
    /// The table, with its schema.
    pub fn table_name(&self) -> TableName {
        TableName {
            schema: self.schema.clone(),
            name: self.table.clone(),
        }
    }

    /// The table as SQL.
    pub fn quoted_table(&self) -> String {
        self.table_name().to_string()
    }

    /// The place of each field among the table's columns.
    pub fn match_columns(&self, fields: &[String], columns: &[String]) -> Result<Vec<usize>> {
        let table = &self.table;

        if fields.is_empty() || fields.iter().any(String::is_empty) {
            fail!(
                "the items for table `{table}` must be structs or maps, whose field names are the \
                 columns"
            );
        }
        let place = |field: &String| match place_of(field, columns) {
            Some(place) => Ok(place),
            None => fail!(
                "the field `{field}` has no column in table `{table}`, whose columns are {}; add the \
                 column, or rename the field or leave it out, in a struct with #[serde(rename = \
                 \"..\")] or #[serde(skip)]",
                columns.join(", ")
            ),
        };
        let places: Vec<usize> = fields.iter().map(place).collect::<Result<_>>()?;
        let mut filled_by = vec![None; columns.len()];
        for (field, &place) in fields.iter().zip(&places) {
            if let Some(other) = filled_by[place].replace(field) {
                fail!(
                    "the fields `{other}` and `{field}` would both fill the column `{}` of table \
                     `{table}`; rename one, or leave it out",
                    columns[place]
                );
            }
        }
        Ok(places)
    }

    /// An upsert's key, spelled as among the table's columns.
    pub fn key<'a>(&'a self, columns: &'a [String]) -> Vec<&'a str> {
        let OnConflict::Update(key) = &self.on_conflict else {
            return Vec::new();
        };
        key.iter()
            .map(|part| {
                place_of(part, columns)
                    .map_or(part, |place| &columns[place])
                    .as_str()
            })
            .collect()
    }

    /// The `ON CONFLICT` clause, for a database that has one.
    pub fn conflict_clause(&self, filled: &[&str], key: &[&str]) -> String {
        match &self.on_conflict {
            OnConflict::Refuse => String::new(),
            OnConflict::Ignore(key) if key.is_empty() => " ON CONFLICT DO NOTHING".to_owned(),
            OnConflict::Ignore(key) => {
                let key: Vec<String> = key.iter().map(|part| quote(part)).collect();
                format!(" ON CONFLICT ({}) DO NOTHING", key.join(", "))
            }
            OnConflict::Update(_) => {
                let others = filled.iter().filter(|column| !key.contains(column));
                let changes: Vec<String> = others
                    .map(|column| format!("{0} = excluded.{0}", quote(column)))
                    .collect();
                let action = if changes.is_empty() {
                    "NOTHING".to_owned()
                } else {
                    format!("UPDATE SET {}", changes.join(", "))
                };
                let key: Vec<String> = key.iter().map(|part| quote(part)).collect();
                format!(" ON CONFLICT ({}) DO {action}", key.join(", "))
            }
        }
    }
}

/// The column of this name, or else of this name in another letter case.
pub fn place_of(name: &str, columns: &[String]) -> Option<usize> {
    let exact = columns.iter().position(|column| column == name);
    exact.or_else(|| {
        columns
            .iter()
            .position(|column| column.eq_ignore_ascii_case(name))
    })
}
