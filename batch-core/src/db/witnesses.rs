//! A few of the rows that a step has written, to be looked for later. Unlike a count, they are
//! missed even if the table has other rows.

use serde::{Deserialize, Serialize};

use super::{Db, quote};
use crate::error::Result;
use crate::record::{Rows, Value};

/// Others may change or delete single rows, so only the absence of a whole group is a loss.
const GROUP_SIZE: usize = 3;
/// These two keep the checkpoint small.
const MAX_OTHER_COLUMNS: usize = 3;
const MAX_TEXT_BYTES: usize = 100;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Witnesses {
    /// The columns of a unique key, and some others if there is none or the rows are upserted.
    columns: Vec<String>,
    key_length: usize,
    first: Vec<Witness>,
    latest: Vec<Witness>,
}

/// A row's value in each of the columns, unless it cannot be looked for.
type Witness = Vec<Option<Cell>>;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(untagged)]
enum Cell {
    Int(i64),
    Text(String),
}

impl Cell {
    fn of(value: Value<'_>) -> Option<Self> {
        match value {
            Value::Int(number) => Some(Self::Int(number)),
            // A `varchar(n)` may cut spaces off.
            Value::Text(text) if text.len() <= MAX_TEXT_BYTES && !text.ends_with(' ') => {
                Some(Self::Text(text.into()))
            }
            _ if value.is_temporal() => Some(Self::Text(value.to_string())),
            _ => None,
        }
    }

    fn value(&self) -> Value<'_> {
        match self {
            Self::Int(number) => Value::Int(*number),
            Self::Text(text) => Value::Text(text),
        }
    }
}

/// What is known of the table since the witnesses were written.
#[derive(Clone, Copy)]
pub(super) struct History {
    /// Whether it may have been replaced or rewritten. If not, only a `DELETE` can have taken rows.
    pub is_replaced: bool,
    /// Whether the step's own statements may have deleted some.
    pub step_deletes: bool,
    /// How many rows may be scanned in a table without a key that was not replaced.
    pub max_scanned: u64,
}

impl Witnesses {
    pub fn new(key: &[String], others: impl Iterator<Item = String>) -> Self {
        let others = others
            .filter(|column| !key.contains(column))
            .take(MAX_OTHER_COLUMNS);
        Self {
            columns: key.iter().cloned().chain(others).collect(),
            key_length: key.len(),
            ..Self::default()
        }
    }

    pub fn is_empty(&self) -> bool {
        self.latest.is_empty()
    }

    /// Takes note of the rows at `stored`. `field_of` gives the place of a column's value in a row.
    pub fn note(
        &mut self,
        rows: &Rows,
        stored: impl DoubleEndedIterator<Item = usize> + Clone,
        field_of: impl Fn(&str) -> Option<usize>,
    ) {
        let fields: Vec<Option<usize>> =
            self.columns.iter().map(|column| field_of(column)).collect();
        let witness = |row| {
            let cells: Witness = fields
                .iter()
                .map(|field| Cell::of(rows.get(row, (*field)?)))
                .collect();
            let has_key = cells.iter().take(self.key_length).all(Option::is_some);
            (has_key && cells.iter().any(Option::is_some)).then_some(cells)
        };
        self.first.extend(
            stored
                .clone()
                .take(GROUP_SIZE.saturating_sub(self.first.len()))
                .filter_map(witness),
        );
        self.latest
            .splice(0..0, stored.rev().take(GROUP_SIZE).filter_map(witness));
        self.latest.truncate(GROUP_SIZE);
    }

    /// Which group the table has lost, if any.
    pub fn missing(&self, db: &Db, table: &str, history: History) -> Result<Option<&'static str>> {
        let History {
            is_replaced,
            step_deletes,
            max_scanned,
        } = history;
        let has_key = self.key_length > 0;
        let all = self.columns.len();
        // Early rows have had time to be updated, so as little of them is compared as will do.
        let key = if has_key || is_replaced {
            self.key_length.max(1)
        } else {
            all
        };
        let scan_limit = (!has_key && !is_replaced).then_some(max_scanned);
        // A single row may be deleted by anyone.
        let can_tell = is_replaced || !step_deletes && self.first.len() > 1;
        if can_tell && !step_deletes && !self.has_any(db, table, &self.first, key, scan_limit)? {
            return Ok(Some("first"));
        }
        // A table that was restored may have the keys of an upsert, with older values.
        let compared = if is_replaced { all } else { key };
        if can_tell
            && scan_limit.is_none()
            && !self.has_any(db, table, &self.latest, compared, None)?
        {
            return Ok(Some("latest"));
        }
        Ok(None)
    }

    /// Whether one of the group may be there, by its first `compared` columns. A table of
    /// `scan_limit` rows or more passes.
    fn has_any(
        &self,
        db: &Db,
        table: &str,
        group: &[Witness],
        compared: usize,
        scan_limit: Option<u64>,
    ) -> Result<bool> {
        let mut values = Vec::new();
        let mut matches = Vec::new();
        for witness in group {
            let mut equals = Vec::new();
            for (column, cell) in self.columns.iter().zip(witness).take(compared) {
                let Some(cell) = cell else { continue };
                values.push(cell.value());
                equals.push(format!(
                    "own.{} = {}",
                    quote(column),
                    db.dialect().placeholder(values.len())
                ));
            }
            matches.push(equals.join(" AND "));
        }
        let condition = matches.join(" OR ");
        let sql = match scan_limit {
            _ if group.is_empty() || scan_limit == Some(0) => return Ok(true),
            None => format!("SELECT 1 FROM {table} AS own WHERE {condition} LIMIT 1"),
            Some(limit) => format!(
                "SELECT 1 WHERE EXISTS (SELECT 1 FROM (SELECT * FROM {table} LIMIT {limit}) AS own WHERE {condition})
                    OR EXISTS (SELECT 1 FROM {table} LIMIT 1 OFFSET {limit} - 1)"
            ),
        };
        let mut found = Rows::default();
        // The query fails if a column has since been renamed or given another type, which is no
        // loss.
        Ok(db
            .probe(|executor| executor.query(&sql, &values, &mut found))?
            .is_some()
            || !found.is_empty())
    }
}
