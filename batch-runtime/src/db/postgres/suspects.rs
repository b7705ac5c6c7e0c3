//! Finding refused rows without a search over the network.
//!
//! PostgreSQL does not say which row broke a constraint. So once a table has refused one, the
//! insert itself tests each row against that constraint, writes those that pass, and returns the
//! rest. Each of those is then tried alone, and the server has the last word: a wrong guess costs
//! only time.

use futures_util::TryStreamExt;
use futures_util::future::join3;
use futures_util::stream::{FuturesOrdered, StreamExt};
use serde::Deserialize;
use tokio_postgres::error::SqlState;

use super::driver::Session;
use super::encode::repeats;
use super::insert::{Plan, catalog, key_of};
use super::{ServerError, classify};
use crate::db::quote;
use crate::error::{ConstraintViolation, Error, Result};
use crate::record::Rows;

/// After this many good rows in a row, the screen is dropped for the faster plain insert.
const ROWS_TO_FORGET: usize = 20_000;

#[derive(Deserialize)]
struct Constraint {
    name: String,
    kind: char,
    columns: Vec<String>,
    /// The expression of a check, or the table that is looked in.
    subject: String,
    other_columns: Vec<String>,
}

const CONSTRAINTS: &str = "
    WITH found AS (
        SELECT conname AS name, contype::text AS kind, conkey::int2[] AS key, confrelid AS other, confkey::int2[] AS other_key,
            coalesce(pg_get_expr(conbin, conrelid), confrelid::regclass::text) AS subject
        FROM pg_constraint WHERE conrelid = to_regclass($1) AND contype IN ('c', 'f') AND NOT condeferred
        UNION ALL
        SELECT relname, 'u', (indkey::int2[])[0:indnkeyatts - 1], indrelid, (indkey::int2[])[0:indnkeyatts - 1], indrelid::regclass::text
        FROM pg_index JOIN pg_class c ON c.oid = indexrelid
        WHERE indrelid = to_regclass($1) AND indisunique AND indimmediate AND indpred IS NULL AND indexprs IS NULL)
    SELECT name, kind, subject,
        ARRAY(SELECT attname FROM unnest(key) WITH ORDINALITY k (n, place) LEFT JOIN pg_attribute ON attrelid = to_regclass($1) AND attnum = n
              WHERE attname IS NOT NULL ORDER BY place) AS columns,
        ARRAY(SELECT attname FROM unnest(other_key) WITH ORDINALITY k (n, place) JOIN pg_attribute ON attrelid = other AND attnum = n
              ORDER BY place) AS other_columns
    FROM found WHERE other = 0 OR has_table_privilege(other, 'SELECT')";

const HAS_TRIGGERS: &str =
    "SELECT EXISTS (SELECT 1 FROM pg_trigger WHERE tgrelid = to_regclass($1) AND NOT tgisinternal)";

struct Test {
    /// The constraint's name or, for those without one, the error's code.
    name: String,
    /// True for a row that will probably be refused.
    condition: String,
    /// For a unique key: its fields, which may also repeat among the new rows.
    key: Vec<usize>,
    is_on: bool,
}

pub(super) struct Screen {
    tests: Vec<Test>,
    good_rows: usize,
}

impl Screen {
    /// None for a table with a trigger, which may care in what order rows come.
    pub async fn new(session: &mut Session, plan: &Plan, table: &str, keys_can_clash: bool) -> Result<Option<Self>> {
        if catalog::<bool>(session, HAS_TRIGGERS, table).await? == [true] {
            return Ok(None);
        }
        let any = |conditions: Vec<String>| {
            conditions.into_iter().chain(["FALSE".to_owned()]).collect::<Vec<_>>().join(" OR ")
        };
        let nulls = plan
            .columns
            .iter()
            .filter(|column| column.not_null)
            .map(|column| format!("{} IS NULL", quote(&column.name)));
        let lengths = plan
            .columns
            .iter()
            .filter_map(|column| Some(format!("length({}) > {}", quote(&column.name), column.length?)));
        let unnamed = [
            (SqlState::NOT_NULL_VIOLATION, any(nulls.collect())),
            (SqlState::STRING_DATA_RIGHT_TRUNCATION, any(lengths.collect())),
        ];
        let mut tests: Vec<Test> = unnamed
            .map(|(code, condition)| Test { name: code.code().to_owned(), condition, key: Vec::new(), is_on: false })
            .into();

        for Constraint { name, kind, columns, subject, other_columns } in catalog(session, CONSTRAINTS, table).await? {
            let fields = columns
                .iter()
                .map(|name| plan.columns.iter().position(|column| column.name == *name))
                .collect::<Option<Vec<usize>>>();
            let Some(fields) = fields.filter(|fields| !fields.is_empty()) else { continue };
            let same = columns
                .iter()
                .zip(&other_columns)
                .map(|(own, other)| format!("other.{} = batch_rows.{}", quote(other), quote(own)));
            // OFFSET keeps this a look-up by index for each row; the planner could otherwise hash the whole table.
            let exists = format!(
                "EXISTS (SELECT 1 FROM {subject} other WHERE {} OFFSET 0)",
                same.collect::<Vec<_>>().join(" AND ")
            );
            let (condition, key) = match kind {
                'c' => (format!("({subject}) IS FALSE"), Vec::new()),
                'f' => (
                    format!(
                        "ROW({}) IS NOT NULL AND NOT {exists}",
                        columns.iter().map(|name| quote(name)).collect::<Vec<_>>().join(", ")
                    ),
                    Vec::new(),
                ),
                _ if keys_can_clash => (exists, fields),
                _ => continue,
            };
            tests.push(Test { name, condition, key, is_on: false });
        }
        Ok(Some(Self { tests, good_rows: 0 }))
    }

