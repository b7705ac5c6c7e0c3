mod control;
mod deletions;
mod insert;
mod session;
mod transaction;

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

pub use control::Connection;
pub(super) use deletions::Deletions;
use serde::Serialize;
use serde::de::DeserializeOwned;
use session::Session;
use transaction::Transaction;

use super::sql::SideEffects;
use super::{BulkInsert, Catalog, Database, Dialect, Driver, Statement, sql};
use crate::error::{Context, Error, Result, fail};
use crate::record::{Decoder, ParseOptions, Rows};
use crate::stop::StopSignal;

/// A connection. In a step it is the step's transaction: what is done here commits with the chunk.
///
/// The same statements work on every database. Parameters are `()`, one value or a tuple
/// for `?`, `?1` or `$1`, and a struct or map for `:name`. Rows become structs by column name,
/// tuples by position, or single values.
///
/// In a step, a setting or a temporary table ends with the transaction that made it.
///
/// ```
/// use batch_runtime::prelude::*;
///
/// let db = Database::open(":memory:")?.connect()?;
/// db.execute_batch("CREATE TABLE books (id BIGINT, title TEXT)")?;
/// db.execute("INSERT INTO books VALUES (?, ?)", (1, "Emma"))?;
/// let title: String = db.query_one("SELECT title FROM books WHERE id = ?", 1)?;
/// assert_eq!(title, "Emma");
/// # Ok::<(), Error>(())
/// ```
pub struct Db {
    database: Database,
    /// Empty while a request is under way, and after the connection was lost.
    driver: RefCell<Option<Box<dyn Driver>>>,
    transaction: Cell<Transaction>,
    session: Cell<Session>,
    /// An outage that the next transaction is to report.
    outage: Cell<Option<Error>>,
    statements: RefCell<HashMap<String, Arc<Statement>>>,
    /// By the table's name and the items' type.
    inserts: RefCell<HashMap<(String, &'static str), BulkInsert>>,
    stop: RefCell<StopSignal>,
    deletion_count: Arc<AtomicU64>,
    /// The key of the step that it works for.
    step: Cell<Option<i64>>,
    /// Whether it runs only the repository's statements.
    is_private: bool,
}

impl Db {
    pub(super) fn new(database: Database, driver: Box<dyn Driver>) -> Self {
        Self {
            database,
            driver: RefCell::new(Some(driver)),
            transaction: Cell::default(),
            session: Cell::default(),
            outage: Cell::default(),
            statements: RefCell::default(),
            inserts: RefCell::default(),
            stop: RefCell::default(),
            deletion_count: Arc::default(),
            step: Cell::default(),
            is_private: false,
        }
    }

    /// Runs one statement and returns the number of rows that it changed.
    pub fn execute(&self, sql: &str, parameters: impl Serialize) -> Result<u64> {
        let parameters = Rows::of(&parameters)?;
        let statement = self.statement(sql, &parameters)?;
        self.note_statement(statement.side_effects);
        let sql = statement.sql_for(&parameters)?;
        let values = statement.bind(&parameters)?;
        self.with_executor(|executor| executor.execute(&sql, &values))
    }

    /// Runs statements that are separated by semicolons and take no parameters.
    pub fn execute_batch(&self, sql: &str) -> Result<()> {
        sql::refuse_transaction_control(sql, self.dialect())?;
        self.note_statement(SideEffects::of(sql, self.dialect()));
        self.with_executor(|executor| executor.script(sql))
    }

    /// Runs a statement that no transaction may hold, such as `VACUUM` or
    /// `CREATE INDEX CONCURRENTLY`.
    ///
    /// It must come before any other use of this `Db` in the step, and may be repeated on restart.
    pub fn execute_outside_transaction(&self, sql: &str) -> Result<()> {
        if self.has_begun() {
            fail!("execute_outside_transaction must come before the step's other statements");
        }
        self.forget_tables();
        self.send(|driver| driver.script(sql))
    }

