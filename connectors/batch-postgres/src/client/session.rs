//! The requests of one connection. Round trips are what small chunks cost, so whatever needs no
//! answer is held back to travel with the next request. A clean chunk is a single round trip.

use std::collections::HashMap;
use std::pin::Pin;
use std::sync::Arc;

use batch_core::db::{Commit, Guard};
use batch_core::error::{Error, Result};
use batch_core::record::{Rows, Value};
use bytes::Bytes;
use futures_util::future::{FutureExt, join, join_all, join3};
use futures_util::stream::{FuturesOrdered, StreamExt, TryStreamExt};
use tokio_postgres::error::SqlState;
use tokio_postgres::types::ToSql;
use tokio_postgres::{Client, CopyInSink, Statement};
use xxhash_rust::xxh3::Xxh3DefaultBuilder;

use super::encode::{Encoded, Parameter};
use super::state::{NO_FLUSH, State};
use super::{classify, code_of, decode};

pub(super) struct Session {
    pub client: Client,
    pub in_transaction: bool,
    /// Whether answers may no longer match their requests, so that the connection must be closed.
    pub is_out_of_step: bool,
    statements: HashMap<String, Statement, Xxh3DefaultBuilder>,
    held: Vec<Held>,
    /// Whether an insert since the last reset has run triggers, which may have set something.
    pub has_run_triggers: bool,
    pub state: State,
    /// If set, each request is a transaction of its own, which this opens.
    pub bracket: Option<String>,
}

/// What is to be sent ahead of the next request.
pub(super) enum Held {
    Begin,
    /// Settings, and the checks that come before a commit. A failure is no one row's.
    Setting(String),
    /// A savepoint statement, or `ROLLBACK`.
    Control(String),
    Insert(HeldInsert),
    /// The end of a `COPY` whose rows are on their way. Dropping it fails the `COPY`.
    EndOfCopy(OpenCopy),
}

pub(super) type OpenCopy = Pin<Box<CopyInSink<Bytes>>>;

pub(super) struct HeldInsert {
    pub statement: Statement,
    pub arrays: Vec<Encoded>,
    /// Its text, if it may be a part of the statement that commits.
    pub as_part: Option<Arc<str>>,
}

/// A guard that changes no row divides by zero, which rolls the transaction back.
fn guarded(other_parts: &str, guard: &str) -> String {
    format!(
        "WITH {other_parts} batch_changed AS ({guard} RETURNING 1) SELECT 1 / (EXISTS (TABLE \
         batch_changed))::int"
    )
}

/// A statement of our own, with its placeholders moved up.
fn renumbered(sql: &str, by: usize) -> String {
    let mut parts = sql.split('$');
    let head = parts.next().unwrap_or_default().to_owned();
    parts.fold(head, |sql, part| {
        let (digits, rest) = part.split_at(part.bytes().take_while(u8::is_ascii_digit).count());
        sql + "$" + itoa::Buffer::new().format(digits.parse().unwrap_or(0) + by) + rest
    })
}

impl Session {
    pub fn new(client: Client, state: State) -> Self {
        Self {
            client,
            in_transaction: false,
            is_out_of_step: false,
            statements: HashMap::default(),
            held: Vec::new(),
            has_run_triggers: false,
            state,
            bracket: None,
        }
    }

    pub fn hold(&mut self, request: Held) {
        self.held.push(request);
    }

    /// For when tables may have changed since the statements were planned.
    pub fn forget_statements(&mut self) {
        self.statements.clear();
    }

    /// Sends what was held back and then the request, without waiting in between.
    pub async fn after<T>(
        &self,
        held: Vec<Held>,
        request: impl Future<Output = Result<T, tokio_postgres::Error>>,
    ) -> Result<T> {
        // Requests go out when first polled, which is in the order that they are joined.
        let request = async {
            let Some(begin) = &self.bracket else {
                return request.await;
            };
            let (begun, outcome, ended) = join3(
                self.client.batch_execute(begin),
                request,
                self.client.batch_execute("END"),
            )
            .await;
            begun.and(outcome).and_then(|answer| ended.map(|()| answer))
        };
        let (before, outcome) = join(
            join_all(held.into_iter().map(|held| self.send(held))),
            request,
        )
        .await;
        before
            .into_iter()
            .collect::<Result<()>>()
            .and(outcome.map_err(classify))
    }