    pub fn is_on(&self) -> bool {
        self.tests.iter().any(|test| test.is_on)
    }

    /// Turns on the test for the constraint that an insert has just broken.
    pub fn learn(&mut self, error: &Error) {
        if let Some(ServerError(server)) = error.find() {
            let name = server.constraint().unwrap_or(server.code().code());
            self.tests.iter_mut().filter(|test| test.name == name).for_each(|test| test.is_on = true);
            self.good_rows = 0;
        }
    }

    pub async fn insert(
        &mut self,
        session: &mut Session,
        plan: &Plan,
        rows: &Rows,
        run: &[usize],
        refused: &mut Vec<(usize, Error)>,
    ) -> Result<()> {
        let tests = || self.tests.iter().filter(|test| test.is_on);
        let repeated = tests()
            .filter(|test| !test.key.is_empty())
            .flat_map(|test| repeats(run.iter().map(|&row| key_of(rows, row, &test.key)), false));
        let mut suspects: Vec<usize> = repeated.map(|place| run[place]).collect();
        suspects.sort_unstable();
        let others: Vec<usize> = run.iter().copied().filter(|row| suspects.binary_search(row).is_err()).collect();

        let suspect = tests().map(|test| format!("({})", test.condition)).collect::<Vec<_>>().join(" OR ");
        let sql = format!(
            "WITH batch_tested AS MATERIALIZED (SELECT *, coalesce({suspect}, FALSE) AS batch_suspect
                      FROM (SELECT {}, generate_series(0, cardinality($1) - 1) AS batch_row) AS batch_rows),
                  batch_written AS ({} FROM batch_tested WHERE NOT batch_suspect {})
             SELECT batch_row FROM batch_tested WHERE batch_suspect",
            plan.unnested, plan.head, plan.tail
        );
        let (single, statement, held) =
            (session.prepared(&plan.statement()).await?, session.prepared(&sql).await?, session.take_held());
        let (client, arrays) = (&session.client, plan.arrays(rows, &others)?);
        let screened = async { client.query_raw(&statement, arrays).await?.try_collect::<Vec<_>>().await };
        for row in session.after(held, screened).await? {
            suspects.extend(others.get(row.try_get::<_, i32>(0)? as usize));
        }
        suspects.sort_unstable();
        suspects.dedup();
        self.good_rows = if suspects.is_empty() { self.good_rows + run.len() } else { 0 };
        if self.good_rows > ROWS_TO_FORGET {
            self.tests.iter_mut().for_each(|test| test.is_on = false);
        }

        // Many are tried in one round trip, and rolled back whatever the answer. The first that was
        // not refused after all is written for good, and those after it are tried again, fewer at a time.
        let (mut rest, mut at_once) = (&suspects[..], 256);
        while !rest.is_empty() {
            let trials = rest.iter().take(at_once).map(|&row| {
                let (arrays, single) = (plan.arrays(rows, &[row]), &single);
                tokio::task::coop::unconstrained(async move {
                    let undo = client.batch_execute("ROLLBACK TO batch_row; RELEASE batch_row");
                    let (marked, tried, undone) =
                        join3(client.batch_execute("SAVEPOINT batch_row"), client.execute_raw(single, arrays?), undo)
                            .await;
                    marked.and(undone).map_err(classify)?;
                    Ok::<_, Error>(tried.map_err(classify))
                })
            });
            let trials = trials.collect::<FuturesOrdered<_>>().collect::<Vec<_>>().await;
            at_once = (at_once * 2).min(256);
            for trial in trials {
                let Some(&row) = rest.split_off_first() else { break };
                match trial? {
                    Err(error) if error.is::<ConstraintViolation>() => refused.push((row, error)),
                    Err(error) => return Err(error),
                    Ok(_) => {
                        client.execute_raw(&single, plan.arrays(rows, &[row])?).await.map_err(classify)?;
                        at_once = 1;
                        break;
                    }
                }
            }
        }
        Ok(())
    }
}
