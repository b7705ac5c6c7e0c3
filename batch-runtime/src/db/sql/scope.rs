//! How far a statement reaches: to rows, to the transaction, or to the session.

use super::tokens::{is_any, words};
use crate::db::Dialect;
use crate::error::{Result, fail};

/// Refuses `COMMIT` and `ROLLBACK`, which would part a chunk's rows from its checkpoint.
pub(in crate::db) fn refuse_transaction_control(sql: &str, dialect: Dialect) -> Result<()> {
    let words = words(sql, dialect);
    let has =
        |words: &[&str], keyword: &str| words.iter().any(|word| word.eq_ignore_ascii_case(keyword));
    // END is a commit unless it closes a body.
    let mut in_body = dialect.has_plain_bodies();
    for statement in words.split(|word| *word == ";") {
        let [first, rest @ ..] = statement else {
            continue;
        };
        let ends = match first.to_ascii_lowercase().as_str() {
            "commit" | "abort" => true,
            "rollback" => !has(rest, "to"),
            "prepare" => rest.len() == 2 && has(rest, "transaction"),
            "end" => !std::mem::replace(&mut in_body, dialect.has_plain_bodies()),
            _ => false,
        };
        if ends {
            fail!(
                "{first} would end the step's transaction; remove it, and the step commits for you"
            );
        }
        in_body |= statement
            .windows(2)
            .any(|pair| is_any(pair[0], &["begin"]) && is_any(pair[1], &["atomic"]));
    }
    Ok(())
}

/// What statements may do beyond adding and updating rows, as far as their text shows.
#[derive(Debug, Clone, Copy)]
pub(crate) struct SideEffects {
    pub deletes_rows: bool,
    pub alters_tables: bool,
}

impl SideEffects {
    pub const ANY: Self = Self {
        deletes_rows: true,
        alters_tables: true,
    };

    pub fn of(sql: &str, dialect: Dialect) -> Self {
        let words = words(sql, dialect);
        let has = |keywords: &[&str]| words.iter().any(|word| is_any(word, keywords));
        let runs_code = |statement: &[&str]| {
            statement
                .first()
                .is_some_and(|first| is_any(first, &["call", "do"]))
        };
        if words.split(|word| *word == ";").any(runs_code) {
            return Self::ANY;
        }
        let replaces = words
            .windows(2)
            .any(|pair| is_any(pair[0], &["replace"]) && is_any(pair[1], &["into"]));
        Self {
            deletes_rows: replaces || has(&["delete", "truncate"]),
            alters_tables: has(&["create", "alter", "drop"]),
        }
    }
}

/// What PostgreSQL statements may touch, as far as their text shows.
#[cfg(feature = "postgres")]
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::db) enum Scope {
    /// They read or change rows, which any transaction can hold.
    Rows,
    /// Some of these, such as `VACUUM`, cannot run in a transaction.
    Database,
    /// They leave something on the connection: a setting, a temporary table, a cursor, a lock.
    Session,
}

#[cfg(feature = "postgres")]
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
        words(sql, Dialect::Postgres)
            .split(|word| *word == ";")
            .map(scope)
            .max()
            .unwrap_or(Self::Rows)
    }
}
