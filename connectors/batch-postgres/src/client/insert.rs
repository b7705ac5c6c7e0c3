//! Many rows in one request: `COPY` for a large plain insert, arrays and `unnest` for the rest.

use std::sync::Arc;

use batch_core::db::sql::quote;
use batch_core::db::{Insert, OnConflict, Reply};
use batch_core::error::{ConstraintViolation, Error, Result};
use batch_core::record::{DataType, Decoder, ParseOptions, Rows, Value};
use bytes::{BufMut, BytesMut};
use futures_util::SinkExt;
use postgres_protocol::IsNull;
use postgres_protocol::types::{ArrayDimension, array_to_sql};
use serde::Deserialize;
use tokio_postgres::types::Type;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::column::{COLUMNS, Column};
use super::encode::{Encoded, Target};
use super::is_repeated_key;
use super::precheck::{Precheck, try_each};
use super::session::{Held, HeldInsert, OpenCopy, Session};
use super::upsert::UpsertKey;

/// Below this, the extra round trip of `COPY` and its setup in the server cost more than it saves.
const MIN_ROWS_TO_COPY: usize = 1500;

#[derive(Default, Deserialize)]
struct Table {
    is_plain: bool,
    has_triggers: bool,
    may_check_at_commit: bool,
    /// One that fails would end a `COPY` before its rows are read; see [`Session::begin_copy`].
    has_trigger_before_statement: bool,
}

const TABLE: &str = "
    SELECT relkind IN ('r', 'p') AND NOT relhasrules AND NOT relrowsecurity AS is_plain,
        EXISTS (SELECT 1 FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal) AS has_triggers,
        EXISTS (SELECT 1 FROM pg_trigger WHERE tgrelid = c.oid AND tgdeferrable) OR relkind = 'p' AS may_check_at_commit,
        EXISTS (SELECT 1 FROM pg_trigger WHERE tgrelid = c.oid AND tgtype & 7 = 6) AS has_trigger_before_statement
    FROM pg_class c WHERE oid = to_regclass($1)";

pub(super) struct Plan {
    /// The column of each field.
    pub columns: Vec<Column>,
    targets: Vec<Target>,
    /// The type in which each column of the rows in hand travels: text, or its own if all are
    /// integers.
    sent: Vec<Type>,
    /// `INSERT INTO t (..)` and the conflict clause.
    ends: (String, String),
    /// The insert of one array for each column.
    pub statement: Arc<str>,
    /// Whether the insert may be a part of another statement, and leaves no check for the commit.
    is_simple: bool,
    copy: Option<String>,
    has_triggers: bool,
    upsert_key: Option<UpsertKey>,
    precheck: Option<Precheck>,
}

pub(super) async fn run(
    session: &mut Session,
    insert: &mut Insert,
    rows: &Rows,
    refused: &mut Vec<(usize, Error)>,
    reply: Reply,
) -> Result<()> {
    let mut plan = match insert
        .plan
        .take()
        .and_then(|plan| plan.downcast::<Plan>().ok())
    {
        Some(plan) => plan,
        None => Box::new(Plan::new(session, insert, rows).await?),
    };
    session.has_run_triggers |= plan.has_triggers;
    plan.choose_array_types(rows);
    let mut precheck = plan.precheck.take();
    let outcome = plan
        .insert_settling_keys(session, rows, precheck.as_mut(), refused, reply)
        .await;
    if let (Some(precheck), Err(error)) = (&mut precheck, &outcome) {
        precheck.learn(error);
    }
    plan.precheck = precheck;
    insert.plan = Some(plan);
    outcome
}

pub(super) async fn catalog<T: serde::de::DeserializeOwned>(
    session: &mut Session,
    sql: &str,
    table: &str,
) -> Result<Vec<T>> {
    let mut rows = Rows::default();
    session.query(sql, &[Value::Text(table)], &mut rows).await?;
    Decoder::by_name(rows.names(), ParseOptions::EXACT).decode_all(&rows)
}

