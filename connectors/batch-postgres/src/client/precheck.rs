//! Finding refused rows without a search over the network.
//!
//! PostgreSQL does not say which row broke a constraint. So once a table has refused one, a query
//! first tests each row against that constraint. Those that pass are inserted together. Each of the
//! rest is tried alone, and the server has the last word: a wrong guess costs only time.

use std::collections::BTreeSet;

use batch_core::db::Reply;
use batch_core::db::sql::quote;
use batch_core::error::{ConstraintViolation, Error, Result};
use batch_core::record::Rows;
use futures_util::future::{FutureExt, join};
use futures_util::stream::{FuturesOrdered, TryStreamExt};
use serde::Deserialize;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::ToSql;

use super::encode::{Target, repeats};
use super::insert::{Plan, catalog, key_of};
use super::session::{Held, Session};
use super::{ServerError, classify};

/// After this many good rows in a row, the precheck is dropped for the faster plain insert.
const ROWS_TO_FORGET: usize = 20_000;

const MAX_TRIALS: usize = 256;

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

struct Test {
    /// The constraint's name or, for those without one, the error's code.
    name: String,
    /// True for a row that will probably be refused.
    condition: String,
    /// The fields that the condition reads.
    fields: Vec<usize>,
    /// Whether they are a unique key, which may also repeat among the new rows.
    is_unique: bool,
    is_on: bool,
}

pub(super) struct Precheck {
    tests: Vec<Test>,
    good_rows: usize,
    all_rows: usize,
}

impl Precheck {
    pub async fn new(
        session: &mut Session,
        plan: &Plan,
        table: &str,
        keys_can_clash: bool,
    ) -> Result<Self> {
        let fields: Vec<usize> = (0..plan.columns.len())
            .filter(|field| plan.columns[*field].not_null)
            .collect();
        let nulls: Vec<String> = fields
            .iter()
            .map(|field| format!("{} IS NULL", quote(&plan.columns[*field].name)))
            .collect();
        let name = SqlState::NOT_NULL_VIOLATION.code().to_owned();
        let condition = nulls.join(" OR ");
        let mut tests = vec![Test {
            name,
            condition,
            fields,
            is_unique: false,
            is_on: false,
        }];
        tests.retain(|test| !test.fields.is_empty());

        for Constraint {
            name,
            kind,
            columns,
            subject,
            other_columns,
        } in catalog(session, CONSTRAINTS, table).await?
        {
            let fields = columns
                .iter()
                .map(|name| plan.columns.iter().position(|column| column.name == *name))
                .collect::<Option<Vec<usize>>>();
            let Some(fields) = fields.filter(|fields| !fields.is_empty()) else {
                continue;
            };
            let same = columns
                .iter()
                .zip(&other_columns)
                .map(|(own, other)| format!("other.{} = batch_rows.{}", quote(other), quote(own)));
            // OFFSET keeps this a look-up by index for each row; the planner could otherwise hash
            // the whole table.
            let exists = format!(
                "EXISTS (SELECT 1 FROM {subject} other WHERE {} OFFSET 0)",
                same.collect::<Vec<_>>().join(" AND ")
            );
            let condition = match kind {
                'c' => format!("({subject}) IS FALSE"),
                'f' => format!(
                    "ROW({}) IS NOT NULL AND NOT {exists}",
                    columns
                        .iter()
                        .map(|name| quote(name))
                        .collect::<Vec<_>>()
                        .join(", ")
                ),
                // New keys mostly rise, and those above the greatest need no look-up.
                _ if keys_can_clash && plan.columns[fields[0]].target() == Target::Integer => {
                    format!(
                        "batch_rows.{0} <= (SELECT max({0}) FROM {subject}) AND {exists}",
                        quote(&columns[0])
                    )
                }
                _ if keys_can_clash => exists,
                _ => continue,
            };
            tests.push(Test {
                name,
                condition,
                fields,
                is_unique: kind == 'u',
                is_on: false,
            });
        }
        Ok(Self {
            tests,
            good_rows: 0,
            all_rows: 0,
        })
    }

    /// Turns on the test for the constraint that an insert has just broken.
    pub fn learn(&mut self, error: &Error) {
        if let Some(ServerError(server)) = error.find() {
            let name = server.constraint().unwrap_or(server.code().code());
            self.tests
                .iter_mut()
                .filter(|test| test.name == name)
                .for_each(|test| test.is_on = true);
            self.good_rows = 0;
        }
    }

