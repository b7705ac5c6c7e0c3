mod incremental;

use std::marker::PhantomData;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use batch_core::db::Db;
use batch_core::error::{Context, Error, Result, fail};
use batch_core::item::{Access, Origin, ReadChunk, ReadSetup, Reader};
use batch_core::record::{Columns, Decoder, Fields, ParseOptions, Rows, Undecoded};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::key::KeyBounds;
use super::pages::Pages;

/// Reads the rows of any `SELECT` in the order of a unique key, and resumes after the last key
/// committed.
///
/// It reads in pages, so memory is flat and no snapshot is held. Rows whose key is greater than
/// any at the step's first start are left for the next instance.
///
/// ```
/// # use batch_runtime::prelude::*;
/// # #[derive(serde::Deserialize)] struct Loan { id: i64 }
/// # let _: QueryReader<Loan> =
/// QueryReader::new("SELECT * FROM loans WHERE due < ?").bind("2027-01-02").unique_key("id");
/// ```
#[must_use]
pub struct QueryReader<T> {
    sql: String,
    parameters: Result<Rows>,
    key: Vec<String>,
    database: Option<PathBuf>,
    locking: bool,
    with_total: bool,
    ignores_order_by: bool,
    increment: Option<Overlap>,
    open: Option<Open>,
    /// The row that `read` is decoding.
    in_hand: Option<Box<Undecoded>>,
    item: PhantomData<fn() -> T>,
}

#[derive(Clone, Copy)]
enum Overlap {
    None,
    Count(u32),
    Time(Duration),
}

struct Open {
    db: Db,
    pages: Pages,
    decoder: Arc<Decoder>,
    access: Access,
    bounds: KeyBounds,
    rows: Rows,
    /// The rows in hand that are still to be read, and whether others follow them.
    left: Range<usize>,
    has_more: bool,
    /// The row in hand that was read last.
    current: Option<usize>,
    text: Option<Vec<u8>>,
    read: u64,
    total: Option<u64>,
}

impl<T> QueryReader<T> {
    /// Reads this query. It needs a [`unique_key`](Self::unique_key), which decides the order of
    /// the rows. An `ORDER BY` that disagrees with the key fails the step before it reads a row.
    pub fn new(sql: impl Into<String>) -> Self {
        let parameters = Rows::of(&());
        Self {
            sql: sql.into(),
            parameters,
            key: Vec::new(),
            database: None,
            locking: false,
            with_total: false,
            ignores_order_by: false,
            increment: None,
            open: None,
            in_hand: None,
            item: PhantomData,
        }
    }

    /// The query's parameters, as for [`Db::query`].
    pub fn bind(self, parameters: impl Serialize) -> Self {
        Self {
            parameters: Rows::of(&parameters),
            ..self
        }
    }

    /// The column or columns that no two rows share and no row lacks.
    pub fn unique_key(self, key: impl Columns) -> Self {
        Self {
            key: key.names(),
            ..self
        }
    }

    /// Accepts any `ORDER BY`, such as one that picks the rows for a `LIMIT`. The rows still come
    /// in the order of the key.
    ///
    /// ```
    /// # use batch_runtime::prelude::*;
    /// # #[derive(serde::Deserialize)] struct Loan { id: i64 }
    /// # let _: QueryReader<Loan> =
    /// QueryReader::new("SELECT * FROM loans ORDER BY fine DESC LIMIT 100").unique_key("id").ignore_order_by();
    /// ```
    pub fn ignore_order_by(self) -> Self {
        Self {
            ignores_order_by: true,
            ..self
        }
    }

    /// Reads from another database than the repository's.
    pub fn database(self, location: impl AsRef<Path>) -> Self {
        Self {
            database: Some(location.as_ref().to_owned()),
            ..self
        }
    }

    /// Reads each chunk inside its transaction and locks its rows, so that updating them in place
    /// loses nothing that others write meanwhile. The key needs an index.
    pub fn locking(self) -> Self {
        Self {
            locking: true,
            ..self
        }
    }