impl Plan {
    async fn new(session: &mut Session, insert: &Insert, rows: &Rows) -> Result<Self> {
        let table = insert.quoted_table();
        let all: Vec<Column> = catalog(session, COLUMNS, &table).await?;
        let all_names: Vec<String> = all.iter().map(|column| column.name.clone()).collect();
        let places = insert.match_columns(rows.names(), &all_names)?;
        let columns: Vec<Column> = places.iter().map(|&place| all[place].clone()).collect();
        let leaves_out_domain =
            (0..all.len()).any(|place| all[place].is_domain && !places.contains(&place));
        columns
            .iter()
            .enumerate()
            .try_for_each(|(field, column)| column.check_fit(rows.schema(), field, &table))?;

        let Table {
            is_plain,
            has_triggers,
            may_check_at_commit,
            has_trigger_before_statement,
        } = catalog(session, TABLE, &table)
            .await?
            .pop()
            .unwrap_or_default();
        let names: Vec<&str> = columns.iter().map(|column| column.name.as_str()).collect();
        let quoted = names
            .iter()
            .map(|name| quote(name))
            .collect::<Vec<_>>()
            .join(", ");
        let plain_insert = matches!(insert.on_conflict, OnConflict::Refuse);
        let key = insert.key(&all_names);
        let key_fields: Vec<usize> = key
            .iter()
            .filter_map(|part| names.iter().position(|name| name == part))
            .collect();
        let is_given = key_fields.len() == key.len() && is_plain && !has_triggers;
        let upsert_key = (!key.is_empty()).then(|| UpsertKey::new(key_fields, is_given));

        let mut plan = Self {
            ends: (
                format!("INSERT INTO {table} ({quoted})"),
                insert.conflict_clause(&names, &key),
            ),
            statement: Arc::default(),
            is_simple: is_plain && !has_triggers && !may_check_at_commit,
            sent: Vec::new(),
            copy: (is_plain
                && plain_insert
                && !has_trigger_before_statement
                && !leaves_out_domain
                && columns.iter().all(Column::can_copy))
            .then(|| format!("COPY {table} ({quoted}) FROM STDIN")),
            targets: columns.iter().map(Column::target).collect(),
            has_triggers,
            upsert_key,
            precheck: None,
            columns,
        };
        // A trigger may care in what order rows come.
        if is_plain && !has_triggers {
            plan.precheck = Some(Precheck::new(session, &plan, &table, plain_insert).await?);
        }
        Ok(plan)
    }

    /// Where an upsert may meet equal keys that are spelled differently, it tries again with a
    /// closer comparison.
    async fn insert_settling_keys(
        &mut self,
        session: &mut Session,
        rows: &Rows,
        mut precheck: Option<&mut Precheck>,
        refused: &mut Vec<(usize, Error)>,
        reply: Reply,
    ) -> Result<()> {
        while reply == Reply::Now
            && self
                .upsert_key
                .as_ref()
                .is_some_and(|key| key.may_miss(self))
        {
            session.hold(Held::Control("SAVEPOINT batch_upsert".to_owned()));
            match self
                .insert_all(session, rows, precheck.as_deref_mut(), refused, reply)
                .await
            {
                Err(error) if is_repeated_key(&error) => {
                    session.hold(Held::Control(
                        "ROLLBACK TO batch_upsert; RELEASE batch_upsert".to_owned(),
                    ));
                    refused.clear();
                    self.upsert_key
                        .iter_mut()
                        .for_each(UpsertKey::compare_more_closely);
                }
                outcome => {
                    return outcome
                        .map(|()| session.hold(Held::Control("RELEASE batch_upsert".to_owned())));
                }
            }
        }
        self.insert_all(session, rows, precheck, refused, reply)
            .await
    }

