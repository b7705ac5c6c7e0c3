//! The little that we read of users' SQL: placeholders, and statements that would end the transaction.

use std::fmt::Write;

use super::Dialect;
use crate::error::{Result, fail};
use crate::record::{Rows, Value};

/// An identifier, quoted so that any text stays a name.
pub(crate) fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

impl Dialect {
    pub(crate) fn placeholder(self, number: usize) -> String {
        format!("{}{number}", if self == Self::Sqlite { '?' } else { '$' })
    }
}

/// A statement with its placeholders in the dialect's own form.
#[derive(Debug, Clone)]
pub(crate) struct Statement {
    pub sql: String,
    /// The `:name` of each placeholder; empty if they are positional.
    names: Vec<String>,
    count: usize,
}

impl Statement {
    pub fn parse(source: &str, dialect: Dialect, takes_parameters: bool) -> Result<Self> {
        refuse_transaction_control(source, dialect)?;
        let is_numbered = |token: &str| token.starts_with(['$', '?']) && token[1..].parse::<u16>().is_ok();
        let is_named =
            |token: &str| token.starts_with(':') && token[1..].starts_with(|c: char| c.is_alphabetic() || c == '_');
        // In PostgreSQL `?` is also an operator on JSON.
        let has_others =
            tokens(source, dialect).any(|token| is_named(token) || token.starts_with('$') && is_numbered(token));
        let question_marks = dialect == Dialect::Sqlite || (takes_parameters && !has_others);
        let mut statement = Self { sql: String::new(), names: Vec::new(), count: 0 };
        for token in tokens(source.trim_end().trim_end_matches(';'), dialect) {
            let number = match token {
                "?" if question_marks => statement.count + 1,
                _ if is_numbered(token) => token[1..].parse()?,
                _ if is_named(token) && takes_parameters => statement.number_of(&token[1..]),
                _ => {
                    statement.sql += token;
                    continue;
                }
            };
            statement.count = statement.count.max(number);
            write!(statement.sql, "{}", dialect.placeholder(number))?;
        }
        if !statement.names.is_empty() && statement.names.len() != statement.count {
            fail!("use either :name or positional placeholders, not both, in: {source}");
        }
        Ok(statement)
    }

    fn number_of(&mut self, name: &str) -> usize {
        let known = self.names.iter().position(|known| known == name);
        1 + known.unwrap_or_else(|| {
            self.names.push(name.to_owned());
            self.names.len() - 1
        })
    }

    /// For each placeholder, the place of its value among these fields.
    pub fn columns(&self, fields: &[String]) -> Result<Vec<usize>> {
        if self.names.is_empty() && self.count != fields.len() {
            fail!("{} values were given for {} placeholders, in: {}", fields.len(), self.count, self.sql);
        }
        let place = |index: usize| match self.names.get(index) {
            None => Ok(index),
            Some(name) => match fields.iter().position(|field| field == name) {
                Some(place) => Ok(place),
                None => fail!("there is no field for `:{name}`; the fields are: {}", fields.join(", ")),
            },
        };
        (0..self.count).map(place).collect()
    }

    pub fn bind<'r>(&self, parameters: &'r Rows) -> Result<Vec<Value<'r>>> {
        Ok(self.columns(parameters.names())?.into_iter().map(|column| parameters.get(0, column)).collect())
    }
}

/// Refuses `COMMIT` and `ROLLBACK`, which would part a chunk's rows from its checkpoint.
pub(super) fn refuse_transaction_control(sql: &str, dialect: Dialect) -> Result<()> {
    let is_blank = |token: &&str| token.trim().is_empty() || token.starts_with("--") || token.starts_with("/*");
    let words: Vec<&str> = tokens(sql, dialect).filter(|token| !is_blank(token)).collect();
    let has = |words: &[&str], word: &str| words.iter().any(|other| other.eq_ignore_ascii_case(word));
    for statement in words.split(|word| *word == ";") {
        let first = &statement[..statement.len().min(1)];
        // In SQLite, and after BEGIN ATOMIC, END also closes a body; SQLite's driver notices the other kind itself.
        let ends = dialect == Dialect::Postgres && (has(first, "abort") || has(first, "end") && !has(&words, "atomic"));
        if ends || has(first, "commit") || (has(first, "rollback") && !has(statement, "to")) {
            fail!("{} would end the step's transaction; remove it, and the step commits for you", first[0]);
        }
    }
    Ok(())
}

/// Splits SQL into words, placeholders, quoted text, comments and single characters.
pub(crate) fn tokens(mut rest: &str, dialect: Dialect) -> impl Iterator<Item = &str> {
    let postgres = dialect == Dialect::Postgres;
    std::iter::from_fn(move || {
        let through = |start: usize, end: &str| rest[start..].find(end).map_or(rest.len(), |at| start + at + end.len());
        let word = |start: usize| {
            rest[start..].find(|c: char| !c.is_alphanumeric() && c != '_').map_or(rest.len(), |at| start + at)
        };
        let length = match rest.as_bytes() {
            [] => return None,
            [b'-', b'-', ..] => through(2, "\n"),
            [b'/', b'*', ..] => through(2, "*/"),
            [b'\'' | b'"', ..] => through(1, &rest[..1]),
            [b'`', ..] if !postgres => through(1, "`"),
            [b'[', ..] if !postgres => through(1, "]"),
            [b'e' | b'E', b'\'', text @ ..] if postgres => {
                let mut escaped = false;
                let closes = |&byte: &u8| {
                    let closes = byte == b'\'' && !escaped;
                    escaped = byte == b'\\' && !escaped;
                    closes
                };
                text.iter().position(closes).map_or(rest.len(), |at| at + 3)
            }
            [b':', b':', ..] => 2,
            [b'$', ..] if postgres && rest[word(1)..].starts_with('$') => through(word(1) + 1, &rest[..=word(1)]),
            [b'?', ..] => 1 + rest[1..].bytes().take_while(u8::is_ascii_digit).count(),
            [b'$' | b':', ..] => word(1),
            _ => word(0).max(rest.chars().next().map_or(0, char::len_utf8)),
        };
        let (token, after) = rest.split_at(length);
        rest = after;
        Some(token)
    })
}
