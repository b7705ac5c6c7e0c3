//! Multi-row inserts that name the row which the database refuses.

use std::cmp::Ordering;
use std::ops::Range;

use batch_core::db::sql::quote;
use batch_core::db::{Insert, OnConflict};
use batch_core::error::{ConstraintViolation, Error, Result};
use batch_core::record::{Rows, Value};
use rusqlite::limits::Limit;
use rusqlite::{Connection, Statement, ffi};

use super::bind::bind;
use super::versions::{MayFail, extended_code};
use super::{Affinity, classify};

/// More rows in one statement gain nothing, and cost more to bind again after a refusal.
const MAX_ROWS: usize = 50;

/// After this many good rows, statements of one row give way to those of many again.
const ROWS_TO_FORGET: usize = 200;

/// How the row at fault is known when a statement fails.
#[derive(PartialEq)]
enum Blame {
    /// `changes()` after a failed `INSERT OR FAIL` is the number of rows before the bad one.
    ByCount,
    /// A foreign key or `DO NOTHING` breaks that count, but a failed statement leaves no trace.
    OneByOne,
    /// A trigger, an upsert or a conflict clause may leave one, so it takes a savepoint.
    Unknown,
}

struct Plan {
    /// The statement for one row, for two, and so on.
    statements: Vec<String>,
    blame: Blame,
    /// The name and affinity of each field's column.
    columns: Vec<(String, Affinity)>,
    /// The fields that lead the table's key or an index.
    indexed: Vec<usize>,
    /// How many more rows go one by one, since one was refused.
    single_rows_left: usize,
}

pub(super) fn run(
    connection: &Connection,
    insert: &mut Insert,
    rows: &Rows,
    refused: &mut Vec<(usize, Error)>,
) -> Result<()> {
    let mut plan = match insert
        .plan
        .take()
        .and_then(|plan| plan.downcast::<Plan>().ok())
    {
        Some(plan) => plan,
        None => Box::new(Plan::new(connection, insert, rows)?),
    };
    let outcome = plan.insert_all(connection, rows, refused);
    insert.plan = Some(plan);
    outcome
}

impl Plan {
    fn new(connection: &Connection, insert: &Insert, rows: &Rows) -> Result<Self> {
        let table = insert.table.as_str();
        let schema = insert.schema.as_deref();
        let texts = |sql: &str| -> Result<Vec<String>> {
            let mut query = connection.prepare(sql).map_err(classify)?;
            query
                .query_map((table, schema), |row| row.get(0))
                .and_then(Iterator::collect)
                .map_err(classify)
        };
        let mut query = connection.prepare(Affinity::COLUMNS).map_err(classify)?;
        let column = |row: &rusqlite::Row<'_>| {
            Ok((
                row.get(0)?,
                Affinity::of(&row.get::<_, String>(1)?, row.get(2)?),
            ))
        };
        let (all, affinities): (Vec<String>, Vec<Affinity>) = query
            .query_map((table, schema), column)
            .and_then(Iterator::collect)
            .map_err(classify)?;
        let places = insert.match_columns(rows.names(), &all)?;
        let columns: Vec<&str> = places.iter().map(|&place| all[place].as_str()).collect();
        let leading = texts(
            "SELECT name FROM pragma_table_info(?1, ?2) WHERE pk = 1 UNION SELECT part.name FROM \
             pragma_index_list(?1, ?2) AS list, pragma_index_info(list.name, ?2) AS part WHERE \
             seqno = 0 AND part.name IS NOT NULL",
        )?;
        // In one statement a row may refer to a later one, so such a table's statements are not
        // made smaller.
        let refers_to_itself =
            !texts(r#"SELECT "table" FROM pragma_foreign_key_list(?1, ?2) WHERE "table" = ?1 COLLATE NOCASE"#)?
                .is_empty();
        let is_indexed =
            |field: &usize| !refers_to_itself && leading.iter().any(|name| name == columns[*field]);
        let indexed = (0..columns.len()).filter(is_indexed).collect();
        let definitions = texts(
            "SELECT upper(sql) FROM (SELECT * FROM sqlite_schema UNION ALL SELECT * FROM \
             sqlite_temp_schema) WHERE tbl_name = ?1 COLLATE NOCASE AND type <> 'index' AND \
             coalesce(?2, 'main') = 'main'",
        )?;
        let blame = match (&definitions[..], &insert.on_conflict) {
            ([only], _)
                if !only.starts_with("CREATE TABLE")
                    || only.contains("CONFLICT")
                    || refers_to_itself =>
            {
                Blame::Unknown
            }
            ([only], OnConflict::Refuse) if !only.contains("REFERENCES") => Blame::ByCount,
            // An update can cascade to tables that have triggers.
            ([_], OnConflict::Refuse | OnConflict::Ignore(_)) => Blame::OneByOne,
            _ => Blame::Unknown,
        };

        let verb = if blame == Blame::ByCount {
            "INSERT OR FAIL"
        } else {
            "INSERT"
        };
        let names = columns
            .iter()
            .map(|column| quote(column))
            .collect::<Vec<_>>()
            .join(",");
        let table = insert.quoted_table();
        let clause = insert.conflict_clause(&columns, &insert.key(&all));
        let row = format!("({})", vec!["?"; columns.len()].join(","));
        let max_values = connection
            .limit(Limit::SQLITE_LIMIT_VARIABLE_NUMBER)
            .into_result()? as usize;
        let statement = |count| {
            format!(
                "{verb} INTO {table}({names}) VALUES {}{clause}",
                vec![row.as_str(); count].join(",")
            )
        };
        let statements = (1..=(max_values.min(2000) / columns.len()).clamp(1, MAX_ROWS))
            .map(statement)
            .collect();
        let column = |(field, &place): (usize, &usize)| {
            let affinity = affinities[place];
            (
                all[place].clone(),
                if rows.holds_decimals(field) {
                    affinity.for_decimals()
                } else {
                    affinity
                },
            )
        };
        let columns = places.iter().enumerate().map(column).collect();
        Ok(Self {
            statements,
            blame,
            columns,
            indexed,
            single_rows_left: 0,
        })
    }