    /// Counts the rows first, so that progress can be shown as a percentage.
    pub fn with_total(self) -> Self {
        Self {
            with_total: true,
            ..self
        }
    }

    /// Begins after the key at which the job's last completed instance ended. Another step name,
    /// other parameters, or other text after `FROM` has a position of its own, and so begins at the
    /// start.
    pub fn incremental(self) -> Self {
        Self {
            increment: Some(Overlap::None),
            ..self
        }
    }

    /// As [`incremental`](Self::incremental), but begins this much lower in the key's first column,
    /// an integer, to catch rows that committed late. Use it with an upsert.
    pub fn overlap(self, amount: u32) -> Self {
        Self {
            increment: Some(Overlap::Count(amount)),
            ..self
        }
    }

    /// As [`overlap`](Self::overlap), where the key's first column is a date or a time.
    pub fn overlap_time(self, amount: Duration) -> Self {
        Self {
            increment: Some(Overlap::Time(amount)),
            ..self
        }
    }

    /// Stands for the parameters and the database in stored text, since either may hold a secret.
    fn fingerprint(&self) -> String {
        let values = self
            .parameters
            .iter()
            .flat_map(|rows| rows.values(0..rows.len()).map(|value| value.to_string()))
            .collect::<Vec<_>>();
        let database = self
            .database
            .as_ref()
            .map(|location| crate::secrets::without_passwords(&location.to_string_lossy()));
        format!(
            "{:08x}",
            xxhash_rust::xxh3::xxh3_64(format!("{values:?}{database:?}").as_bytes()) >> 16
        )
    }
}

impl Open {
    /// Pages grow from few rows to as many as fill about a megabyte.
    fn page_size(&self) -> usize {
        let fitting = (1 << 20) * self.rows.len() / self.rows.size().max(1);
        fitting.min(self.rows.len() * 8).clamp(16, 8192)
    }

    fn load(&mut self, db: Option<&Db>, count: usize) -> Result<()> {
        self.remember_last();
        (self.left, self.has_more) = self.pages.load(
            db.unwrap_or(&self.db),
            &self.bounds,
            count,
            db.is_some(),
            &mut self.rows,
        )?;
        Ok(())
    }

    fn remember_last(&mut self) {
        if let Some(row) = self.current.take() {
            self.bounds.last = Some(self.pages.key_of(&self.rows, row));
        }
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        self.pages.drop_copy(&self.db);
    }
}

impl<T> QueryReader<T> {
    fn find(&mut self, found: &mut Undecoded) -> Result<bool> {
        let Some(open) = &mut self.open else {
            return Ok(false);
        };
        if open.left.is_empty() && open.has_more && !self.locking {
            open.load(None, open.page_size()).map_err(Error::fatal)?;
        }
        let Some(row) = open.left.next() else {
            return Ok(false);
        };
        open.current = Some(row);
        open.read += 1;
        if let Some(text) = &mut open.text {
            text.clear();
            open.rows.write_json(row, open.pages.columns.len(), text);
        }
        found.push_row(&open.decoder, |column| open.rows.get(row, column));
        Ok(true)
    }
}

