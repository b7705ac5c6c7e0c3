//! What PostgreSQL tells of its tables.

use batch_core::db::sql::{Statement, is_any, quote, words};
use batch_core::db::{Catalog, Db, DeferredConstraint, Stamp, Table, TableName, View};
use batch_core::error::{ConstraintViolation, Error, Result};
use batch_core::record::Value;
use tokio_postgres::error::SqlState;

use super::{ServerError, breaks_policy, code_of};
use crate::PostgresDialect;

/// A temporary table's schema has another name on each connection.
const KIND: &str = "
    SELECT CASE WHEN relpersistence <> 't' THEN nspname END, relkind IN ('r', 'p'),
        NOT relhasrules AND NOT EXISTS (SELECT 1 FROM pg_trigger WHERE NOT tgisinternal
            AND tgrelid IN (SELECT c.oid UNION SELECT relid FROM pg_partition_tree(c.oid)))
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = to_regclass($1)";

/// Each column: whether it is comparable, whether it is serial, and its default if that calls
/// functions, all of them PostgreSQL's own.
const COLUMNS: &str = "
    SELECT attname, has_column_privilege(attrelid, attnum, 'SELECT') AND (
            atttypid = ANY ('{int2,int4,int8,text,varchar,uuid,date}'::regtype[])
            OR atttypid = ANY ('{timestamp,timestamptz}'::regtype[]) AND atttypmod < 0),
        attidentity <> '' OR coalesce(pg_get_expr(adbin, adrelid) LIKE 'nextval(%', false),
        CASE WHEN attgenerated = '' AND adbin::text LIKE '%FUNCEXPR%' AND pg_get_expr(adbin, adrelid) NOT LIKE '%nextval(%'
            AND NOT EXISTS (SELECT 1 FROM pg_depend WHERE classid = 'pg_attrdef'::regclass AND objid = d.oid AND deptype = 'n')
        THEN pg_get_expr(adbin, adrelid) END
    FROM pg_attribute LEFT JOIN pg_attrdef d ON adrelid = attrelid AND adnum = attnum
    WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped ORDER BY attnum";

const UNIQUE_KEYS: &str = "
    SELECT ARRAY(SELECT attname::text FROM pg_attribute
        WHERE attrelid = indrelid AND attnum = ANY ((indkey::int2[])[0:indnkeyatts - 1])
            AND indisunique AND indimmediate AND indisvalid AND indexprs IS NULL AND indpred IS NULL)
    FROM pg_index WHERE indrelid = to_regclass($1) AND (indisunique OR indisexclusion) ORDER BY indisprimary DESC";

/// A rule is named as in `broken_rules`. One on a column that is generated, or that a
/// trigger may fill, depends on the row whatever its fields are, and is left out. So is a
/// trigger's function, unless it runs only before a statement, when there is no row to see.
const RULES: &str = r"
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
        SELECT 'policy', NULL, false
        UNION ALL
        SELECT 'partition', NULL, false WHERE NOT EXISTS (SELECT 1 FROM pg_partition_tree(to_regclass($1)) WHERE isleaf)
            AND EXISTS (SELECT 1 FROM pg_partitioned_table WHERE partrelid = to_regclass($1))
        UNION ALL
        SELECT 'trigger ' || proname, NULL, tgtype & 3 <> 2 FROM pg_trigger JOIN pg_proc p ON p.oid = tgfoid
        WHERE tgrelid IN (SELECT attrelid FROM columns) AND NOT tgisinternal)
    SELECT rule, array_remove(array_agg(DISTINCT name), NULL) FROM rules GROUP BY rule HAVING NOT bool_or(is_derived)";

const VIEW: &str = "
    SELECT rtrim(pg_get_viewdef(v.oid), ';'),
        NOT relhastriggers AND (SELECT count(*) FROM pg_rewrite WHERE ev_class = v.oid) = 1,
        (SELECT json_agg(json_build_array(nspname, relname, has_schema_privilege(n.oid, 'USAGE')))
         FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.oid <> v.oid AND c.oid IN (
            SELECT refobjid FROM pg_depend JOIN pg_rewrite r ON classid = 'pg_rewrite'::regclass AND objid = r.oid
            WHERE ev_class = v.oid AND ev_type = '1' AND refclassid = 'pg_class'::regclass))
    FROM pg_class v WHERE v.oid = to_regclass($1) AND relkind = 'v'";