    /// Those of these rows that will probably be refused, in order.
    pub async fn candidates(
        &mut self,
        session: &mut Session,
        plan: &Plan,
        rows: &Rows,
        run: &[usize],
    ) -> Result<Vec<usize>> {
        self.all_rows += run.len();
        let tests = || self.tests.iter().filter(|test| test.is_on);
        let fields: BTreeSet<usize> = tests()
            .flat_map(|test| test.fields.iter().copied())
            .collect();
        if fields.is_empty() {
            return Ok(Vec::new());
        }
        // With `generate_series` for the places, the server would plan this for each chunk. The
        // number at the end has it planned whenever the rows have doubled, as a scan may have
        // suited the table while it was small.
        let sql = format!(
            "SELECT batch_row FROM (SELECT {}, unnest(${}::int4[]) AS batch_row) AS batch_rows \
             WHERE {} -- {}",
            plan.unnested(fields.iter().copied()),
            fields.len() + 1,
            tests()
                .map(|test| format!("({})", test.condition))
                .collect::<Vec<_>>()
                .join(" OR "),
            self.all_rows.max(1).ilog2()
        );
        let statement = session.prepared(&sql).await?;
        let arrays = plan.arrays(fields.into_iter(), rows, run)?;
        let all_places = Vec::from_iter(0..run.len() as i32);
        let parameters: Vec<&(dyn ToSql + Sync)> = arrays
            .iter()
            .map(|array| array as _)
            .chain([&all_places as _])
            .collect();
        let found = session.read(async |client| client.query(&statement, &parameters).await);
        let mut places = BTreeSet::new();
        for row in found.await? {
            places.insert(row.try_get::<_, i32>(0)? as usize);
        }
        for test in tests().filter(|test| test.is_unique) {
            places.extend(repeats(
                run.iter().map(|&row| key_of(rows, row, &test.fields)),
                false,
            ));
        }
        self.good_rows = if places.is_empty() {
            self.good_rows + run.len()
        } else {
            0
        };
        if self.good_rows > ROWS_TO_FORGET {
            self.tests.iter_mut().for_each(|test| test.is_on = false);
        }
        Ok(places
            .into_iter()
            .filter_map(|place| run.get(place).copied())
            .collect())
    }
}

/// Many are tried in one round trip, and rolled back whatever the answer. The first that was not
/// refused after all is written for good, and those after it are tried again, fewer at a time.
pub(super) async fn try_each(
    session: &mut Session,
    plan: &Plan,
    rows: &Rows,
    mut candidates: &[usize],
    refused: &mut Vec<(usize, Error)>,
) -> Result<()> {
    let statement = &session.prepared(&plan.statement).await?;
    let mut at_once = MAX_TRIALS;
    while !candidates.is_empty() {
        session.hold(Held::Control("SAVEPOINT batch_row".to_owned()));
        let held = session.take_held();
        let client = &session.client;
        let trial = |&row: &usize| {
            let arrays = plan.arrays(0..plan.columns.len(), rows, &[row])?;
            let tried = join(
                client.execute_raw(statement, arrays),
                client.batch_execute("ROLLBACK TO batch_row"),
            );
            Ok(tokio::task::coop::unconstrained(tried)
                .map(|(tried, undone)| undone.map(|()| tried)))
        };
        let trials = candidates
            .iter()
            .take(at_once)
            .map(trial)
            .collect::<Result<FuturesOrdered<_>>>()?;
        let trials: Vec<_> = session.after(held, trials.try_collect()).await?;
        session.hold(Held::Control("RELEASE batch_row".to_owned()));
        at_once = (at_once * 2).min(MAX_TRIALS);
        for trial in trials {
            let Some(&row) = candidates.split_off_first() else {
                break;
            };
            match trial.map_err(classify) {
                Err(error) if error.is::<ConstraintViolation>() => refused.push((row, error)),
                Err(error) => return Err(error),
                Ok(_) => {
                    plan.insert(session, rows, &[row], Reply::Now).await?;
                    at_once = 1;
                    break;
                }
            }
        }
    }
    Ok(())
}
