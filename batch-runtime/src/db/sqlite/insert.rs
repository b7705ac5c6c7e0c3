//! Multi-row inserts that name the row which the database refuses.

use std::ops::Range;

use rusqlite::{Connection, ffi, limits::Limit};

use super::{classify, driver::storable};
use crate::db::{Insert, OnConflict, quote};
use crate::error::{Error, Result};
use crate::record::Rows;

/// More rows in one statement gain nothing, and cost more to bind again after a refusal.
const MOST_ROWS: usize = 50;

struct Plan {
    /// The statement for one row, for two, and so on.
    statements: Vec<String>,
    /// Whether `changes()` after a failed `INSERT OR FAIL` is the number of rows before the bad one.
    /// Triggers, foreign keys and conflict clauses all break that.
    names_rows: bool,
}

pub(super) fn run(
    connection: &Connection,
    insert: &mut Insert,
    rows: &Rows,
    refused: &mut Vec<(usize, Error)>,
) -> Result<()> {
    let plan = match insert.plan.take().and_then(|plan| plan.downcast::<Plan>().ok()) {
        Some(plan) => plan,
        None => Box::new(Plan::new(connection, insert, rows.names())?),
    };
    let outcome = plan.insert_all(connection, rows, refused);
    insert.plan = Some(plan);
    outcome
}

impl Plan {
    fn new(connection: &Connection, insert: &Insert, fields: &[String]) -> Result<Self> {
        let (table, schema) = (insert.table.as_str(), insert.schema.as_deref());
        let columns: Vec<String> = connection
            .prepare("SELECT name FROM pragma_table_info(?1, ?2)")
            .and_then(|mut query| query.query_map((table, schema), |row| row.get(0))?.collect())
            .map_err(classify)?;
        let columns: Vec<&str> =
            insert.match_columns(fields, &columns)?.into_iter().map(|place| columns[place].as_str()).collect();
        let is_plain = "SELECT count(*) = 1 AND min(type = 'table' AND sql NOT LIKE '%CONFLICT%' AND sql NOT LIKE '%REFERENCES%' \
                                                    AND sql NOT LIKE 'CREATE VIRTUAL%') \
                        FROM (SELECT * FROM sqlite_schema UNION ALL SELECT * FROM sqlite_temp_schema) \
                        WHERE tbl_name = ?1 COLLATE NOCASE AND type <> 'index'";
        let names_rows = schema.is_none_or(|schema| schema == "main")
            && matches!(insert.on_conflict, OnConflict::Refuse)
            && connection.query_row(is_plain, [table], |row| row.get(0)).map_err(classify)?;

        let verb = if names_rows { "INSERT OR FAIL" } else { "INSERT" };
        let names = columns.iter().map(|column| quote(column)).collect::<Vec<_>>().join(",");
        let (table, clause) = (insert.quoted_table(), insert.conflict_clause(&columns));
        let row = format!("({})", vec!["?"; columns.len()].join(","));
        let most_values = connection.limit(Limit::SQLITE_LIMIT_VARIABLE_NUMBER).map_err(classify)? as usize;
        let statement =
            |count| format!("{verb} INTO {table}({names}) VALUES {}{clause}", vec![row.as_str(); count].join(","));
        let statements = (1..=(most_values.min(2000) / columns.len()).clamp(1, MOST_ROWS)).map(statement).collect();
        Ok(Self { statements, names_rows })
    }

    fn insert_all(&self, connection: &Connection, rows: &Rows, refused: &mut Vec<(usize, Error)>) -> Result<()> {
        let mut next = 0;
        while next < rows.len() {
            let batch = next..rows.len().min(next + self.statements.len());
            next = match self.insert(connection, rows, batch.clone(), refused)? {
                Some(bad_row) => bad_row + 1,
                None => batch.end,
            };
        }
        Ok(())
    }

    /// Inserts rows up to the first that is refused, and returns that one.
    fn insert(
        &self,
        connection: &Connection,
        rows: &Rows,
        batch: Range<usize>,
        refused: &mut Vec<(usize, Error)>,
    ) -> Result<Option<usize>> {
        if batch.is_empty() {
            return Ok(None);
        }
        let mut statement = connection.prepare_cached(&self.statements[batch.len() - 1]).map_err(classify)?;
        for (index, value) in rows.values(batch.clone()).enumerate() {
            match storable(value) {
                Ok(value) => statement.raw_bind_parameter(index + 1, value).map_err(classify)?,
                Err(unfit) => {
                    let (row, column) =
                        (batch.start + index / rows.names().len(), &rows.names()[index % rows.names().len()]);
                    let earlier = self.insert(connection, rows, batch.start..row, refused)?;
                    if earlier.is_none() {
                        refused.push((row, Error::from(unfit).context(format_args!("column `{column}`"))));
                    }
                    return Ok(earlier.or(Some(row)));
                }
            }
        }
        match statement.raw_execute() {
            Ok(_) => Ok(None),
            Err(error) if self.names_rows && obeys_or_fail(&error) => {
                let row = batch.start + connection.changes() as usize;
                refused.push((row, classify(error)));
                Ok(Some(row))
            }
            Err(error) => Err(classify(error)),
        }
    }
}

/// `OR FAIL` governs only these constraints; a type error aborts the statement whatever it says.
fn obeys_or_fail(error: &rusqlite::Error) -> bool {
    matches!(
        error.sqlite_error().map(|error| error.extended_code.get()),
        Some(
            ffi::SQLITE_CONSTRAINT_UNIQUE
                | ffi::SQLITE_CONSTRAINT_PRIMARYKEY
                | ffi::SQLITE_CONSTRAINT_ROWID
                | ffi::SQLITE_CONSTRAINT_NOTNULL
                | ffi::SQLITE_CONSTRAINT_CHECK
        )
    )
}
