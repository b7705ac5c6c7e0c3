//! What a writer needs to know of its table, to tell a fault of the table from that of a row.

use std::fmt;

use super::{Affinity, Db, Dialect, quote};
use crate::error::{Error, Result};

#[derive(Debug, Clone)]
pub(crate) struct TableName {
    pub schema: Option<String>,
    pub name: String,
}

/// Prints as SQL.
impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.schema.iter().try_for_each(|schema| write!(f, "{}.", quote(schema)))?;
        f.write_str(&quote(&self.name))
    }
}

pub(crate) struct Table {
    pub name: TableName,
    /// False for a view, a virtual table or a foreign one.
    pub stores_rows: bool,
    /// False if a trigger, a rule or a conflict clause may drop or replace rows.
    pub keeps_every_row: bool,
    /// On SQLite, each column that takes a value, with its affinity.
    pub affinities: Vec<(String, Affinity)>,
    /// The rules that a row can break, each with the columns that it looks at.
    rules: Vec<(String, Vec<String>)>,
}

const SQLITE_KIND: &str = "
    SELECT coalesce(sum(upper(sql) LIKE 'CREATE TABLE%'), 0) > 0, count(*) = 1 AND NOT sum(upper(sql) LIKE '%CONFLICT%')
    FROM sqlite_schema WHERE tbl_name = ?1 COLLATE NOCASE AND type <> 'index' AND coalesce(?2, 'main') = 'main'";

/// A rule is named by SQLite's message for it. Generated columns are not in `table_info`.
const SQLITE_RULES: &str = "
    WITH own AS (SELECT name FROM pragma_table_list(?1) WHERE schema = coalesce(?2, schema) LIMIT 1)
    SELECT format('NOT NULL constraint failed: %s.%s', own.name, part.name), json_array(part.name)
    FROM own, pragma_table_info(?1, ?2) AS part WHERE part.\"notnull\"
    UNION ALL
    SELECT 'UNIQUE constraint failed: ' || group_concat(own.name || '.' || part.name, ', '), json_group_array(part.name)
    FROM own, pragma_index_list(?1, ?2) AS list, pragma_index_info(list.name, ?2) AS part WHERE list.\"unique\"
    GROUP BY list.name HAVING sum(part.name IN (SELECT name FROM pragma_table_info(?1, ?2))) = count(*)";

const POSTGRES_KIND: &str = "
    SELECT relkind IN ('r', 'p'), NOT relhasrules AND NOT EXISTS (SELECT 1 FROM pg_trigger WHERE NOT tgisinternal
        AND tgrelid IN (SELECT c.oid UNION SELECT relid FROM pg_partition_tree(c.oid)))
    FROM pg_class c WHERE oid = to_regclass($1)";

/// A rule is named as in `postgres::broken_rule`. One on a column that is generated, or that a
/// trigger may fill, depends on the row whatever its fields are, and is left out.
const POSTGRES_RULES: &str = r"
    WITH columns AS (
        SELECT attrelid, attnum, attname::text AS name, relname, attnotnull, atttypid, attgenerated <> '' OR EXISTS (
            SELECT 1 FROM pg_trigger t JOIN pg_proc p ON p.oid = tgfoid WHERE tgrelid = attrelid AND tgtype & 3 = 3
                AND (attname !~ '^\w+$' OR lower(attname) = ANY (regexp_split_to_array(lower(prosrc || ' ' || pg_get_triggerdef(t.oid)), '\W+')))
        ) AS is_derived
        FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
        WHERE attrelid = ANY (ARRAY(SELECT to_regclass($1) UNION SELECT relid FROM pg_partition_tree(to_regclass($1)))::oid[])
            AND attnum > 0 AND NOT attisdropped),
    rules (rule, name, is_derived) AS (
        SELECT format('null %s.%s', relname, name), name, is_derived FROM columns WHERE attnotnull
        UNION ALL
        SELECT format('constraint %s.%s', relname, conname), name, is_derived
        FROM columns JOIN pg_constraint ON conrelid = attrelid AND attnum = ANY (conkey) AND contype IN ('c', 'f') AND 0 <> ALL (conkey)
        UNION ALL
        SELECT format('constraint %s.%s', columns.relname, i.relname), name, is_derived
        FROM columns JOIN pg_index ON indrelid = attrelid AND attnum = ANY (indkey) AND indisunique AND indexprs IS NULL AND indpred IS NULL
            JOIN pg_class i ON i.oid = indexrelid
        UNION ALL
        SELECT format('domain %s', typname), name, is_derived FROM columns JOIN pg_type t ON t.oid = atttypid AND typtype = 'd'
        UNION ALL
        SELECT 'overflow', name, is_derived
        FROM columns JOIN pg_attrdef d ON adrelid = attrelid AND adnum = attnum
            JOIN pg_depend ON classid = 'pg_attrdef'::regclass AND objid = d.oid
            JOIN pg_sequence ON seqrelid = refobjid AND seqtypid <> atttypid AND atttypid IN ('int2'::regtype, 'int4'::regtype)
        UNION ALL
        SELECT 'policy', name, is_derived
        FROM columns JOIN pg_depend ON classid = 'pg_policy'::regclass AND refclassid = 'pg_class'::regclass AND refobjid = attrelid AND refobjsubid = attnum
        UNION ALL
        SELECT 'policy', NULL, false)
    SELECT rule, array_remove(array_agg(DISTINCT name), NULL) FROM rules GROUP BY rule HAVING NOT bool_or(is_derived)";

impl Table {
    /// Gives `None` if there is no such table.
    pub fn inspect(db: &Db, name: TableName) -> Result<Option<Self>> {
        let (kind, rules, affinities) = match db.dialect() {
            Dialect::Sqlite => {
                let parts = (&name.name, &name.schema);
                let columns: Vec<(String, String, bool)> = db.query(Affinity::COLUMNS, parts)?;
                let affinities: Vec<_> = columns
                    .into_iter()
                    .map(|(name, declared, strict)| (name, Affinity::of(&declared, strict)))
                    .collect();
                let kind = db.query_optional(SQLITE_KIND, parts)?.filter(|_| !affinities.is_empty());
                (kind, db.query(SQLITE_RULES, parts)?, affinities)
            }
            Dialect::Postgres => {
                let name = name.to_string();
                (db.query_optional(POSTGRES_KIND, &name)?, db.query(POSTGRES_RULES, &name)?, Vec::new())
            }
        };
        Ok(kind.map(|(stores_rows, keeps_every_row)| Self { name, stores_rows, keeps_every_row, affinities, rules }))
    }

    /// Makes an error fatal if it breaks a rule on columns that are not filled: any row would break it.
    pub fn judge(&self, error: Error, mut is_filled: impl FnMut(&str) -> bool) -> Error {
        let rule = broken_rule(&error);
        let Some((_, columns)) = self.rules.iter().find(|(name, _)| *name == rule) else { return error };
        if columns.iter().any(|column| is_filled(column)) {
            return error;
        }
        let why = match &columns[..] {
            [] => "its row-level security looks at none of a row's columns; give this user a policy".to_owned(),
            _ => format!(
                "no field fills `{}`; add such a field, or give the column a default or a sequence that works",
                columns.join("`, `")
            ),
        };
        error.context(format_args!("table {} refuses rows whatever they hold, as {why}", self.name)).fatal()
    }
}

fn broken_rule(error: &Error) -> String {
    #[cfg(feature = "postgres")]
    if let Some(rule) = super::postgres::broken_rule(error) {
        return rule;
    }
    error.to_string()
}
