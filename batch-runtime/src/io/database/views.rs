//! A query with its views written out, so that their `ORDER BY` shows.

use batch_core::db::sql::{is_any, is_blank, tokens, unquoted};
use batch_core::db::{Db, MAX_VIEW_DEPTH, TableName};
use batch_core::error::Result;

/// Replaces each view that follows a `FROM` by its query. The result is for reading, and may not
/// run.
pub(super) fn expand(db: &Db, sql: &str) -> Result<String> {
    expand_at_depth(db, sql, 0)
}

fn expand_at_depth(db: &Db, sql: &str, depth: usize) -> Result<String> {
    let name = |word: &str| unquoted(word, db.dialect());
    let tokens: Vec<&str> = tokens(sql, db.dialect()).collect();
    let places: Vec<usize> = (0..tokens.len())
        .filter(|&at| !is_blank(tokens[at]))
        .collect();
    let words: Vec<&str> = places.iter().map(|&at| tokens[at]).collect();
    let mut expanded: Vec<String> = tokens.iter().map(|&token| token.to_owned()).collect();
    for from in
        (0..words.len()).filter(|&at| depth < MAX_VIEW_DEPTH && is_any(words[at], &["from"]))
    {
        let (table, length) = match words[from + 1..] {
            [schema, ".", table, ..] => (
                TableName {
                    schema: Some(name(schema)),
                    name: name(table),
                },
                3,
            ),
            [table, ..] if !is_defined_by_with(&words, table) => (
                TableName {
                    schema: None,
                    name: name(table),
                },
                1,
            ),
            _ => continue,
        };
        // What follows the FROM of `extract` or `IS DISTINCT FROM` is no table, and may be no valid
        // name.
        let view = db.catalog().view(db, &table).or_else(|error| {
            if error.is_outage() {
                Err(error)
            } else {
                Ok(None)
            }
        })?;
        if let Some(view) = view {
            expanded[places[from + 1]..=places[from + length]].fill(String::new());
            expanded[places[from + 1]] =
                format!("({}\n)", expand_at_depth(db, &view.query, depth + 1)?);
        }
    }
    Ok(expanded.concat())
}

fn is_defined_by_with(words: &[&str], name: &str) -> bool {
    words.windows(3).any(|three| {
        three[0].eq_ignore_ascii_case(name) && is_any(three[1], &["as"]) && three[2] == "("
    })
}
