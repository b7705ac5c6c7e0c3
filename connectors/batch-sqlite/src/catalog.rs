//! What SQLite tells of its tables.

use batch_core::db::sql::{is_any, tokens, unquoted, words};
use batch_core::db::{Catalog, Db, DeferredConstraint, Stamp, Table, TableName, View};
use batch_core::error::{Error, Result};

use super::{Affinity, SqliteDialect};

const KIND: &str = "
    SELECT coalesce(sum(upper(sql) LIKE 'CREATE TABLE%'), 0) > 0, count(*) = 1 AND NOT sum(upper(sql) LIKE '%CONFLICT%')
    FROM sqlite_schema WHERE tbl_name = ?1 COLLATE NOCASE AND type <> 'index' AND coalesce(?2, 'main') = 'main'";

/// A rule is named by SQLite's message for it. Generated columns are not in `table_info`.
const RULES: &str = "
    WITH own AS (SELECT name FROM pragma_table_list(?1) WHERE schema = coalesce(?2, schema) LIMIT 1)
    SELECT format('NOT NULL constraint failed: %s.%s', own.name, part.name), json_array(part.name)
    FROM own, pragma_table_info(?1, ?2) AS part WHERE part.\"notnull\"
    UNION ALL
    SELECT 'UNIQUE constraint failed: ' || group_concat(own.name || '.' || part.name, ', '), json_group_array(part.name)
    FROM own, pragma_index_list(?1, ?2) AS list, pragma_index_info(list.name, ?2) AS part WHERE list.\"unique\"
    GROUP BY list.name HAVING sum(part.name IN (SELECT name FROM pragma_table_info(?1, ?2))) = count(*)";

/// An `INTEGER PRIMARY KEY` has no index.
const UNIQUE_KEYS: &str = "
    SELECT json_group_array(name) FROM pragma_table_info(?1, ?2) WHERE pk > 0 HAVING count(*) > 0
    UNION ALL
    SELECT iif(list.partial OR count(part.name) < count(*), '[]', json_group_array(part.name))
    FROM pragma_index_list(?1, ?2) AS list, pragma_index_info(list.name, ?2) AS part
    WHERE list.\"unique\" AND list.origin <> 'pk' GROUP BY list.name";

const VIEW: &str = "
    SELECT sql FROM sqlite_schema WHERE type = 'view' AND name = ?1 COLLATE NOCASE AND coalesce(?2, 'main') = 'main'";

const TABLES_AMONG: &str = "
    SELECT name FROM sqlite_schema WHERE type IN ('table', 'view') AND lower(name) IN (SELECT lower(value) FROM json_each(?))";

/// SQLite does not say which foreign key failed.
const DEFERRED: &str = r#"
    SELECT format('"%w"', t.name), json_group_array(k."from"), format('"%w"', k."table"),
        json_group_array(coalesce(k."to", (SELECT name FROM pragma_table_info(k."table") WHERE pk = k.seq + 1)))
    FROM sqlite_schema AS t, pragma_foreign_key_list(t.name) AS k
    WHERE t.type = 'table' AND t.sql LIKE '%DEFERRED%' GROUP BY t.name, k.id"#;

pub(super) struct SqliteCatalog;

impl Catalog for SqliteCatalog {
    fn table(&self, db: &Db, name: &TableName) -> Result<Option<Table>> {
        let parts = (&name.name, &name.schema);
        let columns: Vec<(String, String, bool)> = db.query(Affinity::COLUMNS, parts)?;
        if columns.is_empty() {
            return Ok(None);
        }
        let (stores_rows, keeps_every_row): (bool, bool) = db.query_one(KIND, parts)?;
        let names: Vec<String> = columns.iter().map(|(name, ..)| name.clone()).collect();
        Ok(Some(Table {
            name: name.clone(),
            storage: stores_rows.then(|| name.clone()),
            keeps_every_row,
            conversions: columns
                .iter()
                .map(|(_, declared, is_strict)| Box::new(Affinity::of(declared, *is_strict)) as _)
                .collect(),
            comparable: names.clone(),
            columns: names,
            unique_keys: db
                .query(UNIQUE_KEYS, parts)?
                .into_iter()
                .map(|(key,)| key)
                .collect(),
            serials: Vec::new(),
            rules: db.query(RULES, parts)?,
        }))
    }

    fn view(&self, db: &Db, name: &TableName) -> Result<Option<View>> {
        let Some(sql) = db.query_optional::<String>(VIEW, (&name.name, &name.schema))? else {
            return Ok(None);
        };
        let query: String = tokens(&sql, &SqliteDialect)
            .skip_while(|token| !is_any(token, &["as"]))
            .skip(1)
            .collect();
        let names: Vec<String> = words(&query, &SqliteDialect)
            .iter()
            .map(|word| unquoted(word, &SqliteDialect))
            .collect();
        let sources: Vec<String> = db.query(TABLES_AMONG, serde_json::to_string(&names)?)?;
        let source = <[String; 1]>::try_from(sources)
            .ok()
            .map(|[name]| TableName { schema: None, name });
        Ok(Some(View {
            query,
            source,
            passes_rows: false,
        }))
    }

    /// A new table may get the pages of the one that was dropped, so any change of the schema
    /// counts.
    fn stamp(&self, db: &Db, _table: &str) -> Result<Option<Stamp>> {
        let version: String =
            db.query_one("SELECT schema_version || '' FROM pragma_schema_version", ())?;
        Ok(Some(Stamp::new("", &version, None, true)))
    }

    fn deferred_constraints(&self, db: &Db, error: &Error) -> Result<Vec<DeferredConstraint>> {
        if error.to_string().contains("FOREIGN KEY") {
            db.query(DEFERRED, ())
        } else {
            Ok(Vec::new())
        }
    }

    fn broken_rules(&self, error: &Error) -> Vec<String> {
        vec![error.to_string()]
    }
}