impl<T: DeserializeOwned + Send + 'static> Reader for QueryReader<T> {
    type Item = T;
    type Checkpoint = KeyBounds;

    fn open(&mut self, checkpoint: Option<KeyBounds>, setup: &mut ReadSetup<'_>) -> Result<()> {
        self.open = None;
        if self.key.is_empty() {
            fail!("the query needs .unique_key(..), so that a restart knows where to go on");
        }
        let database = setup.database(self.database.as_deref())?;
        let access = match (self.locking, database.is_same_as(setup.target())) {
            (true, true) => Access::InTransaction,
            (true, false) => {
                fail!("a locking query must be on the database that the step writes to")
            }
            (false, true) => Access::Replayable,
            (false, false) => Access::Ahead,
        };
        let db = database.connect()?;
        let parameters = self
            .parameters
            .as_ref()
            .map_err(|error| Error::msg(error).fatal())?;
        let mut pages =
            Pages::new(&db, &self.sql, parameters, &self.key).context("cannot run the query")?;
        if !self.ignores_order_by {
            pages.refuse_other_order(&db)?;
        }
        let fields = Fields::of::<T>();
        let decoder = match fields.names {
            [] => Decoder::by_name(&pages.columns, ParseOptions::EXACT)
                .typed(pages.schema.types())
                .with_precisions(pages.schema.precisions().to_vec()),
            _ => Decoder::new(
                fields
                    .columns(&pages.columns, &[], None)
                    .context("the query does not fit the item")?,
                ParseOptions::EXACT,
            ),
        };
        let bounds = match checkpoint {
            Some(mut bounds) => {
                pages.restore_raw_text(&db, &mut bounds)?;
                bounds
            }
            None => {
                pages.refuse_null_keys(&db)?;
                let mut first = self.first_bounds(setup)?;
                pages.restore_raw_text(&db, &mut first)?;
                KeyBounds {
                    upper: pages
                        .greatest_key(
                            &db,
                            &KeyBounds {
                                upper: None,
                                ..first.clone()
                            },
                        )?
                        .or(first.upper.clone()),
                    ..first
                }
            }
        };
        let has_more = bounds.upper.is_some();
        if has_more && !self.locking {
            pages.copy_if_slow(&db, &bounds)?;
        }
        let read = setup.already_read();
        let total = self
            .with_total
            .then(|| {
                pages
                    .count(&db, &bounds)
                    .map(|left| read + left.saturating_sub(bounds.last.is_some().into()))
            })
            .transpose()?;
        self.open = Some(Open {
            db,
            pages,
            decoder: Arc::new(decoder),
            access,
            bounds,
            rows: Rows::default(),
            left: 0..0,
            has_more,
            current: None,
            text: setup.keeps_text().then(Vec::new),
            read,
            total,
        });
        Ok(())
    }

    fn fetch(&mut self, db: &Db, count: usize) -> Result<()> {
        self.open
            .as_mut()
            .filter(|open| open.has_more)
            .map_or(Ok(()), |open| open.load(Some(db), count))
    }

    fn read(&mut self) -> Result<Option<T>> {
        let mut in_hand = self.in_hand.take().unwrap_or_default();
        let item = in_hand.read_one(|found| self.find(found), |row| row.decode_row());
        self.in_hand = Some(in_hand);
        item
    }

    fn read_chunk(&mut self, chunk: &mut ReadChunk<'_, T>) -> Result<()> {
        chunk.find_each(self, Self::find, |row| row.decode_row())
    }

    fn close(&mut self) -> Result<()> {
        self.open = None;
        Ok(())
    }

    fn checkpoint(&mut self) -> KeyBounds {
        self.open.as_mut().map_or_else(KeyBounds::default, |open| {
            open.remember_last();
            open.bounds.clone()
        })
    }

    fn describe(&self) -> String {
        let sql = self.sql.split_whitespace().collect::<Vec<_>>().join(" ");
        format!(
            "the query `{sql}` by {} (parameters and database: {})",
            self.key.join(", "),
            self.fingerprint()
        )
    }

    fn origin(&self) -> Origin<'_> {
        self.open
            .as_ref()
            .map_or_else(Origin::default, |open| Origin {
                text: open.text.as_deref().unwrap_or_default(),
                size: open.rows.size() / open.rows.len().max(1),
                ..Origin::default()
            })
    }

    fn progress(&self) -> Option<f64> {
        self.open
            .as_ref()
            .and_then(|open| Some((open.read as f64 / open.total? as f64).min(1.0)))
    }

    fn access(&self) -> Access {
        self.open
            .as_ref()
            .map_or(Access::OnDemand, |open| open.access)
    }
}

impl<T> std::fmt::Debug for QueryReader<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "QueryReader({})", self.sql)
    }
}
