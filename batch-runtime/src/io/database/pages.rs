//! A query in pages by key, so that no snapshot is held for long and a restart can begin after any row.

use serde::{Deserialize, Serialize};

use crate::db::{Db, Dialect, Op, Statement, quote};
use crate::error::{Result, fail};
use crate::record::{Rows, Value};

/// One column of a key, as a checkpoint keeps it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum KeyPart {
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(String),
    Bytes(Vec<u8>),
}

pub(super) type Key = Vec<KeyPart>;

impl KeyPart {
    pub(super) fn of(value: Value<'_>) -> Option<Self> {
        Some(match value {
            Value::Null => return None,
            Value::Bool(value) => Self::Bool(value),
            Value::Int(value) => Self::Int(value),
            Value::Float(value) => Self::Float(value),
            Value::Digits(text) | Value::Text(text) | Value::Json(text) => Self::Text(text.to_owned()),
            Value::Bytes(bytes) => Self::Bytes(bytes.to_owned()),
        })
    }

    pub(super) fn value(&self) -> Value<'_> {
        match self {
            Self::Bool(value) => Value::Bool(*value),
            Self::Int(value) => Value::Int(*value),
            Self::Float(value) => Value::Float(*value),
            Self::Text(text) => Value::Text(text),
            Self::Bytes(bytes) => Value::Bytes(bytes),
        }
    }
}

/// The rows that are still to be read.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Bounds {
    /// The last row that was read.
    pub(super) last: Option<Key>,
    /// Where to begin while there is no such row: the least value of the key's first column.
    pub(super) from: Option<KeyPart>,
    /// The greatest key when the step first started, so that it ends even if rows keep coming.
    pub(super) upper: Option<Key>,
}

pub(super) struct Pages {
    statement: Statement,
    /// `None` is NULL.
    parameters: Vec<Option<KeyPart>>,
    /// The key's columns: their quoted names, and their places in a row.
    names: Vec<String>,
    places: Vec<usize>,
    pub columns: Vec<String>,
    /// The name of a sorted copy of the result, and how many of its rows have been passed.
    copy: Option<(String, usize)>,
}

impl Pages {
    pub fn new(db: &Db, sql: &str, parameters: &Rows, key: &[String]) -> Result<Self> {
        let statement = Statement::parse(sql, db.dialect(), !parameters.names().is_empty())?;
        let parameters = statement.bind(parameters)?.into_iter().map(KeyPart::of).collect();
        let mut pages =
            Self { statement, parameters, names: Vec::new(), places: Vec::new(), columns: Vec::new(), copy: None };
        pages.columns = pages.ask(db, &Bounds::default(), |from| format!("SELECT * {from} LIMIT 0"))?.names().to_vec();
        for name in key {
            let find = |same: fn(&str, &str) -> bool| pages.columns.iter().position(|column| same(column, name));
            let Some(place) = find(|a, b| a == b).or_else(|| find(str::eq_ignore_ascii_case)) else {
                fail!("the key `{name}` is not a column of the query, whose columns are {}", pages.columns.join(", "));
            };
            pages.names.push(format!("q.{}", quote(&pages.columns[place])));
            pages.places.push(place);
        }
        Ok(pages)
    }

    /// A comparison leaves out rows whose key is NULL, and they would be lost without a word.
    pub fn refuse_null_keys(&self, db: &Db) -> Result<()> {
        let is_null = self.names.iter().map(|name| format!("{name} IS NULL")).collect::<Vec<_>>().join(" OR ");
        if !self.ask(db, &Bounds::default(), |from| format!("SELECT 1 {from} AND ({is_null}) LIMIT 1"))?.is_empty() {
            fail!(
                "the key {} is NULL in some rows; choose a key that every row has, or leave those rows out",
                self.key_name()
            );
        }
        Ok(())
    }

    pub fn greatest_key(&self, db: &Db, bounds: &Bounds) -> Result<Option<Key>> {
        let rows = self
            .ask(db, bounds, |from| format!("SELECT * {from} ORDER BY {} DESC LIMIT 1", self.names.join(" DESC, ")))?;
        Ok((!rows.is_empty()).then(|| self.key_of(&rows, 0)))
    }

    pub fn count(&self, db: &Db, bounds: &Bounds) -> Result<u64> {
        let rows = self.ask(db, bounds, |from| format!("SELECT count(*) {from}"))?;
        Ok(if let Value::Int(count) = rows.get(0, 0) { count as u64 } else { 0 })
    }

    /// Where each page would sort or scan all over again, runs the query once into a temporary copy instead.
    pub fn copy_if_slow(&mut self, db: &Db, bounds: &Bounds, page: usize) -> Result<()> {
        let (explain, slow): (_, &[&str]) = match db.dialect() {
            Dialect::Sqlite => {
                ("EXPLAIN QUERY PLAN", &["TEMP B-TREE", "MATERIALIZE", "CO-ROUTINE", "AUTOMATIC", "LIST SUBQUERY"])
            }
            Dialect::Postgres => {
                ("EXPLAIN", &["Sort", "Aggregate", "Hash", "Seq Scan", "Materialize", "WindowAgg", "Merge Join"])
            }
        };
        let plan = self.ask(db, bounds, |from| format!("{explain} {} LIMIT {page}", self.sorted(from, db, bounds)))?;
        let plan: String = plan.values(0..plan.len()).map(|line| line.to_string()).collect();
        // SQLite may seek on the first of several columns only, and would then pass all its equal values on each page.
        let seeks_in_part = db.dialect() == Dialect::Sqlite
            && self.names.len() > 1
            && !plan.contains(&format!("<({})", vec!["?"; self.names.len()].join(",")));
        if !seeks_in_part && !slow.iter().any(|word| plan.contains(word)) {
            return Ok(());
        }
        let name = format!("batch_copy_{:x}", fastrand::Rng::new().u64(..));
        self.ask(db, bounds, |from| match db.dialect() {
            Dialect::Sqlite => format!("CREATE TEMP TABLE {name} AS {}", self.sorted(from, db, bounds)),
            Dialect::Postgres => {
                format!("DECLARE {name} SCROLL CURSOR WITH HOLD FOR {}", self.sorted(from, db, bounds))
            }
        })?;
        self.copy = Some((name, 0));
        Ok(())
    }

