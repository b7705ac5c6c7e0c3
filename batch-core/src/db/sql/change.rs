//! Which table and columns a statement writes to.

use super::tokens::{is_any, words};
use crate::db::{Dialect, TableName};

/// How a statement changes rows.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Verb {
    /// `INSERT`.
    Insert,
    /// `UPDATE`.
    Update,
    /// `DELETE`.
    Delete,
    /// A `MERGE`, or an `INSERT` inside `WITH`. The count that it answers is not that of its new
    /// rows.
    MayInsert,
}

/// What a statement writes, and where.
#[derive(Debug)]
pub struct Change {
    /// How it changes rows.
    pub verb: Verb,
    /// The table that it names.
    pub table: TableName,
    /// Whether it has nothing that could replace or remove a row, as a conflict clause could.
    pub only_adds: bool,
    /// The columns that an insert lists.
    pub columns: Vec<String>,
    /// For each of an insert's values, the number of its placeholder if it is nothing else.
    pub values: Vec<Option<usize>>,
    /// Each `column = placeholder` after `SET`.
    pub assignments: Vec<(String, usize)>,
}

impl Change {
    /// Reads a statement that has numbered placeholders. Any other kind of statement gives `None`.
    pub fn of(sql: &str, dialect: &dyn Dialect) -> Option<Self> {
        let words = words(sql, dialect);
        // What a WITH clause defines stands in brackets, so the first verb outside them is the
        // statement's.
        let mut start = outermost(&words).find(|&at| {
            is_any(
                words[at],
                &["insert", "update", "delete", "select", "merge"],
            )
        })?;
        let verb = match words[start].to_ascii_lowercase().as_str() {
            "insert" => Verb::Insert,
            "update" => Verb::Update,
            "delete" => Verb::Delete,
            "merge" => Verb::MayInsert,
            _ => {
                start = words
                    .windows(2)
                    .position(|pair| is_any(pair[0], &["insert"]) && is_any(pair[1], &["into"]))?;
                Verb::MayInsert
            }
        };
        let mut rest = &words[start + 1..];
        if is_any(rest.first()?, &["or"]) {
            rest = rest.get(2..)?;
        }
        while is_any(rest.first()?, &["into", "from", "only"]) {
            rest = &rest[1..];
        }
        let name = |word: &str| unquoted(word, dialect);
        let (table, rest) = match rest {
            [_, ".", schema, ".", table, rest @ ..] | [schema, ".", table, rest @ ..] => (
                TableName {
                    schema: Some(name(schema)),
                    name: name(table),
                },
                rest,
            ),
            [table, rest @ ..] => (
                TableName {
                    schema: None,
                    name: name(table),
                },
                rest,
            ),
            [] => return None,
        };
        let rest = match rest {
            [keyword, _alias, rest @ ..] if is_any(keyword, &["as"]) => rest,
            _ => rest,
        };
        let after = |keyword| {
            outermost(rest)
                .find(|&at| is_any(rest[at], &[keyword]))
                .map(|at| &rest[at + 1..])
        };
        let number = |word: &str| word.strip_prefix(['?', '$'])?.parse().ok();

        let only_adds = verb == Verb::Insert
            && !words
                .iter()
                .any(|word| is_any(word, &["update", "delete", "replace"]));
        let mut change = Self {
            verb,
            table,
            only_adds,
            columns: Vec::new(),
            values: Vec::new(),
            assignments: Vec::new(),
        };
        if verb == Verb::MayInsert {
            return Some(change);
        }
        if let ["(", first, list @ ..] = rest
            && !is_any(first, &["select", "with", "values"])
        {
            change.columns.push(name(first));
            change.columns.extend(
                items(list)
                    .iter()
                    .skip(1)
                    .filter_map(|item| item.first().copied().map(name)),
            );
        }
        if let Some(["(", list @ ..]) = after("values") {
            change.values = items(list)
                .iter()
                .map(|item| {
                    if let [only] = item {
                        number(only)
                    } else {
                        None
                    }
                })
                .collect();
        }
        for item in items(after("set").unwrap_or_default()) {
            if let [column, "=", value] = item {
                change
                    .assignments
                    .extend(number(value).map(|number| (name(column), number)));
            }
        }
        Some(change)
    }
}

/// The places of the words that are in no brackets.
fn outermost(words: &[&str]) -> impl Iterator<Item = usize> {
    let mut depth = 0;
    (0..words.len()).filter(move |&at| {
        let is_outermost = depth == 0;
        depth += i32::from(words[at] == "(") - i32::from(words[at] == ")");
        is_outermost
    })
}

/// The items of a list, up to its closing bracket or the next clause.
fn items<'a>(words: &'a [&'a str]) -> Vec<&'a [&'a str]> {
    let mut items = Vec::new();
    let mut start = 0;
    for at in
        outermost(words).filter(|&at| is_any(words[at], &[",", ")", "from", "where", "returning"]))
    {
        items.push(&words[start..at]);
        if words[at] != "," {
            return items;
        }
        start = at + 1;
    }
    items.push(&words[start..]);
    items
}

/// The name that a word stands for.
pub fn unquoted(word: &str, dialect: &dyn Dialect) -> String {
    for (open, close) in [("\"", "\""), ("`", "`"), ("[", "]")] {
        if let Some(name) = word
            .strip_prefix(open)
            .and_then(|rest| rest.strip_suffix(close))
        {
            return name.replace(&close.repeat(2), close);
        }
    }
    dialect.bare_name(word)
}
