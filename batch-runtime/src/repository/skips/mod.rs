//! Skipped records: storing them, looking them up, and writing them out again.

mod export;
mod query;

use batch_core::db::{Insert, OnConflict, Reply};
use batch_core::engine::Connection;
use batch_core::error::{Phase, Result};
use batch_core::item::Frame;
use batch_core::record::{Rows, Value};
pub use query::{Skip, SkipFilter, SkipGroup};
use serde::Serialize;

use super::JobRepository;

/// A skip on its way into the chunk's transaction.
pub(crate) struct NewSkip<'a> {
    pub record: u64,
    pub phase: Phase,
    pub source: Option<String>,
    pub line: Option<u64>,
    pub error: String,
    pub original: Option<&'a [u8]>,
    /// Given with the first skip of each source in each run.
    pub frame: Option<&'a Frame>,
}

impl Skip {
    pub(crate) fn from_new(
        step: &str,
        NewSkip {
            record,
            phase,
            source,
            line,
            error,
            original,
            ..
        }: NewSkip<'_>,
    ) -> Self {
        Self {
            step: step.to_owned(),
            record,
            phase,
            source,
            line,
            error,
            original: original.map(<[u8]>::to_vec),
        }
    }
}

pub(super) struct SkipTable {
    insert: Insert,
    rows: Rows,
}

impl SkipTable {
    pub fn new(repository: &JobRepository) -> Self {
        let insert = Insert {
            schema: None,
            table: repository.sql("@skip"),
            on_conflict: OnConflict::Refuse,
            plan: None,
        };
        Self {
            insert,
            rows: Rows::default(),
        }
    }

    pub fn insert(&mut self, db: &Connection, step_key: i64, skips: &[NewSkip<'_>]) -> Result<()> {
        #[derive(Serialize)]
        struct Row<'a> {
            step_key: i64,
            record: u64,
            phase: Phase,
            source: Option<&'a str>,
            line: Option<u64>,
            kind: &'a str,
            error: &'a str,
            original: Option<Value<'a>>,
            frame: Option<&'a Frame>,
        }
        let mut rows = std::mem::take(&mut self.rows);
        rows.clear();
        for &NewSkip {
            record,
            phase,
            ref source,
            line,
            ref error,
            original,
            frame,
        } in skips
        {
            rows.push(&Row {
                step_key,
                record,
                phase,
                source: source.as_deref(),
                line,
                kind: &without_values(error),
                error,
                original: original.map(Value::Bytes),
                frame,
            })?;
        }
        let inserted = self.insert_rows(db, &rows);
        self.rows = rows;
        inserted
    }

    pub fn insert_rows(&mut self, db: &Connection, rows: &Rows) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let refused =
            db.with_executor(|executor| executor.insert(&mut self.insert, rows, Reply::Later))?;
        // The record numbers are taken only if another run has committed them.
        if refused.is_empty() {
            Ok(())
        } else {
            Err(batch_core::error::Failure::OwnershipLost.into())
        }
    }
}

/// Whether a stored name is that of this step, under some key or as one of its partitions.
pub(crate) fn is_part_of(name: &str, step: &str) -> bool {
    name.strip_prefix(step)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with(['[', '#']))
}

/// A message without the values in it, so that like errors fall together.
fn without_values(error: &str) -> String {
    const LONGEST: usize = 160;
    let line = error.lines().next().unwrap_or_default();
    // What follows PostgreSQL's own message is the row's values.
    let line = line.split(" (detail: ").next().unwrap_or(line);
    let mut kind = String::with_capacity(LONGEST);
    let mut quoted = false;
    let mut escaped = false;
    let mut named = false;
    for c in line.chars() {
        match c {
            _ if kind.len() > LONGEST => break,
            '"' if !escaped => {
                kind += if quoted { "" } else { "\"…\"" };
                quoted = !quoted;
            }
            _ if quoted => {}
            '0'..='9' if !named => kind += if kind.ends_with('#') { "" } else { "#" },
            _ => kind.push(c),
        }
        named ^= c == '`';
        escaped = c == '\\' && !escaped;
    }
    kind
}

impl JobRepository {
    pub(super) fn forget_skips_after(&self, db: &Connection, key: i64, record: u64) -> Result<()> {
        db.execute(
            &self.sql("DELETE FROM @skip_kind WHERE step_key = ? AND through_record > ?"),
            (key, record),
        )?;
        db.execute(
            &self.sql("DELETE FROM @skip WHERE step_key = ? AND record > ?"),
            (key, record),
        )
        .map(drop)
    }
}
