use std::any::Any;
use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use batch_core::db::{Begin, Commit, Driver, Executor, Guard, IdleWork, Insert, OpenMode, Reply};
use batch_core::error::{Error, Result, Transient, fail, fail_quoting};
use batch_core::record::{Rows, Value};
use batch_core::stop::StopSignal;
use rusqlite::types::ValueRef;
use rusqlite::{CachedStatement, Connection, ErrorCode, OpenFlags};

use super::bind::bind;
use super::checkpointer::Checkpointer;
use super::session::{self, Hooks};
use super::versions::column_names;
use super::{DatabaseFile, LockDirectory, classify, insert};

/// How long a writer waits for another.
const LOCK_TIMEOUT: Duration = Duration::from_secs(600);

pub(super) struct SqliteDriver {
    // Declared first, so that the last connection to close, which removes the log, is ours.
    checkpointer: Option<Checkpointer>,
    connection: Connection,
    turnstile: Option<File>,
    file: DatabaseFile,
    hooks: Arc<Hooks>,
    flushing: bool,
    /// Whether a statement has left something on the connection, and whether `Db` has yet to hear
    /// of it.
    is_changed: bool,
    has_new_change: bool,
}

impl SqliteDriver {
    pub fn open(
        file: &DatabaseFile,
        mode: OpenMode,
        directory: Option<&LockDirectory>,
    ) -> Result<Self> {
        file.verify()?;
        let mut flags = OpenFlags::default();
        flags.set(OpenFlags::SQLITE_OPEN_CREATE, mode == OpenMode::Create);
        let mut connection = Connection::open_with_flags(&file.path, flags).map_err(classify)?;
        file.remember();
        // Before the first read, which would leave log files that the database's owner cannot write
        // to.
        if mode == OpenMode::Create
            && connection
                .is_readonly(rusqlite::MAIN_DB)
                .map_err(classify)?
        {
            fail!("it is read-only for this user");
        }
        connection.set_prepared_statement_cache_capacity(256);
        connection.busy_timeout(LOCK_TIMEOUT).map_err(classify)?;
        let mut driver = Self {
            checkpointer: None,
            hooks: Hooks::install(&mut connection)?,
            connection,
            turnstile: None,
            file: file.clone(),
            flushing: true,
            is_changed: false,
            has_new_change: false,
        };
        driver.run_batch(
            "PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL; PRAGMA cache_size = -6144",
        )?;
        if let (Some(directory), OpenMode::Create) = (directory, mode) {
            driver.turnstile = Some(directory.turnstile()?);
            driver.checkpointer = Some(Checkpointer::new(file.path.clone()));
            // Each time the log starts over, the committing thread waits for the disk three times.
            driver.run_batch("PRAGMA wal_autocheckpoint = 8000")?;
            let mode: String = driver
                .connection
                .query_row("PRAGMA journal_mode", [], |row| row.get(0))
                .map_err(classify)?;
            if mode != "wal" {
                driver.in_turn(&StopSignal::new(), "PRAGMA journal_mode = WAL")?;
            }
        }
        Ok(driver)
    }

    /// Outside a transaction, a statement commits by itself, and must wait for the disk.
    fn prepare_autocommit(&mut self) -> Result<()> {
        if self.in_transaction() {
            return Ok(());
        }
        self.hooks
            .refuses_commit
            .store(self.hooks.is_dry_run.load(Relaxed), Relaxed);
        self.set_flushing(true)
    }

    /// In WAL mode, NORMAL commits without waiting for the disk, and can lose but never tear them.
    fn set_flushing(&mut self, flush: bool) -> Result<()> {
        // A statement of the user's may have set it too.
        if flush != self.flushing || self.is_changed {
            self.run_batch(if flush {
                "PRAGMA synchronous = FULL"
            } else {
                "PRAGMA synchronous = NORMAL"
            })?;
            self.flushing = flush;
        }
        Ok(())
    }