    async fn insert_all(
        &self,
        session: &mut Session,
        rows: &Rows,
        mut precheck: Option<&mut Precheck>,
        refused: &mut Vec<(usize, Error)>,
        reply: Reply,
    ) -> Result<()> {
        let mut fitting = Vec::with_capacity(rows.len());
        for row in 0..rows.len() {
            match rows
                .row(row)
                .zip(&self.columns)
                .find_map(|(value, column)| Some((column, column.unfit(value)?)))
            {
                Some((column, why)) => refused.push((
                    row,
                    Error::from(ConstraintViolation::new(why)).in_column(&column.name),
                )),
                None => fitting.push(row),
            }
        }
        let ends = match &self.upsert_key {
            Some(key) => key.splits(session, self, rows, &fitting).await?,
            None => Vec::new(),
        };
        let mut start = 0;
        for end in ends.into_iter().chain([fitting.len()]) {
            let run = &fitting[std::mem::replace(&mut start, end)..end];
            let candidates = match &mut precheck {
                Some(precheck) => precheck.candidates(session, self, rows, run).await?,
                None => Vec::new(),
            };
            if candidates.is_empty() {
                self.insert(
                    session,
                    rows,
                    run,
                    if end == fitting.len() {
                        reply
                    } else {
                        Reply::Now
                    },
                )
                .await?;
            } else {
                let others: Vec<usize> = run
                    .iter()
                    .copied()
                    .filter(|row| candidates.binary_search(row).is_err())
                    .collect();
                self.insert(session, rows, &others, Reply::Later).await?;
                try_each(session, self, rows, &candidates, refused).await?;
            }
        }
        Ok(())
    }

    pub async fn insert(
        &self,
        session: &mut Session,
        rows: &Rows,
        run: &[usize],
        reply: Reply,
    ) -> Result<()> {
        let request = match &self.copy {
            _ if run.is_empty() => return Ok(()),
            Some(sql) if run.len() >= MIN_ROWS_TO_COPY => {
                Held::EndOfCopy(self.copy(session, sql, rows, run).await?)
            }
            _ => {
                let statement = session.prepared(&self.statement).await?;
                let may_be_part = self.is_simple && reply == Reply::WithCommit;
                let arrays = self.arrays(0..self.columns.len(), rows, run)?;
                let as_part = may_be_part.then(|| Arc::clone(&self.statement));
                Held::Insert(HeldInsert {
                    statement,
                    arrays,
                    as_part,
                })
            }
        };
        session.hold(request);
        if reply == Reply::Now {
            session.catch_up().await
        } else {
            Ok(())
        }
    }

    pub fn is_sent_as_integers(&self, field: usize) -> bool {
        self.sent[field] != Type::TEXT
    }

    fn choose_array_types(&mut self, rows: &Rows) {
        let type_of = |(field, column): (usize, &Column)| {
            let own = match column.cast.as_str() {
                "bigint" => Type::INT8,
                "integer" => Type::INT4,
                "smallint" => Type::INT2,
                _ => return Type::TEXT,
            };
            let are_integers = (0..rows.len())
                .all(|row| matches!(rows.get(row, field), Value::Int(_) | Value::Null));
            if are_integers { own } else { Type::TEXT }
        };
        let sent: Vec<Type> = self.columns.iter().enumerate().map(type_of).collect();
        if sent != self.sent {
            self.sent = sent;
            let (head, tail) = &self.ends;
            let unnested = self.unnested(0..self.columns.len());
            self.statement = format!("{head} SELECT {unnested} {tail}").into();
        }
    }

    /// A select list of these columns' arrays. There they are walked side by side, without a copy
    /// of each.
    pub fn unnested(&self, columns: impl Iterator<Item = usize>) -> String {
        let unnest = |(index, number): (usize, usize)| {
            let column = &self.columns[index];
            let elements = format!("unnest(${number}::{}[])", self.sent[index].name());
            format!("{} AS {}", column.parse(&elements), quote(&column.name))
        };
        columns.zip(1..).map(unnest).collect::<Vec<_>>().join(", ")
    }

