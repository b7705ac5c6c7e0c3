//! A query in pages by key, so that no snapshot is held for long and a restart can begin after any
//! row.

mod checks;
mod dynamic_types;
mod sorted_copy;

use batch_core::db::sql::{Statement, quote};
use batch_core::db::{Db, Dialect};
use batch_core::error::{Context, Result, fail, fail_quoting};
use batch_core::record::{Rows, Schema, Value};
use sorted_copy::SortedCopy;

use super::key::{Key, KeyBounds, KeyPart, is_same};

pub(super) struct Pages {
    statement: Statement,
    dialect: &'static dyn Dialect,
    /// `None` is NULL.
    parameters: Vec<Option<KeyPart>>,
    /// The key's columns: their quoted names, and their places in a row.
    names: Vec<String>,
    places: Vec<usize>,
    pub columns: Vec<String>,
    pub schema: Schema,
    copy: Option<SortedCopy>,
    /// Whether rows come with the SQLite type of each key column, which tells a blob from text that
    /// is not UTF-8.
    with_types: bool,
    /// Whether SQLite is kept from converting a bound key to its column's affinity.
    without_affinity: bool,
}

impl Pages {
    pub fn new(db: &Db, sql: &str, parameters: &Rows, key: &[String]) -> Result<Self> {
        let statement = Statement::parse(sql, db.dialect(), !parameters.names().is_empty())?;
        let parameters = statement
            .bind(parameters)?
            .into_iter()
            .map(KeyPart::of)
            .collect();
        let mut pages = Self {
            statement,
            dialect: db.dialect(),
            parameters,
            names: Vec::new(),
            places: Vec::new(),
            columns: Vec::new(),
            schema: Schema::default(),
            copy: None,
            with_types: false,
            without_affinity: false,
        };
        let empty = pages.ask(db, &KeyBounds::default(), |from| {
            format!("SELECT * {from} LIMIT 0")
        })?;
        pages.columns = empty.names().to_vec();
        pages.schema = empty.schema().clone();
        for name in key {
            let find = |same: fn(&str, &str) -> bool| {
                pages.columns.iter().position(|column| same(column, name))
            };
            let Some(place) = find(|a, b| a == b).or_else(|| find(str::eq_ignore_ascii_case))
            else {
                fail!(
                    "the key `{name}` is not a column of the query, whose columns are {}",
                    pages.columns.join(", ")
                );
            };
            pages
                .names
                .push(format!("q.{}", quote(&pages.columns[place])));
            pages.places.push(place);
        }
        pages.without_affinity =
            pages.dialect.has_dynamic_types() && pages.may_mix_affinities(db)?;
        Ok(pages)
    }

    pub fn greatest_key(&self, db: &Db, bounds: &KeyBounds) -> Result<Option<Key>> {
        let order = self.names.join(" DESC, ");
        let sql = |from: &str| {
            format!(
                "SELECT q.*, FALSE{} {from} ORDER BY {order} DESC LIMIT 1",
                self.types()
            )
        };
        let rows = self.ask(db, bounds, sql)?;
        self.check_keys(db, &rows)?;
        Ok((!rows.is_empty()).then(|| self.key_of(&rows, 0)))
    }

    pub fn count(&self, db: &Db, bounds: &KeyBounds) -> Result<u64> {
        let rows = self.ask(db, bounds, |from| format!("SELECT count(*) {from}"))?;
        Ok(if let Value::Int(count) = rows.get(0, 0) {
            count as u64
        } else {
            0
        })
    }

    /// Loads up to `count` rows after the last one read. Returns their range in `rows`, and whether
    /// more follow.
    ///
    /// It also asks for the row before and the row after, to see a key that is not unique.
    pub fn load(
        &mut self,
        db: &Db,
        bounds: &KeyBounds,
        count: usize,
        lock: bool,
        rows: &mut Rows,
    ) -> Result<(std::ops::Range<usize>, bool)> {
        let limit = count + 2;
        match &self.copy {
            None => self.ask_into(db, bounds, rows, |from| {
                let page = format!("{} LIMIT {limit}", self.sorted(from, bounds));
                if lock {
                    self.dialect.locking(&page, &self.names.join(", "))
                } else {
                    page
                }
            })?,
            Some(copy) => {
                let page = self.dialect.copy_page(&copy.name, copy.passed, limit);
                page.seek.iter().try_for_each(|sql| db.execute_batch(sql))?;
                db.with_executor(|executor| executor.query(&page.fetch, &[], rows))?;
            }
        }
        // Types cost time, so they are asked for only once a key has come as bytes.
        if !self.with_types
            && self
                .key_values(rows)
                .any(|value| matches!(value, Value::Bytes(_)))
        {
            self.with_types = true;
            return self.load(db, bounds, count, lock, rows);
        }
        self.check_keys(db, rows)?;
        // The column after the query's own says whether the database takes a row's key for that of
        // the last row read.
        let is_last_read = |row| {
            matches!(
                rows.get(row, self.columns.len()),
                Value::Bool(true) | Value::Int(1)
            )
        };
        let is_first = |key: &Key| {
            self.key_of(rows, 0)
                .iter()
                .zip(key)
                .all(|(a, b)| is_same(a.value(), b.value()))
        };
        let start = usize::from(
            !rows.is_empty() && is_last_read(0) && bounds.last.as_ref().is_some_and(is_first),
        );
        let repeats = |row: usize| {
            is_last_read(row)
                || row > 0
                    && self
                        .places
                        .iter()
                        .all(|&place| is_same(rows.get(row, place), rows.get(row - 1, place)))
        };
        if let Some(row) = (start..rows.len()).find(|row| repeats(*row)) {
            let value = self
                .places
                .iter()
                .map(|&place| rows.get(row, place).to_string())
                .collect::<Vec<_>>()
                .join(", ");
            fail_quoting!(
                format_args!("a value of the key {} that appears twice", self.key_name()),
                "the key {} is not unique: {value} appears twice; add a column to \
                 .unique_key([..])",
                self.key_name()
            );
        }
        let end = rows.len().min(start + count);
        if let Some(copy) = &mut self.copy {
            copy.passed += end;
        }
        Ok((start..end, end < rows.len()))
    }

