//! The schemas of the built-in databases, which the repository itself does not name.

use batch_core::error::Result;
use batch_postgres::PostgresDialect;
use batch_sqlite::SqliteDialect;

use crate::repository::JobRepository;

impl JobRepository {
    /// The statements that make the repository's tables in SQLite, for those who migrate by hand.
    pub fn sqlite_schema(prefix: &str) -> Result<String> {
        Self::schema(&SqliteDialect, prefix)
    }

    /// The statements that make the repository's tables in PostgreSQL.
    pub fn postgres_schema(prefix: &str) -> Result<String> {
        Self::schema(&PostgresDialect, prefix)
    }
}
