use batch_core::db::sql::{quoted, through};
use batch_core::db::{ColumnTypes, CopyPage, Dialect, ResultCopy};

/// SQLite's SQL.
#[derive(Debug, Clone, Copy)]
pub struct SqliteDialect;

impl Dialect for SqliteDialect {
    fn is_server(&self) -> bool {
        false
    }

    fn own_token(&self, text: &str) -> Option<usize> {
        match text.as_bytes() {
            [b'`', ..] => Some(quoted(text.as_bytes(), false)),
            [b'[', ..] => Some(through(text, 1, "]")),
            _ => None,
        }
    }

    fn bare_name(&self, word: &str) -> String {
        word.to_owned()
    }

    fn comparable_name(&self, name: &str) -> String {
        name.to_ascii_lowercase()
    }

    fn has_question_mark_operator(&self) -> bool {
        false
    }

    /// A trigger has one. The commit hook refuses an `END` that closes none.
    fn has_plain_bodies(&self) -> bool {
        true
    }

    fn has_dynamic_types(&self) -> bool {
        true
    }

    fn placeholder(&self, number: usize) -> String {
        format!("?{number}")
    }

    fn literal_of(&self, value: &str) -> String {
        format!("quote({value})")
    }

    fn text_contains(&self, whole: &str, part: &str) -> String {
        format!("instr({whole}, {part}) > 0")
    }

    fn bytes_contain(&self, whole: &str, part: &str) -> String {
        self.text_contains(whole, part)
    }

    fn column_types(&self) -> ColumnTypes {
        ColumnTypes {
            id: "INTEGER PRIMARY KEY AUTOINCREMENT",
            key: "INTEGER PRIMARY KEY",
            time: "TEXT",
            bytes: "BLOB",
            clustered: " WITHOUT ROWID",
        }
    }

    fn table_exists(&self) -> &'static str {
        "SELECT count(*) FROM sqlite_schema WHERE name = ?"
    }

    fn lock_name(&self) -> Option<&'static str> {
        None
    }

    fn evict_step(&self) -> Option<&'static str> {
        None
    }

    fn explain(&self, query: &str) -> String {
        format!("EXPLAIN QUERY PLAN {query}")
    }

    fn is_slow_plan(&self, plan: &str, key_length: usize) -> bool {
        const SLOW: &[&str] = &[
            "TEMP B-TREE",
            "MATERIALIZE",
            "CO-ROUTINE",
            "AUTOMATIC",
            "LIST SUBQUERY",
        ];
        // It may seek on the first of several columns only, and would then pass all its equal
        // values on each page.
        let seeks_in_part =
            key_length > 1 && !plan.contains(&format!("<({})", vec!["?"; key_length].join(",")));
        seeks_in_part || SLOW.iter().any(|word| plan.contains(word))
    }

    /// The transaction has the whole database to itself.
    fn locking(&self, page: &str, _order: &str) -> String {
        page.to_owned()
    }

    /// Its columns have no type, since one with an affinity would turn the text '007' into 7.
    fn result_copy(&self, name: &str, columns: &[String]) -> ResultCopy {
        ResultCopy {
            create: Some(format!("CREATE TEMP TABLE {name} ({})", columns.join(", "))),
            fill: format!("INSERT INTO {name}"),
            drop: format!("DROP TABLE {name}"),
        }
    }

    fn copy_page(&self, name: &str, passed: usize, limit: usize) -> CopyPage {
        CopyPage {
            seek: None,
            fetch: format!(
                "SELECT * FROM {name} WHERE _rowid_ > {passed} ORDER BY _rowid_ LIMIT {limit}"
            ),
        }
    }

    /// It is fastest on rows that are still in the processor's cache.
    fn insert_size(&self) -> usize {
        256 << 10
    }

    fn can_reply_later(&self) -> bool {
        false
    }
}