    /// One array for each of these columns.
    pub fn arrays(
        &self,
        columns: impl Iterator<Item = usize>,
        rows: &Rows,
        run: &[usize],
    ) -> Result<Vec<Encoded>> {
        let array = |column: usize| {
            let mut bytes = BytesMut::with_capacity(run.len() * 32);
            let length = ArrayDimension {
                len: run.len() as i32,
                lower_bound: 1,
            };
            let element = |&row: &usize, out: &mut BytesMut| {
                // Integers that are out of range have been refused by now.
                match (rows.get(row, column), &self.sent[column]) {
                    (Value::Null, _) => return Ok(IsNull::Yes),
                    (Value::Int(number), &Type::INT8) => out.put_i64(number),
                    (Value::Int(number), &Type::INT4) => out.put_i32(number.try_into()?),
                    (Value::Int(number), &Type::INT2) => out.put_i16(number.try_into()?),
                    (value, _) => self.with_text(value, rows, column, |text| {
                        out.extend_from_slice(text.as_bytes())
                    })?,
                }
                Ok(IsNull::No)
            };
            array_to_sql([length], self.sent[column].oid(), run, element, &mut bytes)?;
            Ok(Encoded(bytes))
        };
        columns.map(array).collect()
    }

    #[inline]
    fn with_text(
        &self,
        value: Value<'_>,
        rows: &Rows,
        column: usize,
        keep: impl FnOnce(&str),
    ) -> Result<(), batch_core::error::BoxError> {
        match (value, self.targets[column]) {
            // A `String` is taken to hold JSON already, but a string in a `serde_json::Value` is
            // just a string.
            (Value::Text(text), Target::Json)
                if rows.schema().types()[column] == DataType::Json =>
            {
                keep(&serde_json::to_string(text)?)
            }
            (value, target) => target.with_text(value, keep),
        }
        Ok(())
    }

    async fn copy(
        &self,
        session: &mut Session,
        sql: &str,
        rows: &Rows,
        run: &[usize],
    ) -> Result<OpenCopy> {
        let mut sink = session.begin_copy(sql).await?;
        for block in run.chunks(256) {
            let mut text = Vec::with_capacity(32 << 10);
            for &row in block {
                for column in 0..self.columns.len() {
                    match rows.get(row, column) {
                        Value::Null => text.extend_from_slice(br"\N"),
                        value => {
                            self.with_text(value, rows, column, |value| escape(value, &mut text))?
                        }
                    }
                    text.push(if column + 1 == self.columns.len() {
                        b'\n'
                    } else {
                        b'\t'
                    });
                }
            }
            sink.send(text.into()).await.map_err(super::classify)?;
            // Lets the connection's task write, so that the server works while the next block is
            // made.
            tokio::task::yield_now().await;
        }
        Ok(sink)
    }
}

/// A hash of a row's values in these columns, unless one is null. Two keys taken for equal cost
/// only time.
pub(super) fn key_of(rows: &Rows, row: usize, columns: &[usize]) -> Option<u64> {
    let add = |hash, &column: &usize| {
        let value = Some(rows.get(row, column)).filter(|value| *value != Value::Null)?;
        Some(Target::Other.with_text(value, |text| xxh3_64_with_seed(text.as_bytes(), hash)))
    };
    columns
        .first()
        .and_then(|_| columns.iter().try_fold(0, add))
}

#[inline]
fn escape(text: &str, out: &mut Vec<u8>) {
    if !text
        .bytes()
        .fold(false, |found, byte| found | (byte == b'\\') | (byte < b' '))
    {
        return out.extend_from_slice(text.as_bytes());
    }
    for byte in text.bytes() {
        match byte {
            b'\\' => out.extend_from_slice(br"\\"),
            b'\n' => out.extend_from_slice(br"\n"),
            b'\r' => out.extend_from_slice(br"\r"),
            b'\t' => out.extend_from_slice(br"\t"),
            _ => out.push(byte),
        }
    }
}