    pub fn drop_copy(&mut self, db: &Db) {
        if let Some((name, _)) = self.copy.take() {
            // If this fails the connection is gone, and the copy with it.
            let _ = db.execute_batch(&format!(
                "{} {name}",
                if db.dialect() == Dialect::Sqlite { "DROP TABLE" } else { "CLOSE" }
            ));
        }
    }

    /// Loads up to `count` rows after the last one read. Returns their range in `rows`, and whether more follow.
    ///
    /// It also asks for the row before and the row after, to see a key that is not unique.
    pub fn load(
        &mut self,
        db: &Db,
        bounds: &Bounds,
        count: usize,
        lock: bool,
        rows: &mut Rows,
    ) -> Result<(std::ops::Range<usize>, bool)> {
        let limit = count + 2;
        match (&self.copy, db.dialect()) {
            (None, dialect) => {
                let lock = if lock && dialect == Dialect::Postgres { " FOR NO KEY UPDATE" } else { "" };
                self.ask_into(db, bounds, rows, |from| {
                    format!("{} LIMIT {limit}{lock}", self.sorted(from, db, bounds))
                })?;
            }
            (Some((name, passed)), Dialect::Sqlite) => {
                let sql = format!("SELECT * FROM {name} WHERE _rowid_ > ?1 ORDER BY _rowid_ LIMIT {limit}");
                db.run(Op::Query(&sql, &[Value::Int(*passed as i64)], rows))?;
            }
            (Some((name, passed)), Dialect::Postgres) => {
                db.execute_batch(&format!("MOVE ABSOLUTE {passed} IN {name}"))?;
                db.run(Op::Query(&format!("FETCH {limit} FROM {name}"), &[], rows))?;
            }
        }
        // The extra last column says whether the database takes a row's key for that of the last row read.
        let is_last_read = |row| matches!(rows.get(row, self.columns.len()), Value::Bool(true) | Value::Int(1));
        let start = usize::from(!rows.is_empty() && is_last_read(0) && bounds.last == Some(self.key_of(rows, 0)));
        let repeats = |row: usize| {
            is_last_read(row)
                || row > 0 && self.places.iter().all(|&place| rows.get(row, place) == rows.get(row - 1, place))
        };
        if let Some(row) = (start..rows.len()).find(|row| repeats(*row)) {
            let value =
                self.places.iter().map(|&place| rows.get(row, place).to_string()).collect::<Vec<_>>().join(", ");
            fail!(
                "the key {} is not unique: {value} appears twice; add a column to .unique_key([..])",
                self.key_name()
            );
        }
        let end = rows.len().min(start + count);
        if let Some((_, passed)) = &mut self.copy {
            *passed += end;
        }
        Ok((start..end, end < rows.len()))
    }

    pub fn key_of(&self, rows: &Rows, row: usize) -> Key {
        self.places.iter().filter_map(|&place| KeyPart::of(rows.get(row, place))).collect()
    }

    fn key_name(&self) -> String {
        format!("`{}`", self.places.iter().map(|&place| self.columns[place].as_str()).collect::<Vec<_>>().join(", "))
    }

    fn sorted(&self, from: &str, db: &Db, bounds: &Bounds) -> String {
        let is_last = if bounds.last.is_some() {
            self.compare(db, "=", self.parameters.len(), self.names.len())
        } else {
            "FALSE".to_owned()
        };
        format!("SELECT q.*, {is_last} AS batch_is_last {from} ORDER BY {}", self.names.join(", "))
    }

    fn compare(&self, db: &Db, operator: &str, values_before: usize, columns: usize) -> String {
        let placeholders: Vec<String> =
            (1..=columns).map(|number| db.dialect().placeholder(values_before + number)).collect();
        format!("({}) {operator} ({})", self.names[..columns].join(", "), placeholders.join(", "))
    }

    fn ask(&self, db: &Db, bounds: &Bounds, sql: impl FnOnce(&str) -> String) -> Result<Rows> {
        let mut rows = Rows::default();
        self.ask_into(db, bounds, &mut rows, sql).map(|()| rows)
    }

    /// Runs a statement that is built around the `FROM .. WHERE ..` of the query within these bounds.
    fn ask_into(&self, db: &Db, bounds: &Bounds, rows: &mut Rows, sql: impl FnOnce(&str) -> String) -> Result<()> {
        let mut values: Vec<Value<'_>> =
            self.parameters.iter().map(|part| part.as_ref().map_or(Value::Null, KeyPart::value)).collect();
        let mut from = format!("FROM (\n{}\n) AS q WHERE TRUE", self.statement.sql);
        let lower = bounds.last.as_deref().or(bounds.from.as_ref().map(std::slice::from_ref));
        for (operator, key) in [(">=", lower), ("<=", bounds.upper.as_deref())] {
            if let Some(key) = key {
                if key.len() > self.names.len() {
                    fail!("the stored position has a key of {} columns, and the reader now has fewer", key.len());
                }
                from += &format!(" AND {}", self.compare(db, operator, values.len(), key.len()));
                values.extend(key.iter().map(KeyPart::value));
            }
        }
        db.run(Op::Query(&sql(&from), &values, rows)).map(drop)
    }
}