    async fn send(&self, request: Held) -> Result<()> {
        match request {
            Held::Begin => self
                .client
                .batch_execute(&self.state.begin())
                .await
                .map_err(classify),
            Held::Setting(sql) => self
                .client
                .batch_execute(&sql)
                .await
                .map_err(|error| classify(error).fatal()),
            Held::Control(sql) => self.client.batch_execute(&sql).await.map_err(classify),
            Held::Insert(insert) => {
                let inserted = self
                    .client
                    .execute_raw(&insert.statement, &insert.arrays)
                    .await;
                inserted.map(drop).map_err(classify)
            }
            Held::EndOfCopy(mut sink) => sink.as_mut().finish().await.map(drop).map_err(classify),
        }
    }

    /// Sends what was held back, and waits for the answers.
    pub async fn catch_up(&mut self) -> Result<()> {
        let held = self.take_held();
        self.after(held, async { Ok(()) }).await
    }

    pub fn take_held(&mut self) -> Vec<Held> {
        std::mem::take(&mut self.held)
    }

    /// Runs a request that only reads. A transaction that has done nothing yet can then still be
    /// one statement.
    pub async fn read<T>(
        &mut self,
        request: impl AsyncFnOnce(&Client) -> Result<T, tokio_postgres::Error>,
    ) -> Result<T> {
        let begin = self.held.pop_if(|held| matches!(held, Held::Begin));
        self.bracket = begin.as_ref().and_then(|_| self.state.begin_brief(false));
        let held = std::mem::replace(&mut self.held, begin.into_iter().collect());
        let outcome = self.after(held, request(&self.client)).await;
        self.bracket = None;
        outcome
    }

    pub async fn prepared(&mut self, sql: &str) -> Result<Statement> {
        if let Some(statement) = self.statements.get(sql) {
            return Ok(statement.clone());
        }
        if self.statements.len() >= 256 {
            self.statements.clear();
        }
        let held = self.take_held();
        let prepared = self.after(held, self.client.prepare(sql).map(Ok)).await?;
        // A mistake in the statement's own text is no row's fault.
        let statement = prepared.map_err(|error| classify(error).fatal())?;
        self.statements.insert(sql.to_owned(), statement.clone());
        Ok(statement)
    }

    /// tokio-postgres sends a `COPY` two Sync messages, of which the server ignores the first only
    /// while it reads rows. One that fails before that is answered twice.
    pub async fn begin_copy(&mut self, sql: &str) -> Result<OpenCopy> {
        if self
            .held
            .iter()
            .any(|held| matches!(held, Held::Insert(_) | Held::EndOfCopy(..)))
        {
            self.catch_up().await?;
        }
        let statement = self.prepared(sql).await?;
        let held = self.take_held();
        let begun = self.after(held, self.client.copy_in(&statement)).await;
        self.is_out_of_step = begun.is_err();
        begun.map(Box::pin)
    }

    pub async fn commit(&mut self, guard: Option<Guard<'_>>) -> Result<Commit> {
        if let Some(Guard { sql, values }) = guard
            && self.commit_in_one_statement(sql, values).await?
        {
            return Ok(Commit::Done);
        }
        let guarded = match guard {
            Some(Guard { sql, values }) => Some((self.prepared(&guarded("", sql)).await?, values)),
            None => None,
        };
        // COMMIT releases them all.
        while let Some(last) = self
            .held
            .iter()
            .rposition(|held| matches!(held, Held::Control(_)))
            && matches!(&self.held[last], Held::Control(sql) if sql.starts_with("RELEASE "))
        {
            self.held.remove(last);
        }
        self.held
            .extend(self.state.before_commit().map(Held::Setting));
        let held = self.take_held();
        let client = &self.client;
        let guard = async {
            match &guarded {
                Some((statement, values)) => client
                    .execute_raw(statement, values.iter().copied().map(Parameter))
                    .await
                    .map(drop),
                // After an error that the caller swallowed, COMMIT would roll back and report
                // success.
                None => client.batch_execute("SELECT 1").await,
            }
        };
        let answers = self
            .after(held, join(guard, client.batch_execute("COMMIT")).map(Ok))
            .await;
        self.in_transaction = false;
        let (guarded, committed) = answers?;
        match guarded.map_err(classify) {
            Err(error) if code_of(&error) == Some(&SqlState::DIVISION_BY_ZERO) => {
                Ok(Commit::Fenced)
            }
            guarded => guarded
                .and(committed.map_err(classify))
                .map(|()| Commit::Done)
                .map_err(Error::fatal),
        }
    }

