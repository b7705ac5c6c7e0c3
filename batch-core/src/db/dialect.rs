//! How a database spells what they all can do.

/// The types of the repository's columns, where they differ.
pub struct ColumnTypes {
    /// A primary key that the database gives out, and never twice.
    pub id: &'static str,
    /// A primary key of 64 bits that we give.
    pub key: &'static str,
    /// An instant.
    pub time: &'static str,
    /// Bytes of any length.
    pub bytes: &'static str,
    /// What follows a table's columns to store its rows in the order of its key.
    pub clustered: &'static str,
}

/// The statements for a temporary copy of a query's result.
pub struct ResultCopy {
    /// What makes the copy, if filling it does not.
    pub create: Option<String>,
    /// What comes before the query.
    pub fill: String,
    /// What removes the copy.
    pub drop: String,
}

/// The statements that read a page of such a copy.
pub struct CopyPage {
    /// What goes to the start of the page, if fetching does not.
    pub seek: Option<String>,
    /// The query for its rows.
    pub fetch: String,
}

/// A database's SQL, where it differs from others'.
pub trait Dialect: Sync {
    /// Whether processes on other machines can reach a database of this kind.
    fn is_server(&self) -> bool;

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

    /// The placeholder with this number, from 1.
    fn placeholder(&self, number: usize) -> String;

    /// An expression for a value as a literal.
    fn literal_of(&self, value: &str) -> String;

    /// A condition that one text has another in it.
    fn text_contains(&self, whole: &str, part: &str) -> String;

    /// As [`text_contains`](Self::text_contains), for bytes.
    fn bytes_contain(&self, whole: &str, part: &str) -> String;

    /// The types of the repository's columns.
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

    /// A query for the plan of another.
    fn explain(&self, query: &str) -> String;

    /// Whether a page with this plan sorts or scans more than its own rows.
    fn is_slow_plan(&self, plan: &str, key_length: usize) -> bool;

    /// A page that also locks its rows, in this order.
    fn locking(&self, page: &str, order: &str) -> String;

    /// A temporary copy of a query's result. `columns` are quoted.
    fn result_copy(&self, name: &str, columns: &[String]) -> ResultCopy;

    /// The page of such a copy that follows `passed` rows.
    fn copy_page(&self, name: &str, passed: usize, limit: usize) -> CopyPage;

    // Inserting.

    /// How many bytes of rows are best handed over at once.
    fn insert_size(&self) -> usize;

    /// Whether an insert's answer can be left to a later request, as `Reply` allows.
    fn can_reply_later(&self) -> bool;
}
