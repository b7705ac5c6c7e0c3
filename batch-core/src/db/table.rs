//! What a writer needs to know of its table, to tell a fault of the table from that of a row.

use std::fmt;

use super::sql::{is_any, unquoted, words};
use super::{Db, OnConflict, View, quote};
use crate::error::{Error, Result, fail};
use crate::record::Rows;

/// Views may be defined in a circle.
pub const MAX_VIEW_DEPTH: usize = 8;

/// A table's name, unquoted.
#[derive(Debug, Clone, Default)]
pub struct TableName {
    /// Its schema, if that is named.
    pub schema: Option<String>,
    /// Its own name.
    pub name: String,
}

impl TableName {
    /// Reads `table` or `schema.table`.
    pub fn parse(text: &str) -> Self {
        match text.split_once('.') {
            Some((schema, name)) => Self {
                schema: Some(schema.to_owned()),
                name: name.to_owned(),
            },
            None => Self {
                schema: None,
                name: text.to_owned(),
            },
        }
    }
}

/// Prints as SQL.
impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.schema
            .iter()
            .try_for_each(|schema| write!(f, "{}.", quote(schema)))?;
        f.write_str(&quote(&self.name))
    }
}

/// What a column does to the values that are stored in it.
pub trait Conversion: Send {
    /// The first row whose value in this field would not come back equal, and why.
    fn first_changed(&self, rows: &Rows, field: usize) -> Option<(usize, &'static str)>;
}

/// What a writer needs to know of a table.
#[derive(Default)]
pub struct Table {
    /// With its schema, where a search path could lead to another.
    pub name: TableName,
    /// The table that holds its rows: itself, or the one under a view. A virtual or foreign table
    /// has none.
    pub storage: Option<TableName>,
    /// False if a trigger, a rule or a conflict clause may drop, change or replace rows.
    pub keeps_every_row: bool,
    /// The columns that take a value, in order.
    pub columns: Vec<String>,
    /// That of each column, in a database that changes values without saying so.
    pub conversions: Vec<Box<dyn Conversion>>,
    /// The columns in which `=` finds a value as it was written.
    pub comparable: Vec<String>,
    /// The columns of each unique key. One that is more than a list of columns is empty.
    pub unique_keys: Vec<Vec<String>>,
    /// The columns that a sequence fills.
    pub serials: Vec<String>,
    /// The rules that a row can break, each with the columns that it looks at.
    pub rules: Vec<(String, Vec<String>)>,
}

impl Table {
    /// Gives `None` if there is no such table or view.
    pub fn inspect(db: &Db, name: &TableName) -> Result<Option<Self>> {
        Self::inspect_at_depth(db, name, 0)
    }

    fn inspect_at_depth(db: &Db, name: &TableName, depth: usize) -> Result<Option<Self>> {
        let Some(mut table) = db.catalog().table(db, name)? else {
            return Ok(None);
        };
        if table.storage.is_none()
            && depth < MAX_VIEW_DEPTH
            && let Some(view) = db.catalog().view(db, name)?
            && let Some(source) = &view.source
            && let Some(source) = Self::inspect_at_depth(db, source, depth + 1)?
        {
            table.look_through(db, &view, source);
        }
        Ok(Some(table))
    }

    /// Takes over what holds of a view's source, for the columns that the view does not rename.
    fn look_through(&mut self, db: &Db, view: &View, source: Self) {
        self.storage = source.storage;
        self.keeps_every_row = view.passes_rows && source.keeps_every_row;
        if !view.passes_rows {
            return;
        }
        let words = words(&view.query, db.dialect());
        let aliases = words.windows(3).filter(|three| is_any(three[1], &["as"]));
        let renamed: Vec<String> = aliases
            .flat_map(|three| [three[0], three[2]])
            .map(|word| unquoted(word, db.dialect()))
            .collect();
        let is_plain = |column: &String| !renamed.contains(column);
        let if_plain = |key: Vec<String>| {
            if key.iter().all(is_plain) {
                key
            } else {
                Vec::new()
            }
        };
        self.comparable = source.comparable.into_iter().filter(is_plain).collect();
        self.serials = source.serials.into_iter().filter(is_plain).collect();
        self.unique_keys = source.unique_keys.into_iter().map(if_plain).collect();
        self.rules.retain(|(rule, _)| rule != "policy");
        self.rules.extend(
            source
                .rules
                .into_iter()
                .filter(|(_, columns)| columns.iter().all(is_plain)),
        );
    }

    /// Makes an error fatal if it breaks a rule on columns that are not filled: any row would break
    /// it.
    pub fn classify(
        &self,
        db: &Db,
        error: Error,
        mut is_filled: impl FnMut(&str) -> bool,
    ) -> Error {
        let broken = db.catalog().broken_rules(&error);
        let mut rules = self.rules.iter().filter(|(rule, _)| broken.contains(rule));
        let Some((rule, columns)) =
            rules.find(|(_, columns)| !columns.iter().any(|column| is_filled(column)))
        else {
            return error;
        };
        let why = match (rule.split(' ').next(), &columns[..]) {
            (Some("policy"), []) => {
                "its row-level security looks at none of a row's columns; give this user a policy"
            }
            (Some("partition"), []) => "it has no partitions; create them",
            (Some("trigger"), []) => "a trigger refuses the statement itself",
            (_, []) => "a literal of the statement does not fit its column",
            _ => &format!(
                "no field fills `{}`; add such a field, or give the column a default or a sequence \
                 that works",
                columns.join("`, `")
            ),
        };
        error
            .context(format_args!(
                "table {} refuses rows whatever they hold, as {why}",
                self.name
            ))
            .fatal()
    }

    /// How to ignore duplicates of these fields, and not also the rows that get a taken value from
    /// a sequence.
    pub fn ignoring_duplicates(&self, db: &Db, fields: &[String]) -> Result<OnConflict> {
        let is_filled = |column: &String| {
            fields
                .iter()
                .any(|field| field.eq_ignore_ascii_case(column))
        };
        let is_serial = |column: &String| self.serials.contains(column) && !is_filled(column);
        let (serial_keys, others): (Vec<_>, Vec<_>) = self
            .unique_keys
            .iter()
            .partition(|key| key.iter().any(is_serial));
        // Naming a key takes the right to read it.
        let can_name = |key: &[String]| {
            !key.is_empty() && key.iter().all(|column| self.comparable.contains(column))
        };
        match (&serial_keys[..], &others[..]) {
            ([], _) => {}
            (_, []) => return Ok(OnConflict::Refuse),
            (_, [only]) if can_name(only) => return Ok(OnConflict::Ignore(only.to_vec())),
            _ => {}
        }
        for column in serial_keys
            .into_iter()
            .flatten()
            .filter(|column| is_serial(column))
        {
            if db.catalog().is_sequence_behind(
                db,
                self.storage.as_ref().unwrap_or(&self.name),
                column,
            )? {
                fail!(
                    "the sequence of column `{column}` of table {} is behind, so new rows would \
                     be ignored as duplicates; move it past the column's greatest value with \
                     setval",
                    self.name
                );
            }
        }
        Ok(OnConflict::Ignore(Vec::new()))
    }
}