/// The next million values of a column's sequence, as far as this user may see it and the column.
const NEXT_VALUES: &str = "
    SELECT coalesce(last_value + 1, start_value), (coalesce(last_value, start_value) + 1e6)::bigint FROM pg_sequences,
        LATERAL (SELECT pg_get_serial_sequence($1, $2) AS name) AS own
    WHERE format('%I.%I', schemaname, sequencename) = own.name AND increment_by > 0
        AND has_sequence_privilege(own.name, 'SELECT, USAGE') AND has_column_privilege($1, $2, 'SELECT')";

/// Recovery from a crash resets the statistics. A clean restart keeps them, as it keeps `UNLOGGED`
/// tables.
const STAMP: &str = "
    SELECT c.oid::text, sum(part.relfilenode::bigint)::text,
        CASE WHEN bool_or(part.relpersistence = 'u') THEN (SELECT concat(extract(epoch FROM stats_reset)) FROM pg_stat_archiver) END,
        has_any_column_privilege(c.oid, 'SELECT') AND NOT row_security_active(c.oid)
    FROM pg_class c JOIN pg_class part ON part.oid = ANY (ARRAY(SELECT c.oid UNION SELECT relid FROM pg_partition_tree(c.oid))::oid[])
    WHERE c.oid = to_regclass($1) GROUP BY c.oid";

const HAS_PAGES: &str = "
    SELECT bool_or(pg_relation_size(oid) > 0) FROM (SELECT to_regclass($1) AS oid UNION SELECT relid FROM pg_partition_tree(to_regclass($1))) AS parts";

/// Row-level security could hide a row that is referred to.
const DEFERRED: &str = "
    SELECT conrelid::regclass::text,
        ARRAY(SELECT attname FROM unnest(conkey) WITH ORDINALITY k (n, place) JOIN pg_attribute ON attrelid = conrelid AND attnum = n ORDER BY place),
        nullif(confrelid, 0)::regclass::text,
        ARRAY(SELECT attname FROM unnest(confkey) WITH ORDINALITY k (n, place) JOIN pg_attribute ON attrelid = confrelid AND attnum = n ORDER BY place)
    FROM pg_constraint JOIN pg_class c ON c.oid = conrelid JOIN pg_namespace n ON n.oid = relnamespace
    WHERE (nspname, relname, conname) = ($1, $2, $3) AND condeferrable AND contype IN ('f', 'u', 'p')
        AND NOT row_security_active(conrelid) AND NOT row_security_active(confrelid)";

pub(super) struct PostgresCatalog;

impl Catalog for PostgresCatalog {
    fn table(&self, db: &Db, name: &TableName) -> Result<Option<Table>> {
        let given = name.to_string();
        let kind: Option<(Option<String>, bool, bool)> = db.query_optional(KIND, &given)?;
        let Some((schema, stores_rows, keeps_every_row)) = kind else {
            return Ok(None);
        };
        let name = TableName {
            schema: schema.or(name.schema.clone()),
            name: name.name.clone(),
        };
        let mut table = Table {
            storage: stores_rows.then(|| name.clone()),
            name,
            keeps_every_row,
            unique_keys: db
                .query(UNIQUE_KEYS, &given)?
                .into_iter()
                .map(|(key,)| key)
                .collect(),
            rules: db.query(RULES, &given)?,
            ..Table::default()
        };
        let columns: Vec<(String, bool, bool, Option<String>)> = db.query(COLUMNS, &given)?;
        for (column, is_comparable, is_serial, default) in columns {
            if let Some(default) = default
                && let Some(error) =
                    db.probe(|executor| executor.execute(&format!("SELECT {default}"), &[]))?
            {
                table
                    .rules
                    .extend(message_rule(&error).map(|rule| (rule, vec![column.clone()])));
            }
            table
                .comparable
                .extend(is_comparable.then(|| column.clone()));
            table.serials.extend(is_serial.then(|| column.clone()));
            table.columns.push(column);
        }
        Ok(Some(table))
    }

