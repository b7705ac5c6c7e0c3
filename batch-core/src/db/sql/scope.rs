//! What a statement does beyond adding and updating rows.

use super::tokens::{is_any, words};
use crate::db::Dialect;
use crate::error::{Result, fail};

/// Refuses `COMMIT` and `ROLLBACK`, which would part a chunk's rows from its checkpoint.
pub(crate) fn refuse_transaction_control(sql: &str, dialect: &dyn Dialect) -> Result<()> {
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
pub struct SideEffects {
    /// Whether rows may be gone afterwards.
    pub deletes_rows: bool,
    /// Whether a table may have another definition afterwards.
    pub alters_tables: bool,
}

impl SideEffects {
    /// Those of code that cannot be read.
    pub const ANY: Self = Self {
        deletes_rows: true,
        alters_tables: true,
    };

    /// Those of these statements.
    pub fn of(sql: &str, dialect: &dyn Dialect) -> Self {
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
