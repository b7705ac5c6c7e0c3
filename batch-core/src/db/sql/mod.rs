//! The little that we read of users' SQL.

mod change;
mod scope;
mod tokens;

use std::borrow::Cow;
use std::fmt::Write;

pub use change::{Change, Verb, unquoted};
pub use scope::SideEffects;
pub(super) use scope::refuse_transaction_control;
pub use tokens::{is_any, is_blank, is_of_word, quoted, through, tokens, until, words};

use super::Dialect;
use crate::error::{Result, fail, fail_quoting};
use crate::record::{Rows, Value};

/// An identifier, quoted so that any text stays a name.
pub fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// A statement with its placeholders in the dialect's own form.
#[derive(Debug, Clone)]
pub struct Statement {
    /// Its text.
    pub sql: String,
    /// What it may do beyond adding and updating rows.
    pub side_effects: SideEffects,
    /// The `:name` of each placeholder; empty if they are positional.
    names: Vec<String>,
    count: usize,
    /// The placeholders that a database with fixed types would take for integers: where each ends
    /// in `sql`, and its number.
    beside_integers: Vec<(usize, usize)>,
}

impl Statement {
    /// Reads a user's statement. Without `takes_parameters`, `:name` and `?` may be operators.
    ///
    /// # Errors
    ///
    /// If it would end the transaction, or mixes named and positional placeholders.
    pub fn parse(source: &str, dialect: &dyn Dialect, takes_parameters: bool) -> Result<Self> {
        refuse_transaction_control(source, dialect)?;
        let is_numbered =
            |token: &str| token.starts_with(['$', '?']) && token[1..].parse::<u16>().is_ok();
        let tokens: Vec<&str> = tokens(source.trim_end().trim_end_matches(';'), dialect).collect();
        let named = named_placeholders(&tokens);
        let has_others = !named.is_empty()
            || tokens
                .iter()
                .any(|token| token.starts_with('$') && is_numbered(token));
        let question_marks =
            !dialect.has_question_mark_operator() || (takes_parameters && !has_others);
        let mut statement = Self {
            sql: String::new(),
            side_effects: SideEffects::of(source, dialect),
            names: Vec::new(),
            count: 0,
            beside_integers: Vec::new(),
        };
        for (at, &token) in tokens.iter().enumerate() {
            let number = match token {
                "?" if question_marks => statement.count + 1,
                _ if is_numbered(token) => token[1..].parse()?,
                _ if takes_parameters && named.binary_search(&at).is_ok() => {
                    statement.number_of(&token[1..])
                }
                _ => {
                    statement.sql += token;
                    continue;
                }
            };
            statement.count = statement.count.max(number);
            write!(statement.sql, "{}", dialect.placeholder(number))?;
            if !dialect.has_dynamic_types() && is_beside_integer(&tokens[..at], &tokens[at + 1..]) {
                statement
                    .beside_integers
                    .push((statement.sql.len(), number));
            }
        }
        if !statement.names.is_empty() && statement.names.len() != statement.count {
            fail_quoting!(
                "a statement's placeholders",
                "use either :name or positional placeholders, not both, in: {source}"
            );
        }
        Ok(statement)
    }

    /// How many values it takes.
    pub fn placeholders(&self) -> usize {
        self.count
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
            fail_quoting!(
                "a statement's placeholders",
                "{} values were given for {} placeholders, in: {}",
                fields.len(),
                self.count,
                self.sql
            );
        }
        let place = |index: usize| match self.names.get(index) {
            None => Ok(index),
            Some(name) => match fields.iter().position(|field| field == name) {
                Some(place) => Ok(place),
                None => fail!(
                    "there is no field for `:{name}`; the fields are: {}",
                    fields.join(", ")
                ),
            },
        };
        (0..self.count).map(place).collect()
    }

    /// The text to run with these rows. In `:price + 1` a database with fixed types takes the type
    /// of `:price` from the 1, and would refuse a fraction, so such a placeholder is cast.
    pub fn sql_for(&self, rows: &Rows) -> Result<Cow<'_, str>> {
        let mut sql = Cow::from(&self.sql);
        for &(end, number) in self.beside_integers.iter().rev() {
            let columns = self.columns(rows.names())?;
            if number
                .checked_sub(1)
                .is_some_and(|index| has_fractions(rows, columns[index]))
            {
                sql.to_mut().insert_str(end, "::numeric");
            }
        }
        Ok(sql)
    }

    /// The value of each placeholder, from the one row of `parameters`.
    pub fn bind<'r>(&self, parameters: &'r Rows) -> Result<Vec<Value<'r>>> {
        Ok(self
            .columns(parameters.names())?
            .into_iter()
            .map(|column| parameters.get(0, column))
            .collect())
    }
}

/// The places of the `:name` tokens, without the upper bounds of array slices such as `arr[1:n]`.
fn named_placeholders(tokens: &[&str]) -> Vec<usize> {
    let ends_operand = |token: &str| {
        token.starts_with(|c: char| c.is_ascii_digit() || ")]$?\"".contains(c))
            || token.len() > 1 && token.starts_with(':')
    };
    let mut brackets = Vec::new();
    let mut places = Vec::new();
    for (at, &token) in tokens.iter().enumerate() {
        match token {
            "(" | "[" => brackets.push(token),
            ")" | "]" => drop(brackets.pop()),
            _ if token.starts_with(':')
                && token[1..].starts_with(|c: char| c.is_alphabetic() || c == '_') =>
            {
                // A word with a space after it may be a keyword, as in
                // `ARRAY[CASE WHEN a THEN :b END]`.
                let is_bound = brackets.last() == Some(&"[")
                    && (tokens[at - 1].ends_with(is_of_word)
                        || tokens[..at]
                            .iter()
                            .rfind(|token| !is_blank(token))
                            .is_some_and(|token| ends_operand(token)));
                places.extend((!is_bound).then_some(at));
            }
            _ => {}
        }
    }
    places
}

/// Whether a placeholder between these tokens takes its type from a literal integer.
fn is_beside_integer(before: &[&str], after: &[&str]) -> bool {
    let before: Vec<&str> = before
        .iter()
        .rev()
        .copied()
        .filter(|token| !is_blank(token))
        .take(4)
        .collect();
    let after: Vec<&str> = after
        .iter()
        .copied()
        .filter(|token| !is_blank(token))
        .take(4)
        .collect();
    let is_integer = |word: &str| word.bytes().all(|byte| byte.is_ascii_digit());
    let is_operand = |words: &[&str]| {
        let operators = words
            .iter()
            .take_while(|word| "+-*/%<>=!".contains(**word) || is_any(word, &["else"]))
            .count();
        operators > 0 && words.get(operators).is_some_and(|word| is_integer(word))
    };
    match (&before[..], &after[..]) {
        (_, ["::", ..]) => false,
        (["(", function, ..], [",", other, ..]) | ([",", other, "(", function], _)
            if is_integer(other) =>
        {
            is_any(function, &["coalesce", "greatest", "least", "nullif"])
        }
        _ => is_operand(&before) || is_operand(&after),
    }
}

fn has_fractions(rows: &Rows, column: usize) -> bool {
    let is_fraction = |row| match rows.get(row, column) {
        Value::Float(_) => true,
        Value::Text(text) | Value::Decimal(text) => {
            text.contains('.') && text.parse::<f64>().is_ok()
        }
        _ => false,
    };
    rows.holds_decimals(column) || (0..rows.len()).any(is_fraction)
}