    /// In a transaction that is only one held insert, the guard is a part of that statement, which
    /// saves the server a message and most of the settings. False leaves all as it was.
    async fn commit_in_one_statement(&mut self, guard: &str, values: &[Value<'_>]) -> Result<bool> {
        let [
            ..,
            Held::Begin,
            Held::Insert(HeldInsert {
                as_part: Some(part),
                arrays,
                ..
            }),
        ] = &self.held[..]
        else {
            return Ok(false);
        };
        let mut sql = guarded(
            &format!("batch_written AS ({part}),"),
            &renumbered(guard, arrays.len()),
        );
        if !self.state.flush && self.state.is_preset() {
            sql = sql + ", " + NO_FLUSH;
        }
        let transaction = self.held.split_off(self.held.len() - 2);
        let [_, Held::Insert(insert)] = &transaction[..] else {
            return Ok(false);
        };
        self.in_transaction = false;
        self.bracket = self.state.begin_brief(self.state.flush);
        let values: Vec<Parameter<'_>> = values.iter().copied().map(Parameter).collect();
        let all = insert
            .arrays
            .iter()
            .map(|array| array as &dyn ToSql)
            .chain(values.iter().map(|value| value as _));
        let outcome = async {
            let statement = self.prepared(&sql).await?;
            let held = self.take_held();
            self.after(
                held,
                self.client.execute_raw(&statement, all.collect::<Vec<_>>()),
            )
            .await
        };
        let outcome = outcome.await;
        self.bracket = None;
        match outcome {
            Ok(_) => Ok(true),
            // The guard or a row: apart, they show which.
            Err(error) if code_of(&error) == Some(&SqlState::DIVISION_BY_ZERO) => {
                self.held = transaction;
                self.in_transaction = true;
                Ok(false)
            }
            Err(error) => Err(error),
        }
    }

    pub async fn rollback(&mut self) -> Result<()> {
        self.held.retain(|held| matches!(held, Held::Begin));
        if std::mem::take(&mut self.in_transaction) {
            self.hold(Held::Control("ROLLBACK".to_owned()));
        }
        self.catch_up().await
    }

    pub async fn script(&mut self, sql: &str) -> Result<()> {
        self.forget_statements();
        let held = self.take_held();
        self.after(held, self.client.batch_execute(sql)).await
    }

    pub async fn execute(&mut self, sql: &str, values: &[Value<'_>]) -> Result<u64> {
        let statement = self.prepared(sql).await?;
        let held = self.take_held();
        self.after(
            held,
            self.client
                .execute_raw(&statement, values.iter().copied().map(Parameter)),
        )
        .await
    }

    pub async fn execute_each(
        &mut self,
        sql: &str,
        rows: &Rows,
        columns: &[usize],
        changed: &mut Vec<u64>,
    ) -> Result<()> {
        let statement = &self.prepared(sql).await?;
        let held = self.take_held();
        let execute = |row| {
            self.client.execute_raw(
                statement,
                columns
                    .iter()
                    .map(move |&column| Parameter(rows.get(row, column))),
            )
        };
        let all = async {
            // All are sent at once. After a failure the server refuses the rest, and their replies
            // are dropped.
            let mut counts: FuturesOrdered<_> = (0..rows.len())
                .map(|row| tokio::task::coop::unconstrained(execute(row)))
                .collect();
            while let Some(count) = counts.next().await {
                changed.push(count?);
            }
            Ok(())
        };
        self.after(held, all).await
    }

    pub async fn query(&mut self, sql: &str, values: &[Value<'_>], out: &mut Rows) -> Result<()> {
        let statement = self.prepared(sql).await?;
        let held = self.take_held();
        out.set_schema(decode::schema(statement.columns()));
        let read = async {
            let rows = self
                .client
                .query_raw(&statement, values.iter().copied().map(Parameter))
                .await?;
            let mut rows = std::pin::pin!(rows);
            while let Some(row) = rows.try_next().await? {
                if let Err(error) = decode::push_row(&row, out) {
                    return Ok(Err(error));
                }
            }
            Ok(Ok(()))
        };
        self.after(held, read).await?
    }
}