    fn key_values<'r>(&self, rows: &'r Rows) -> impl Iterator<Item = Value<'r>> {
        (0..rows.len())
            .flat_map(move |row| self.places.iter().map(move |&place| rows.get(row, place)))
    }

    pub fn key_of(&self, rows: &Rows, row: usize) -> Key {
        let part = |(part, &place)| match rows.get(row, place) {
            Value::Bytes(bytes) if self.is_raw_text(rows, row, part) => {
                Some(KeyPart::RawText(bytes.to_owned()))
            }
            value => KeyPart::of(value),
        };
        self.places.iter().enumerate().filter_map(part).collect()
    }

    fn key_name(&self) -> String {
        format!(
            "`{}`",
            self.places
                .iter()
                .map(|&place| self.columns[place].as_str())
                .collect::<Vec<_>>()
                .join(", ")
        )
    }

    fn sorted(&self, from: &str, bounds: &KeyBounds) -> String {
        let is_last = bounds.last.as_ref().map_or("FALSE".to_owned(), |last| {
            self.compare("=", last, self.parameters.len())
        });
        let types = if self.with_types {
            self.types()
        } else {
            String::new()
        };
        format!(
            "SELECT q.*, {is_last} AS batch_is_last{types} {from} ORDER BY {}",
            self.names.join(", ")
        )
    }

    /// Compares the key's first columns with `key`, which is bound after `values_before` other
    /// values.
    fn compare(&self, operator: &str, key: &[KeyPart], values_before: usize) -> String {
        let plus = if self.without_affinity { "+" } else { "" };
        let sides = |((name, part), number): ((&String, &KeyPart), usize)| {
            (
                format!("{plus}{name}"),
                part.sql(self.dialect.placeholder(number)),
            )
        };
        let (columns, values): (Vec<_>, Vec<_>) = self
            .names
            .iter()
            .zip(key)
            .zip(values_before + 1..)
            .map(sides)
            .unzip();
        format!(
            "({}) {operator} ({})",
            columns.join(", "),
            values.join(", ")
        )
    }

    fn ask(&self, db: &Db, bounds: &KeyBounds, sql: impl FnOnce(&str) -> String) -> Result<Rows> {
        let mut rows = Rows::default();
        self.ask_into(db, bounds, &mut rows, sql).map(|()| rows)
    }

    /// Runs a statement that is built around the `FROM .. WHERE ..` of the query within these
    /// bounds.
    fn ask_into(
        &self,
        db: &Db,
        bounds: &KeyBounds,
        rows: &mut Rows,
        sql: impl FnOnce(&str) -> String,
    ) -> Result<()> {
        let mut values: Vec<Value<'_>> = self
            .parameters
            .iter()
            .map(|part| part.as_ref().map_or(Value::Null, KeyPart::value))
            .collect();
        let mut from = format!("FROM (\n{}\n) AS q WHERE TRUE", self.statement.sql);
        let lower = bounds
            .last
            .as_deref()
            .or(bounds.from.as_ref().map(std::slice::from_ref));
        for (operator, key) in [(">=", lower), ("<=", bounds.upper.as_deref())] {
            if let Some(key) = key {
                if key.len() > self.names.len() {
                    fail!(
                        "the stored position has a key of {} columns, and the reader now has fewer",
                        key.len()
                    );
                }
                from += &format!(" AND {}", self.compare(operator, key, values.len()));
                values.extend(key.iter().map(KeyPart::value));
            }
        }
        let outcome = db.with_executor(|executor| executor.query(&sql(&from), &values, rows));
        if self.places.is_empty() {
            return outcome;
        }
        outcome.with_context(|| {
            format!(
                "cannot read the query in the order of the key {}",
                self.key_name()
            )
        })
    }
}
