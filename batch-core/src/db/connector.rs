//! Which kind of database a location names.

use std::path::Path;

use super::{Backend, Database};
use crate::error::{Result, fail};

/// What the connection strings of ODBC, ADO.NET and their like start with.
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

/// How much opening a database may change it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OpenMode {
    /// Create it if need be, and set it up for writing.
    Create,
    /// Take it as it is.
    Existing,
}

/// One kind of database, and the locations that lead to it.
#[derive(Debug)]
pub struct Connector {
    /// What its URLs have before `://`. The one connector that has none takes paths and `:memory:`.
    pub schemes: &'static [&'static str],
    /// Its locations, as they are listed to someone who gave none that is known: "a mydb:// URL".
    pub usage: &'static str,
    /// Opens a database. No error may show a password.
    pub open: fn(&Path, OpenMode) -> Result<Box<dyn Backend>>,
}

inventory::collect!(Connector);

impl Connector {
    /// Refuses other programs' connection strings, which would become the names of files. They may
    /// hold a password, so no error shows more than the scheme.
    pub(super) fn of(location: &Path) -> Result<&'static Self> {
        let mut all: Vec<&Self> = inventory::iter::<Self>().collect();
        all.sort_by_key(|connector| connector.schemes);
        let text = location.to_string_lossy();
        let scheme = text.split_once("://").map(|(scheme, _)| scheme);
        if let Some(connector) = all
            .iter()
            .find(|connector| scheme.is_some_and(|scheme| connector.schemes.contains(&scheme)))
        {
            return Ok(connector);
        }
        let kinds: Vec<&str> = all.iter().map(|connector| connector.usage).collect();
        let kinds = match kinds.split_last() {
            Some((last, others @ [_, ..])) => format!("{} or {last}", others.join(", ")),
            _ => kinds.concat(),
        };
        match text
            .trim_start()
            .split_once(':')
            .filter(|(scheme, _)| is_scheme(scheme))
        {
            Some((scheme, rest)) if rest.starts_with("//") => {
                fail!("`{scheme}://` is not a known database; give {kinds}")
            }
            Some((scheme, _)) => fail!(
                "`{scheme}:` is not a known database; give {kinds}. If a file has such a name, put \
                 ./ before it"
            ),
            None if has_keywords(&text) => {
                fail!("a list of keywords and values names no database here; give {kinds}")
            }
            None if text.contains("://") || has_credentials(&text) => {
                fail!("this is no known kind of URL; give {kinds}")
            }
            None => match all.first().filter(|connector| connector.schemes.is_empty()) {
                Some(connector) => Ok(connector),
                None => fail!("this program has no database that is kept in a file"),
            },
        }
    }

    pub(super) fn names_file(location: &Path) -> bool {
        location != Path::new(Database::MEMORY)
            && Self::of(location).is_ok_and(|connector| connector.schemes.is_empty())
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
