//! Has SQLite itself refuse a commit that is not ours, and report what statements leave on the
//! connection.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use batch_core::db::sql::{is_any, quote};
use batch_core::error::{ConstraintViolation, Result};
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::{Connection, StatementStatus};

use super::classify;
use super::versions::MayFail;

/// The pragmas whose argument is no new value.
const QUERIES: &[&str] = &[
    "table_info",
    "table_xinfo",
    "table_list",
    "index_list",
    "index_info",
    "index_xinfo",
    "foreign_key_list",
    "foreign_key_check",
    "integrity_check",
    "quick_check",
    "wal_checkpoint",
];

/// The pragmas that change what a statement does, and that a transaction can turn off again.
const SWITCHES: &str = "
    PRAGMA query_only = OFF; PRAGMA ignore_check_constraints = OFF; PRAGMA recursive_triggers = OFF;
    PRAGMA case_sensitive_like = OFF; PRAGMA reverse_unordered_selects = OFF; PRAGMA legacy_alter_table = OFF";

pub(super) const PRAGMA_REFUSED: &str = "SQLite ignores `PRAGMA foreign_keys` inside a transaction; make \
    db.execute_outside_transaction(\"PRAGMA foreign_keys = OFF\") the step's first statement, and \
    leave out the \
    pragma that turns them on again, as the setting ends with the step";

/// A parent and a child for [`check_deferred`].
pub(super) const PROBE_TABLES: &str = "
    CREATE TEMP TABLE batch_probe (id INTEGER PRIMARY KEY);
    CREATE TEMP TABLE batch_probe_child (id INT REFERENCES batch_probe DEFERRABLE INITIALLY DEFERRED);
    INSERT INTO batch_probe_child VALUES (NULL), (NULL)";

#[derive(Default)]
pub(super) struct Hooks {
    pub refuses_commit: AtomicBool,
    pub saw_change: AtomicBool,
    pub is_dry_run: AtomicBool,
    has_foreign_keys: AtomicBool,
}

impl Hooks {
    pub fn install(connection: &mut Connection) -> Result<Arc<Self>> {
        let hooks = Arc::new(Self::default());
        let own = Arc::clone(&hooks);
        connection
            .commit_hook(Some(move || own.refuses_commit.load(Relaxed)))
            .into_result()?;
        let own = Arc::clone(&hooks);
        let watch = move |context: AuthContext<'_>| {
            if changes_session(&context) {
                own.saw_change.store(true, Relaxed);
            }
            if own.would_be_ignored(&context) {
                Authorization::Deny
            } else {
                Authorization::Allow
            }
        };
        connection.authorizer(Some(watch)).into_result()?;
        Ok(hooks)
    }

    /// Of the pragmas that a transaction rules out, only this one does not fail by itself. A dry
    /// run is all one transaction, so there it cannot be obeyed in any place.
    fn would_be_ignored(&self, context: &AuthContext<'_>) -> bool {
        let AuthAction::Pragma {
            pragma_name,
            pragma_value: Some(value),
        } = context.action
        else {
            return false;
        };
        if !pragma_name.eq_ignore_ascii_case("foreign_keys") || self.is_dry_run.load(Relaxed) {
            return false;
        }
        let is_on = is_any(value, &["on", "yes", "true"])
            || value.parse::<u8>().is_ok_and(|number| number > 0);
        if !self.refuses_commit.load(Relaxed) {
            self.has_foreign_keys.store(is_on, Relaxed);
        }
        is_on != self.has_foreign_keys.load(Relaxed)
    }
}

fn changes_session(context: &AuthContext<'_>) -> bool {
    match context.action {
        AuthAction::Pragma {
            pragma_name,
            pragma_value,
        } => {
            pragma_value.is_some()
                && !QUERIES
                    .iter()
                    .any(|query| query.eq_ignore_ascii_case(pragma_name))
        }
        // Whatever is temporary is a row of this table.
        AuthAction::Insert { table_name } => table_name == "sqlite_temp_master",
        // SQLite names no file if an expression gives it.
        AuthAction::Attach { .. }
        | AuthAction::Unknown {
            code: rusqlite::ffi::SQLITE_ATTACH,
            ..
        } => true,
        _ => false,
    }
}

/// Inside a transaction: takes back what could divert our own statements. Closing the connection
/// does the rest, except in a dry run, which has only the one.
pub(super) fn reset(connection: &Connection, is_dry_run: bool) -> rusqlite::Result<()> {
    let pairs = |sql: &str| -> rusqlite::Result<Vec<(String, String)>> {
        connection
            .prepare(sql)?
            .query_map([is_dry_run], |row| Ok((row.get(0)?, row.get(1)?)))?
            .collect()
    };
    connection.execute_batch(SWITCHES)?;
    let temporary = "
        SELECT type, name FROM sqlite_temp_schema WHERE type <> 'index' AND (type = 'trigger'
            OR lower(name) IN (SELECT lower(name) FROM sqlite_schema) OR ?1 AND name NOT GLOB 'batch_*')
            AND name NOT GLOB 'sqlite_*' ORDER BY rowid DESC";
    for (kind, name) in pairs(temporary)? {
        connection.execute_batch(&format!("DROP {kind} IF EXISTS temp.{}", quote(&name)))?;
    }
    for (name, _) in pairs("SELECT name, file FROM pragma_database_list WHERE seq > 1 AND ?1")? {
        // One that the transaction has used cannot be detached.
        let _ = connection.execute_batch(&format!("DETACH {}", quote(&name)));
    }
    Ok(())
}

/// Fails if a deferred foreign key would fail a commit. SQL cannot ask for SQLite's count of open
/// violations, but SQLite scans for the children of a new parent only while that count is not zero.
pub(super) fn check_deferred(connection: &Connection) -> Result<()> {
    let mut probe = connection
        .prepare("INSERT INTO temp.batch_probe VALUES (NULL)")
        .map_err(classify)?;
    probe.execute([]).map_err(classify)?;
    if probe.get_status(StatementStatus::FullscanStep) > 0 {
        return Err(ConstraintViolation::new("FOREIGN KEY constraint failed").into());
    }
    connection
        .execute_batch("PRAGMA defer_foreign_keys = OFF")
        .map_err(classify)
}
