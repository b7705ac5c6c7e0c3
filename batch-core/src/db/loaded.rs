//! Noticing that a half-loaded table has lost its rows, which a checkpoint beside it survives.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::witnesses::{History, Witnesses};
use super::{Db, Table};
use crate::error::{Context, Remedy, Result, fail};

/// Of many partitions, only about this many have their witnesses looked for.
const MAX_LOADS_ASKED: usize = 16;

fn how_to_begin_again() -> String {
    format!(
        "remove what this instance has written from all of the job's targets, leaving the rows of \
         other instances, and begin again with {}. That does not bring back lost rows of earlier \
         instances, and an incremental reader does not read them again",
        Remedy::NewInstance
    )
}

/// A table writer's checkpoint: what its table must hold by now.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Loaded {
    /// Its name in SQL. Empty if nothing is known of it.
    pub(super) loaded_table: String,
    stamp: Stamp,
    /// Whether each item that is written adds a row.
    is_exact: bool,
    allow_emptied: bool,
    /// Whether the step's own statements may have deleted rows that it wrote.
    pub(super) step_deletes: bool,
    pub(super) tally: Tally,
    pub(super) witnesses: Witnesses,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Tally {
    pub written: u64,
    /// The table has held at least this many rows.
    pub held: u64,
    /// What `written` was when the rows were last counted.
    pub counted_at: u64,
}

/// Hashes that change whenever a table may have lost its rows, and at some other times.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Stamp {
    id: u64,
    storage: u64,
    /// For an `UNLOGGED` table, the server's last recovery from a crash.
    recovery: Option<u64>,
    is_readable: bool,
}

impl Stamp {
    /// `id` changes when the table is replaced, `storage` when it is emptied or rewritten, and
    /// `recovery` when a crash has emptied a table that keeps no log.
    pub fn new(id: &str, storage: &str, recovery: Option<&str>, is_readable: bool) -> Self {
        let hash = |text: &str| xxh3_64(text.as_bytes());
        Self {
            id: hash(id),
            storage: hash(storage),
            recovery: recovery.map(hash),
            is_readable,
        }
    }

    fn of(db: &Db, table: &str) -> Result<Self> {
        let Some(stamp) = db.catalog().stamp(db, table)? else {
            fail!("table {table} is gone")
        };
        Ok(stamp)
    }

    fn has_crashed_since(self, before: Self) -> bool {
        self.id == before.id
            && self
                .recovery
                .zip(before.recovery)
                .is_some_and(|(now, before)| now != before)
    }
}

impl Loaded {
    /// Goes on from a checkpoint, if the table still holds its rows. `adds_rows` is false for an
    /// upsert.
    pub(super) fn resume(
        mut self,
        db: &Db,
        table: &Table,
        adds_rows: bool,
        allow_emptied: bool,
    ) -> Result<Self> {
        let Some(storage) = &table.storage else {
            return Ok(Self::default());
        };
        let before = std::mem::replace(&mut self.loaded_table, storage.to_string());
        if !before.is_empty()
            && table.name.schema.is_some()
            && is_another_table(db, &before, &self.loaded_table)?
        {
            fail!(
                "it is half done and wrote to table {before}, but that name now leads to \
                 {storage}; change the search_path or the view back, or {}",
                how_to_begin_again()
            );
        }
        self.allow_emptied = allow_emptied;
        let stamp = Stamp::of(db, &self.loaded_table)?;
        verify(db, &[&self], stamp)?;
        let is_exact =
            adds_rows && table.keeps_every_row && (self.is_exact || self.tally.written == 0);
        Ok(Self {
            stamp,
            is_exact,
            ..self
        })
    }

    /// Fails if the table has lost rows that were written.
    pub(super) fn verify(&self, db: &Db) -> Result<()> {
        Self::verify_together(db, std::slice::from_ref(self))
    }

    /// As `verify`, for several writers of the same tables.
    pub fn verify_together(db: &Db, all: &[Self]) -> Result<()> {
        by_table(all).try_for_each(|(table, loads)| verify(db, &loads, Stamp::of(db, table)?))
    }