    fn view(&self, db: &Db, name: &TableName) -> Result<Option<View>> {
        type Source = (String, String, bool);
        let found: Option<(String, bool, Option<Vec<Source>>)> =
            db.query_optional(VIEW, name.to_string())?;
        Ok(found.map(|(query, passes_rows, sources)| {
            let source = match sources.as_deref() {
                Some([(schema, name, true)]) => Some(TableName {
                    schema: Some(schema.clone()),
                    name: name.clone(),
                }),
                _ => None,
            };
            View {
                query,
                source,
                passes_rows,
            }
        }))
    }

    fn stamp(&self, db: &Db, table: &str) -> Result<Option<Stamp>> {
        let found: Option<(String, String, Option<String>, bool)> =
            db.query_optional(STAMP, table)?;
        Ok(found.map(|(oid, storage, recovery, is_readable)| {
            let id = format!("{} {oid}", db.database().backend().identity());
            Stamp::new(&id, &storage, recovery.as_deref(), is_readable)
        }))
    }

    fn is_surely_empty(&self, db: &Db, table: &str) -> Result<bool> {
        db.query_one(HAS_PAGES, table)
            .map(|has_pages: bool| !has_pages)
    }

    fn deferred_constraints(&self, db: &Db, error: &Error) -> Result<Vec<DeferredConstraint>> {
        let named = error.find().and_then(|ServerError(server)| {
            Some((server.schema()?, server.table()?, server.constraint()?))
        });
        named.map_or(Ok(Vec::new()), |constraint| db.query(DEFERRED, constraint))
    }

    fn broken_rules(&self, error: &Error) -> Vec<String> {
        let Some(ServerError(server)) = error.find() else {
            return Vec::new();
        };
        let own = match (
            server.table(),
            server.constraint(),
            server.column(),
            server.datatype(),
        ) {
            _ if breaks_policy(server) => Some("policy".to_owned()),
            _ if server.routine() == Some("ExecFindPartition") => Some("partition".to_owned()),
            // These narrow a `bigint`, such as a sequence gives.
            _ if matches!(server.routine(), Some("int84" | "int82")) => Some("overflow".to_owned()),
            (Some(table), _, Some(column), _) => Some(format!("null {table}.{column}")),
            (Some(table), Some(constraint), ..) => Some(format!("constraint {table}.{constraint}")),
            (.., domain) => domain.map(|domain| format!("domain {domain}")),
        };
        // The last line of the context names the outermost function, in any language.
        let outermost = server
            .where_()
            .and_then(|context| context.lines().last())
            .unwrap_or_default();
        let trigger = outermost
            .split_once("()")
            .and_then(|(before, _)| before.rsplit([' ', '.']).next());
        [
            own,
            trigger.map(|function| format!("trigger {function}")),
            message_rule(error),
        ]
        .into_iter()
        .flatten()
        .collect()
    }

    /// Planning works out the constants. A literal that is only one of several choices proves
    /// nothing.
    fn rule_broken_by_literal(&self, db: &Db, statement: &Statement) -> Result<Option<String>> {
        let words = words(&statement.sql, &PostgresDialect);
        let has_choice = words
            .iter()
            .any(|word| is_any(word, &["case", "coalesce", "greatest", "least", "conflict"]));
        if has_choice || !words.iter().any(|word| word.ends_with('\'')) {
            return Ok(None);
        }
        let nulls = vec![Value::Null; statement.placeholders()];
        let error =
            db.probe(|executor| executor.execute(&format!("EXPLAIN {}", statement.sql), &nulls))?;
        let is_too_long =
            |error: &Error| code_of(error) == Some(&SqlState::STRING_DATA_RIGHT_TRUNCATION);
        Ok(error.filter(is_too_long).as_ref().and_then(message_rule))
    }

    fn is_sequence_behind(&self, db: &Db, table: &TableName, column: &str) -> Result<bool> {
        let next: Option<(i64, i64)> =
            db.query_optional(NEXT_VALUES, (table.to_string(), column))?;
        let sql = format!(
            "SELECT EXISTS (SELECT 1 FROM {table} WHERE {} BETWEEN ?::bigint AND ?::bigint)",
            quote(column)
        );
        next.map_or(Ok(false), |range| db.query_one(&sql, range))
    }
}

/// A rule that is known only by the message with which it is broken.
fn message_rule(error: &Error) -> Option<String> {
    let ServerError(server) = error.find().filter(|_| error.is::<ConstraintViolation>())?;
    Some(format!("message {}", server.message()))
}