    /// Runs a statement that needs the write lock. SQLite's own busy handler would neither be fair
    /// nor heed a stop.
    fn in_turn(&self, stop: &StopSignal, sql: &str) -> Result<()> {
        let mut waiting_since = None;
        let mut pause = || {
            let waited = waiting_since.get_or_insert_with(Instant::now).elapsed();
            if waited > LOCK_TIMEOUT {
                return Err(Transient::of_database(
                    "another program has kept the database locked for ten minutes",
                )
                .into());
            }
            std::thread::sleep(
                (waited / 8).clamp(Duration::from_micros(50), Duration::from_millis(5)),
            );
            // A short wait is seen through, so that a stop does not cost a finished chunk.
            if waited > Duration::from_millis(300) {
                stop.check()
            } else {
                Ok(())
            }
        };
        // A paused process could hold the turnstile for ever, so it is given up on; only fairness
        // rests on it.
        for _ in 0..200 {
            if self
                .turnstile
                .as_ref()
                .is_none_or(|turnstile| turnstile.try_lock().is_ok())
            {
                break;
            }
            pause()?;
        }
        self.connection
            .busy_timeout(Duration::ZERO)
            .map_err(classify)?;
        let outcome = loop {
            match self.connection.execute_batch(sql) {
                Err(error) if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) => {
                    match pause() {
                        Ok(()) => {}
                        stopped => break stopped,
                    }
                }
                outcome => break outcome.map_err(classify),
            }
        };
        self.turnstile.as_ref().map(File::unlock).transpose()?;
        self.connection
            .busy_timeout(LOCK_TIMEOUT)
            .map_err(classify)?;
        outcome
    }

    fn run_batch(&self, sql: &str) -> Result<()> {
        self.connection.execute_batch(sql).map_err(classify)
    }

    fn run<'v>(&self, sql: &str, values: impl IntoIterator<Item = Value<'v>>) -> Result<u64> {
        let before = self.connection.total_changes();
        let mut statement = bound(&self.connection, sql, values)?;
        let mut rows = statement.raw_query();
        while rows.next().map_err(classify)?.is_some() {}
        // `changes` keeps its old value through a statement that is not an INSERT, UPDATE or
        // DELETE.
        Ok(if self.connection.total_changes() == before {
            0
        } else {
            self.connection.changes()
        })
    }

    /// Runs the user's statements, and notes whether they leave anything on the connection.
    fn watched<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.prepare_autocommit()?;
        self.hooks.saw_change.store(false, Relaxed);
        let before = self.connection.total_changes();
        let outcome = work(self);
        if self.hooks.saw_change.load(Relaxed) {
            self.is_changed = true;
            self.has_new_change = true;
        }
        if !self.in_transaction() && self.connection.total_changes() > before {
            self.file.verify()?;
        }
        outcome
    }

    fn fetch(&self, sql: &str, values: &[Value<'_>], out: &mut Rows) -> Result<()> {
        let mut statement = bound(&self.connection, sql, values.iter().copied())?;
        out.reset(column_names(&statement));
        let width = out.names().len();
        let mut rows = statement.raw_query();
        while let Some(row) = rows.next().map_err(classify)? {
            out.push_row(|values| {
                for column in 0..width {
                    values.push(match row.get_ref(column).map_err(classify)? {
                        ValueRef::Null => Value::Null,
                        ValueRef::Integer(value) => Value::Int(value),
                        ValueRef::Real(value) => Value::Float(value),
                        ValueRef::Text(bytes) => simdutf8::basic::from_utf8(bytes)
                            .map_or(Value::Bytes(bytes), Value::Text),
                        ValueRef::Blob(bytes) => Value::Bytes(bytes),
                    });
                }
                Ok(())
            })?;
        }
        Ok(())
    }
}

impl Executor for SqliteDriver {
    fn script(&mut self, sql: &str) -> Result<()> {
        self.watched(|driver| driver.run_batch(sql))
    }