    /// Whether any of their tables may have been replaced or rewritten since.
    pub fn any_stale(db: &Db, all: &[Self]) -> Result<bool> {
        for (table, loads) in by_table(all) {
            let now = Stamp::of(db, table)?;
            if loads.iter().any(|loaded| loaded.stamp != now) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub(super) fn is_unlogged(&self) -> bool {
        self.stamp.recovery.is_some()
    }

    /// Whether only counting can tell how many rows the table holds.
    pub(super) fn needs_counting(&self) -> bool {
        !self.is_exact && !self.allow_emptied && self.stamp.is_readable
    }

    /// Those in the stored checkpoint of a writer, which may be made of several.
    pub fn find_in(checkpoint: &str) -> Vec<Self> {
        let mut found = Vec::new();
        let mut parts = Vec::from_iter(ron::from_str::<ron::Value>(checkpoint).ok());
        while let Some(part) = parts.pop() {
            match part {
                ron::Value::Map(ref map) if map.get(&"loaded_table".into()).is_some() => {
                    found.extend(part.into_rust::<Self>().ok())
                }
                ron::Value::Map(map) => parts.extend(map.into_iter().map(|(_, value)| value)),
                ron::Value::Seq(list) => parts.extend(list),
                ron::Value::Option(value) => parts.extend(value.map(|value| *value)),
                _ => {}
            }
        }
        found
    }
}

/// Those that have written to a table, with its name.
fn by_table(all: &[Loaded]) -> impl Iterator<Item = (&str, Vec<&Loaded>)> {
    let mut tables: BTreeMap<&str, Vec<&Loaded>> = BTreeMap::new();
    for loaded in all
        .iter()
        .filter(|loaded| loaded.tally.written > 0 && !loaded.loaded_table.is_empty())
    {
        tables.entry(&loaded.loaded_table).or_default().push(loaded);
    }
    tables.into_iter()
}

/// A table that no longer has its old name was renamed or moved, and its rows tell whether it is
/// the same.
fn is_another_table(db: &Db, before: &str, now: &str) -> Result<bool> {
    Ok(before != now && db.catalog().stamp(db, before)?.is_some())
}

fn verify(db: &Db, loads: &[&Loaded], now: Stamp) -> Result<()> {
    let table = &loads[0].loaded_table;
    let written: u64 = loads.iter().map(|loaded| loaded.tally.written).sum();
    if written > 0
        && loads
            .iter()
            .any(|loaded| now.has_crashed_since(loaded.stamp))
    {
        fail!(
            "table {table} is UNLOGGED, and a crash of the server has emptied it of the {written} \
             rows that this step had written; {}",
            how_to_begin_again()
        );
    }
    if loads.iter().any(|loaded| loaded.allow_emptied) {
        return Ok(());
    }
    let history = History {
        is_replaced: loads.iter().any(|loaded| loaded.stamp != now),
        step_deletes: loads.iter().any(|loaded| loaded.step_deletes),
        max_scanned: loads[0].tally.written,
    };
    let loss = match shortfall(db, loads, now, history)? {
        None if now.is_readable => missing_witnesses(db, loads, now, history)?,
        shortfall => shortfall,
    };
    let Some(loss) = loss else { return Ok(()) };
    fail!(
        "table {table} {loss}, though this step has written {written} to it. If it is a queue \
         that others take rows from, give the writer .allow_emptied(). Otherwise restore those \
         rows and restart, or {}",
        how_to_begin_again()
    )
}

/// A table that is as it was need only have a row. One that was replaced or rewritten is counted.
fn shortfall(db: &Db, loads: &[&Loaded], now: Stamp, history: History) -> Result<Option<String>> {
    let table = &loads[0].loaded_table;
    let inserted: u64 = loads
        .iter()
        .filter(|loaded| loaded.is_exact)
        .map(|loaded| loaded.tally.written)
        .sum();
    let all = loads
        .iter()
        .map(|loaded| loaded.tally.held)
        .fold(inserted, u64::max);
    let has_witnesses = now.is_readable && loads.iter().all(|loaded| !loaded.witnesses.is_empty());
    let expected = match history.is_replaced && !history.step_deletes {
        false => all.min(1),
        // Others may have deleted single rows.
        true if has_witnesses => all - all.div_ceil(10).min(all / 2),
        true => all,
    };
    let found = match now.is_readable {
        _ if expected == 0 => 0,
        true => count_up_to(db, table, expected)?,
        false if db.catalog().is_surely_empty(db, table)? => 0,
        false => expected,
    };
    Ok(match found {
        _ if found >= expected => None,
        0 => Some("is empty".to_owned()),
        _ => Some(format!("holds only {found} rows")),
    })
}

fn missing_witnesses(
    db: &Db,
    loads: &[&Loaded],
    now: Stamp,
    history: History,
) -> Result<Option<String>> {
    for (index, loaded) in loads
        .iter()
        .enumerate()
        .step_by(loads.len().div_ceil(MAX_LOADS_ASKED))
    {
        // A scan is kept to the size of one partition, however many there are.
        let max_scanned = if index == 0 { history.max_scanned } else { 0 };
        let history = History {
            is_replaced: loaded.stamp != now,
            max_scanned,
            ..history
        };
        if let Some(group) = loaded
            .witnesses
            .missing(db, &loaded.loaded_table, history)?
        {
            return Ok(Some(format!("lacks the {group} rows of this load")));
        }
    }
    Ok(None)
}

pub(super) fn count_up_to(db: &Db, table: &str, limit: u64) -> Result<u64> {
    db.query_one(
        &format!("SELECT count(*) FROM (SELECT 1 FROM {table} LIMIT ?) AS found"),
        limit,
    )
    .with_context(|| format!("cannot count the rows of table {table}"))
}
