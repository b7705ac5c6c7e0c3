//! What kind of database a location names.

use std::path::Path;

use super::Database;
use crate::error::{Result, fail};

const KINDS: &str = "give the path of a SQLite file, :memory: or a postgres:// URL";

/// What the connection strings of libpq, ODBC and ADO.NET start with.
const KEYWORDS: &[&str] = &[
    "host",
    "hostaddr",
    "port",
    "dbname",
    "user",
    "service",
    "sslmode",
    "server",
    "driver",
    "dsn",
    "datasource",
    "database",
];

pub(super) enum Location {
    Memory,
    File,
    #[cfg(feature = "postgres")]
    Postgres,
}

impl Location {
    /// Refuses other programs' connection strings, which would become the names of files. They may
    /// hold a password, so no error shows more than the scheme.
    pub fn of(location: &Path) -> Result<Self> {
        let text = location.to_string_lossy();
        if text == Database::MEMORY {
            return Ok(Self::Memory);
        }
        if text.starts_with("postgres://") || text.starts_with("postgresql://") {
            #[cfg(feature = "postgres")]
            return Ok(Self::Postgres);
            #[cfg(not(feature = "postgres"))]
            fail!(
                "this program was built without PostgreSQL; turn on the `postgres` feature of \
                 batch-runtime"
            );
        }
        match text
            .trim_start()
            .split_once(':')
            .filter(|(scheme, _)| is_scheme(scheme))
        {
            Some((scheme, rest)) if rest.starts_with("//") => {
                fail!("`{scheme}://` is not a known database; {KINDS}")
            }
            Some((scheme, _)) => {
                fail!(
                    "`{scheme}:` is not a known database; {KINDS}. If a file has such a name, put \
                     ./ before it"
                )
            }
            None if has_keywords(&text) => fail!("give a PostgreSQL database as a postgres:// URL"),
            None if text.contains("://") || has_credentials(&text) => {
                fail!("this is no known kind of URL; {KINDS}")
            }
            None => Ok(Self::File),
        }
    }
}

/// One letter is a drive, and a name with a time of day in it has other characters before its
/// colon.
fn is_scheme(text: &str) -> bool {
    text.len() > 1
        && text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '+')
}

fn has_keywords(text: &str) -> bool {
    let text = text.to_ascii_lowercase().replace(char::is_whitespace, "");
    text.contains("password=")
        || text.contains("pwd=")
        || text
            .split_once('=')
            .is_some_and(|(key, _)| KEYWORDS.contains(&key))
}

/// As in `user:password@host/database`.
fn has_credentials(text: &str) -> bool {
    text.split_once(':').is_some_and(|(user, rest)| {
        user.len() > 1 && !user.contains(['/', '\\']) && rest.contains('@')
    })
}