    fn execute(&mut self, sql: &str, values: &[Value<'_>]) -> Result<u64> {
        self.watched(|driver| driver.run(sql, values.iter().copied()))
    }

    fn execute_each(
        &mut self,
        sql: &str,
        rows: &Rows,
        columns: &[usize],
        changed: &mut Vec<u64>,
    ) -> Result<()> {
        self.watched(|driver| {
            for row in 0..rows.len() {
                let before = driver.connection.total_changes();
                let count = driver.run(sql, columns.iter().map(|&column| rows.get(row, column)))?;
                // What the trigger of a view does is not counted as the statement's.
                changed.push(count.max((driver.connection.total_changes() > before).into()));
            }
            Ok(())
        })
    }

    fn query(&mut self, sql: &str, values: &[Value<'_>], rows: &mut Rows) -> Result<()> {
        self.watched(|driver| driver.fetch(sql, values, rows))
    }

    fn insert(
        &mut self,
        insert: &mut Insert,
        rows: &Rows,
        _: Reply,
    ) -> Result<Vec<(usize, Error)>> {
        self.prepare_autocommit()?;
        let mut refused = Vec::new();
        insert::run(&self.connection, insert, rows, &mut refused).map(|()| refused)
    }

    fn lend(&mut self, work: &mut dyn FnMut(&mut dyn Any) -> Result<()>) -> Result<()> {
        if !self.in_transaction() {
            return self.watched(|driver| work(&mut driver.connection));
        }
        // After `ROLLBACK; BEGIN` there is a transaction, but this savepoint is gone.
        self.savepoint("SAVEPOINT batch_lent")?;
        let outcome = self.watched(|driver| work(&mut driver.connection));
        if self.savepoint("RELEASE batch_lent").is_err() {
            self.rollback()?;
        }
        outcome
    }
}

impl Driver for SqliteDriver {
    fn begin(&mut self, Begin { flush, stop, .. }: Begin<'_>) -> Result<()> {
        self.set_flushing(flush)?;
        self.in_turn(stop, "BEGIN IMMEDIATE")?;
        self.hooks.refuses_commit.store(true, Relaxed);
        Ok(())
    }

    fn begin_dry_run(&mut self) -> Result<()> {
        self.begin(Begin {
            flush: false,
            stop: &StopSignal::new(),
            step: None,
        })?;
        self.hooks.is_dry_run.store(true, Relaxed);
        self.run_batch(session::PROBE_TABLES)
    }

    fn commit(&mut self, guard: Option<Guard<'_>>, _: Option<&mut IdleWork<'_>>) -> Result<Commit> {
        if let Some(Guard { sql, values }) = guard
            && self.run(sql, values.iter().copied())? == 0
        {
            return self.rollback().map(|()| Commit::Fenced);
        }
        self.hooks.refuses_commit.store(false, Relaxed);
        // A deferred foreign key that fails here names no row.
        self.run("COMMIT", []).map_err(Error::fatal)?;
        if self.flushing {
            self.file.verify()?;
        }
        if let Some(checkpointer) = &mut self.checkpointer {
            checkpointer.after_commit(&self.connection);
        }
        Ok(Commit::Done)
    }

    fn rollback(&mut self) -> Result<()> {
        if self.in_transaction() {
            self.run("ROLLBACK", [])?;
        }
        Ok(())
    }

    fn savepoint(&mut self, sql: &str) -> Result<()> {
        self.run(sql, []).map(drop)
    }

    fn check_deferred(&mut self) -> Result<()> {
        session::check_deferred(&self.connection)
    }

    fn reset_session(&mut self) -> Result<bool> {
        if self.is_changed && self.in_transaction() {
            session::reset(&self.connection, self.hooks.is_dry_run.load(Relaxed))
                .map_err(classify)?;
        }
        Ok(false)
    }

    fn in_transaction(&self) -> bool {
        !self.connection.is_autocommit()
    }

    fn take_session_change(&mut self) -> bool {
        std::mem::take(&mut self.has_new_change)
    }

    /// A transaction that a statement began by itself ends with the connection.
    fn recycle(&mut self, _: bool) -> bool {
        !self.in_transaction()
    }
}

fn bound<'c, 'v>(
    connection: &'c Connection,
    sql: &str,
    values: impl IntoIterator<Item = Value<'v>>,
) -> Result<CachedStatement<'c>> {
    let mut statement = connection.prepare_cached(sql).map_err(classify)?;
    let mut count = 0;
    for value in values {
        count += 1;
        bind(&mut statement, count, value)?;
    }
    if count < statement.parameter_count() {
        fail_quoting!(
            "a statement's placeholders",
            "{count} values were given for {} placeholders, in: {sql}",
            statement.parameter_count()
        );
    }
    Ok(statement)
}