    fn insert_all(
        &mut self,
        connection: &Connection,
        rows: &Rows,
        refused: &mut Vec<(usize, Error)>,
    ) -> Result<()> {
        let most = if self.indexed.iter().any(|field| is_scattered(rows, *field)) {
            1
        } else {
            self.statements.len()
        };
        let mut next = 0;
        while next < rows.len() {
            let batch = next..rows
                .len()
                .min(next + if self.single_rows_left > 0 { 1 } else { most });
            self.single_rows_left = self.single_rows_left.saturating_sub(1);
            next = self.insert(connection, rows, batch, refused)?;
        }
        Ok(())
    }

    /// Inserts rows up to the first that is refused, and returns the row to go on with.
    fn insert(
        &mut self,
        connection: &Connection,
        rows: &Rows,
        batch: Range<usize>,
        refused: &mut Vec<(usize, Error)>,
    ) -> Result<usize> {
        if batch.is_empty() {
            return Ok(batch.end);
        }
        let mut statement = connection
            .prepare_cached(&self.statements[batch.len() - 1])
            .map_err(classify)?;
        let mut parameter = 0;
        for row in batch.clone() {
            for (value, (column, affinity)) in rows.row(row).zip(&self.columns) {
                parameter += 1;
                match bind_to_column(&mut statement, parameter, value, *affinity) {
                    Err(unfit) if unfit.is_of_one_item() => {
                        let error = unfit
                            .context(format_args!("column `{column}`"))
                            .in_column(column);
                        let next = self.insert(connection, rows, batch.start..row, refused)?;
                        if next < row {
                            return Ok(next);
                        }
                        refused.push((row, error));
                        return Ok(row + 1);
                    }
                    bound => bound?,
                }
            }
        }
        let Err(error) = statement.raw_execute() else {
            return Ok(batch.end);
        };
        let row = match self.blame {
            Blame::ByCount if is_of_a_constraint(&error) => {
                batch.start + connection.changes() as usize
            }
            Blame::OneByOne if is_of_a_constraint(&error) => {
                self.single_rows_left = ROWS_TO_FORGET;
                if batch.len() > 1 {
                    return Ok(batch.start);
                }
                batch.start
            }
            _ => return Err(classify(error)),
        };
        refused.push((row, classify(error)));
        Ok(row + 1)
    }
}

#[inline]
fn bind_to_column(
    statement: &mut Statement<'_>,
    number: usize,
    value: Value<'_>,
    affinity: Affinity,
) -> Result<()> {
    if let Some(why) = affinity.unfit(value) {
        return Err(ConstraintViolation::new(why).into());
    }
    bind(statement, number, value)?;
    affinity
        .exact_text(value)
        .map_or(Ok(()), |text| bind(statement, number, Value::Text(&text)))
}

/// Whether the first rows would go to many pages of an index on this field. SQLite saves each page
/// that a statement of several rows changes, and past 64 KB it saves them to a file.
fn is_scattered(rows: &Rows, field: usize) -> bool {
    const MAX_PAGES: usize = 8;
    let sample = rows.len().min(MAX_ROWS);
    let value = |row| rows.get(row, field);
    let is_new = |row: &usize| (0..*row).all(|earlier| value(earlier) != value(*row));
    let steps = |order| {
        (1..sample)
            .filter(|&row| value(row).partial_cmp(&value(row - 1)) == Some(order))
            .count()
    };
    steps(Ordering::Less) > MAX_PAGES
        && steps(Ordering::Greater) > MAX_PAGES
        && (0..sample).filter(is_new).count() > 2 * MAX_PAGES
}

/// A type error is none of these: it ends the statement in its own way, whatever `OR FAIL` says.
fn is_of_a_constraint(error: &rusqlite::Error) -> bool {
    matches!(
        extended_code(error),
        Some(
            ffi::SQLITE_CONSTRAINT_UNIQUE
                | ffi::SQLITE_CONSTRAINT_PRIMARYKEY
                | ffi::SQLITE_CONSTRAINT_ROWID
                | ffi::SQLITE_CONSTRAINT_NOTNULL
                | ffi::SQLITE_CONSTRAINT_CHECK
                | ffi::SQLITE_CONSTRAINT_FOREIGNKEY
        )
    )
}
