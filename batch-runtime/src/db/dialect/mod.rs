//! How each database spells what they all can do. It needs no driver, so that any build can print
//! any schema.

mod postgres;
mod sqlite;

use std::ops::Deref;

/// Names a database's [`Syntax`], whose methods it has.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dialect {
    Sqlite,
    Postgres,
}

impl Deref for Dialect {
    type Target = dyn Syntax;

    fn deref(&self) -> &Self::Target {
        match self {
            Self::Sqlite => &sqlite::SqliteSyntax,
            Self::Postgres => &postgres::PostgresSyntax,
        }
    }
}

/// The types of the repository's columns, where they differ.
pub(crate) struct ColumnTypes {
    /// A primary key that the database gives out, and never twice.
    pub id: &'static str,
    /// A primary key of 64 bits that we give.
    pub key: &'static str,
    pub time: &'static str,
    pub bytes: &'static str,
    /// What follows a table's columns to store its rows in the order of its key.
    pub clustered: &'static str,
}

/// The statements for a temporary copy of a query's result.
pub(crate) struct ResultCopy {
    pub create: Option<String>,
    /// What comes before the query.
    pub fill: String,
    pub drop: String,
}

/// The statements that read a page of such a copy.
pub(crate) struct CopyPage {
    pub seek: Option<String>,
    pub fetch: String,
}

pub(crate) trait Syntax {
    // Reading a user's SQL.

    /// The length of the token that starts here, if it is of a kind that standard SQL reads
    /// otherwise.
    fn own_token(&self, text: &str) -> Option<usize>;

    /// The name that an identifier without quotes stands for.
    fn bare_name(&self, word: &str) -> String;

    /// A name in the form in which two that mean the same are equal.
    fn comparable_name(&self, name: &str) -> String;

    /// Whether `?` can be an operator as well as a placeholder.
    fn has_question_mark_operator(&self) -> bool;

    /// Whether an `END` may close a body that no `BEGIN ATOMIC` has opened.
    fn has_plain_bodies(&self) -> bool;

    /// Whether each value has a type of its own. If not, columns and placeholders have fixed ones.
    fn has_dynamic_types(&self) -> bool;

    // Writing our own.

    fn placeholder(&self, number: usize) -> String;

    /// An expression for a value as a literal.
    fn literal_of(&self, value: &str) -> String;

    fn text_contains(&self, whole: &str, part: &str) -> String;

    fn bytes_contain(&self, whole: &str, part: &str) -> String;

    fn column_types(&self) -> ColumnTypes;

    /// A query for whether the table that its parameter names exists.
    fn table_exists(&self) -> &'static str;

    /// A statement that locks a name until the transaction ends. `None` if writers exclude each
    /// other anyway.
    fn lock_name(&self) -> Option<&'static str>;

    /// A statement that ends the other transactions of a step's key, if anyone can be made to let
    /// go.
    fn evict_step(&self) -> Option<&'static str>;

    // Paging.

    fn explain(&self, query: &str) -> String;

    /// Whether a page with this plan sorts or scans more than its own rows.
    fn is_slow_plan(&self, plan: &str, key_length: usize) -> bool;

    /// A page that also locks its rows, in this order.
    fn locking(&self, page: &str, order: &str) -> String;

    /// `columns` are quoted.
    fn result_copy(&self, name: &str, columns: &[String]) -> ResultCopy;

    fn copy_page(&self, name: &str, passed: usize, limit: usize) -> CopyPage;

    // Inserting.

    /// How many bytes of rows are best handed over at once.
    fn insert_size(&self) -> usize;

    /// Whether an insert's answer can be left to a later request, as `Reply` allows.
    fn can_reply_later(&self) -> bool;
}