    /// All rows of a query. To read a large table, give a step a `QueryReader`.
    pub fn query<T: DeserializeOwned>(
        &self,
        sql: &str,
        parameters: impl Serialize,
    ) -> Result<Vec<T>> {
        let rows = self.rows(sql, &Rows::of(&parameters)?)?;
        Decoder::by_name(rows.names(), ParseOptions::EXACT).decode_all(&rows)
    }

    /// The one row of a query, if it has one. More than one is an error.
    pub fn query_optional<T: DeserializeOwned>(
        &self,
        sql: &str,
        parameters: impl Serialize,
    ) -> Result<Option<T>> {
        let mut rows = self.query(sql, parameters)?;
        match rows.len() {
            0 | 1 => Ok(rows.pop()),
            count => Err(Error::msg(format_args!(
                "expected one row and got {count}, from: {sql}"
            ))),
        }
    }

    /// The one row of a query. None, or more than one, is an error.
    pub fn query_one<T: DeserializeOwned>(
        &self,
        sql: &str,
        parameters: impl Serialize,
    ) -> Result<T> {
        self.query_optional(sql, parameters)?
            .with_context(|| format!("expected one row and got none, from: {sql}"))
    }
}

/// For connectors, and for readers and writers that make their own SQL. Any release may change
/// these.
impl Db {
    /// Lends out the driver's own connection, if that is a `C`. `kind` names such a database.
    pub fn with_native<C: Any, T>(
        &self,
        kind: &str,
        work: impl FnOnce(&mut C) -> Result<T>,
    ) -> Result<T> {
        let mut work = Some(work);
        let mut outcome = None;
        self.spend_connection();
        self.note_statement(SideEffects::ANY);
        let mut lent = |native: &mut dyn Any| {
            outcome = native
                .downcast_mut()
                .zip(work.take())
                .map(|(native, work)| work(native))
                .transpose()?;
            Ok(())
        };
        self.with_executor(|executor| executor.lend(&mut lent))?;
        outcome
            .with_context(|| format!("{} is not a {kind} database", self.database))
            .map_err(Error::fatal)
    }

    /// As [`query`](Self::query), with the parameters as one row, and the result undecoded.
    pub fn rows(&self, sql: &str, parameters: &Rows) -> Result<Rows> {
        let statement = self.statement(sql, parameters)?;
        self.note_statement(statement.side_effects);
        let mut rows = Rows::default();
        let sql = statement.sql_for(parameters)?;
        let values = statement.bind(parameters)?;
        self.with_executor(|executor| executor.query(&sql, &values, &mut rows))?;
        Ok(rows)
    }

    /// The database that it is connected to.
    pub fn database(&self) -> &Database {
        &self.database
    }

    /// That database's SQL.
    pub fn dialect(&self) -> &'static dyn Dialect {
        self.database.dialect()
    }

    /// What that database tells of its tables.
    pub fn catalog(&self) -> &'static dyn Catalog {
        self.database.backend().catalog()
    }

    /// Must come before a statement that is given to [`with_executor`](Self::with_executor).
    pub fn note_statement(&self, effects: SideEffects) {
        self.deletion_count
            .fetch_add(effects.deletes_rows.into(), Relaxed);
        if effects.alters_tables {
            self.forget_tables();
        }
    }

    fn statement(&self, sql: &str, parameters: &Rows) -> Result<Arc<Statement>> {
        const MAX_CACHED: usize = 256;
        let parse = |takes_parameters| {
            Statement::parse(sql, self.dialect(), takes_parameters).map(Arc::new)
        };
        if parameters.names().is_empty() {
            return parse(false);
        }
        let mut cache = self.statements.borrow_mut();
        if let Some(statement) = cache.get(sql) {
            return Ok(Arc::clone(statement));
        }
        if cache.len() == MAX_CACHED {
            cache.clear();
        }
        let statement = parse(true)?;
        cache.insert(sql.to_owned(), Arc::clone(&statement));
        Ok(statement)
    }
}

impl Drop for Db {
    fn drop(&mut self) {
        self.rollback();
        self.release_connection();
    }
}

impl fmt::Debug for Db {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Db({})", self.database)
    }
}
