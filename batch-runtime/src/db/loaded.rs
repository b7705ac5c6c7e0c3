//! Noticing that a half-loaded table has lost its rows, which a checkpoint beside it survives.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::{Db, Dialect, Table};
use crate::error::{Context, Result, fail};

/// A table writer's checkpoint: what its table must hold by now.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Loaded {
    /// Its name in SQL. Empty if nothing is known of it.
    loaded_table: String,
    stamp: Stamp,
    /// Whether each item that is written adds a row.
    is_exact: bool,
    allow_emptied: bool,
    pub(super) tally: Tally,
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
struct Stamp {
    id: u64,
    storage: u64,
    /// For an `UNLOGGED` table, the server's last recovery from a crash.
    recovery: Option<u64>,
    is_readable: bool,
}

/// Recovery from a crash resets the statistics. A clean restart keeps them, as it keeps `UNLOGGED` tables.
const POSTGRES_STAMP: &str = "
    SELECT c.oid::text, sum(part.relfilenode::bigint)::text,
        CASE WHEN bool_or(part.relpersistence = 'u') THEN (SELECT concat(extract(epoch FROM stats_reset)) FROM pg_stat_archiver) END,
        has_any_column_privilege(c.oid, 'SELECT') AND NOT row_security_active(c.oid)
    FROM pg_class c JOIN pg_class part ON part.oid = ANY (ARRAY(SELECT c.oid UNION SELECT relid FROM pg_partition_tree(c.oid))::oid[])
    WHERE c.oid = to_regclass($1) GROUP BY c.oid";

const POSTGRES_HAS_PAGES: &str = "
    SELECT bool_or(pg_relation_size(oid) > 0) FROM (SELECT to_regclass($1) AS oid UNION SELECT relid FROM pg_partition_tree(to_regclass($1))) AS parts";

impl Stamp {
    fn of(db: &Db, table: &str) -> Result<Self> {
        let found: Option<(String, String, Option<String>, bool)> = match db.dialect() {
            Dialect::Sqlite => {
                db.query_optional("SELECT '', schema_version || '', NULL, 1 FROM pragma_schema_version", ())?
            }
            Dialect::Postgres => db.query_optional(POSTGRES_STAMP, table)?,
        };
        let Some((oid, storage, recovery, is_readable)) = found else { fail!("table {table} is gone") };
        let hash = |text: String| xxh3_64(text.as_bytes());
        let id = hash(format!("{} {oid}", db.database().backend().identity()));
        Ok(Self { id, storage: hash(storage), recovery: recovery.map(hash), is_readable })
    }

    fn has_crashed_since(self, before: Self) -> bool {
        self.id == before.id && self.recovery.zip(before.recovery).is_some_and(|(now, before)| now != before)
    }
}

impl Loaded {
    /// Goes on from a checkpoint, if the table still holds its rows. `adds_rows` is false for an upsert.
    pub(super) fn resume(mut self, db: &Db, table: &Table, adds_rows: bool, allow_emptied: bool) -> Result<Self> {
        if !table.stores_rows {
            return Ok(Self::default());
        }
        self.loaded_table = table.name.to_string();
        self.allow_emptied = allow_emptied;
        let stamp = Stamp::of(db, &self.loaded_table)?;
        verify(db, &[&self], stamp)?;
        let is_exact = adds_rows && table.keeps_every_row && (self.is_exact || self.tally.written == 0);
        Ok(Self { stamp, is_exact, ..self })
    }

    /// Fails if the table has lost rows that were written.
    pub(super) fn verify(&self, db: &Db) -> Result<()> {
        Self::verify_together(db, std::slice::from_ref(self))
    }

    /// As `verify`, for several writers of the same tables.
    pub(crate) fn verify_together(db: &Db, all: &[Self]) -> Result<()> {
        by_table(all).try_for_each(|(table, loads)| verify(db, &loads, Stamp::of(db, table)?))
    }

    /// Whether any of their tables may have been replaced or rewritten since.
    pub(crate) fn any_stale(db: &Db, all: &[Self]) -> Result<bool> {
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
    pub(crate) fn find_in(checkpoint: &str) -> Vec<Self> {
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
    for loaded in all.iter().filter(|loaded| loaded.tally.written > 0 && !loaded.loaded_table.is_empty()) {
        tables.entry(&loaded.loaded_table).or_default().push(loaded);
    }
    tables.into_iter()
}

/// A table that is as it was need only have a row. One that was replaced or rewritten must have them all.
fn verify(db: &Db, loads: &[&Loaded], now: Stamp) -> Result<()> {
    let table = &loads[0].loaded_table;
    let written: u64 = loads.iter().map(|loaded| loaded.tally.written).sum();
    if written > 0 && loads.iter().any(|loaded| now.has_crashed_since(loaded.stamp)) {
        fail!(
            "table {table} is UNLOGGED, and a crash of the server has emptied it of the {written} rows that this step \
             had written; empty it, and begin again with --new-instance"
        );
    }
    let inserted: u64 = loads.iter().filter(|loaded| loaded.is_exact).map(|loaded| loaded.tally.written).sum();
    let all = loads.iter().map(|loaded| loaded.tally.held).fold(inserted, u64::max);
    let expected = if loads.iter().all(|loaded| loaded.stamp == now) { all.min(1) } else { all };
    if expected == 0 || loads.iter().any(|loaded| loaded.allow_emptied) {
        return Ok(());
    }
    let found = match now.is_readable {
        true => count_up_to(db, table, expected)?,
        false if db.query_one(POSTGRES_HAS_PAGES, table)? => expected,
        false => 0,
    };
    if found < expected {
        let state = if found == 0 { "is empty".to_owned() } else { format!("holds only {found} rows") };
        fail!(
            "table {table} {state}, though this step has written {written} to it; restore its rows, or begin again with \
             --new-instance. If it is a queue that others take rows from, give the writer .allow_emptied()"
        );
    }
    Ok(())
}

pub(super) fn count_up_to(db: &Db, table: &str, limit: u64) -> Result<u64> {
    db.query_one(&format!("SELECT count(*) FROM (SELECT 1 FROM {table} LIMIT ?) AS found"), limit)
        .with_context(|| format!("cannot count the rows of table {table}"))
}
