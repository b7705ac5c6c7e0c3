use batch_core::db::sql::{is_any, words};

use crate::PostgresDialect;

/// What statements may touch, as far as their text shows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Scope {
    /// They read or change rows, which any transaction can hold.
    Rows,
    /// Some of these, such as `VACUUM`, cannot run in a transaction.
    Database,
    /// They leave something on the connection: a setting, a temporary table, a cursor, a lock.
    Session,
}

impl Scope {
    pub fn of(sql: &str) -> Self {
        const ROWS: &[&str] = &[
            "select", "insert", "update", "delete", "merge", "with", "values", "table", "explain",
        ];
        const SESSION: &[&str] = &[
            "set", "prepare", "declare", "listen", "load", "begin", "start", "do", "call",
        ];
        let is_lasting = |pair: &[&str]| {
            is_any(pair[0], &["create", "replace", "local", "global", "into"])
                && is_any(pair[1], &["temp", "temporary"])
                || is_any(
                    pair[0],
                    &[
                        "pg_temp",
                        "set_config",
                        "pg_advisory_lock",
                        "pg_try_advisory_lock",
                    ],
                )
        };
        let scope = |statement: &[&str]| match statement.first() {
            Some(first) if is_any(first, SESSION) || statement.windows(2).any(is_lasting) => {
                Self::Session
            }
            Some(first) if !is_any(first, ROWS) => Self::Database,
            _ => Self::Rows,
        };
        words(sql, &PostgresDialect)
            .split(|word| *word == ";")
            .map(scope)
            .max()
            .unwrap_or(Self::Rows)
    }
}
