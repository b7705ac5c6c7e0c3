//! A key must mark the same place when it is sent back to the database.

use std::cell::Cell;

use batch_runtime::testing::Collector;
use batch_runtime::{by_ref, pass_through, prelude::*};
use serde::Deserialize;

use super::{all, fill, read};
use crate::support::{Place, assert_has, tests_on};

tests_on!(sqlite, postgres: a_key_that_becomes_null_is_named);

fn a_key_that_becomes_null_is_named(place: &Place) {
    fill(place, "", 100);
    place.execute("UPDATE t SET n = id");
    let reader = || all().unique_key(["n", "id"]);
    read(&place.test(), reader(), 10, 15, &Collector::new()).unwrap_err();
    place.execute("UPDATE t SET id = NULL WHERE n = 50");
    assert_has(
        read(&place.test(), reader(), 10, 0, &Collector::new()).unwrap_err(),
        &["the key `n, id` is NULL"],
    );
}

#[derive(Clone, Deserialize)]
struct Numbered {
    n: i64,
}

/// The column `n` of a query's rows, read with a restart after every row, so that each key is
/// stored and sent back.
fn read_restarting(place: &Place, sql: &str, key: &[&str]) -> Result<Vec<i64>> {
    let test = Place::memory().test();
    let numbers = Collector::new();
    loop {
        let calls = Cell::new(0);
        let one_row = by_ref(|row: &Numbered, _| match calls.replace(1) {
            0 => Ok(Some(row.n)),
            _ => Err("one row is enough".into()),
        });
        let reader = QueryReader::new(sql)
            .unique_key(key.iter().map(|name| name.to_string()).collect::<Vec<_>>());
        let step = ChunkStep::new("read", one_row)
            .chunk(1)
            .read(reader.database(&place.url))
            .write(numbers.clone());
        match test.run_step(step) {
            Err(error) if error.to_string().contains("one row is enough") => {
                assert!(numbers.items().len() < 100)
            }
            outcome => return outcome.map(|_| numbers.items()),
        }
    }
}

#[track_caller]
fn assert_reads_every_row(place: &Place, sql: &str, key: &[&str]) {
    let expected: Vec<i64> = place.query(&format!(
        "SELECT n FROM ({sql}) AS q ORDER BY {}",
        key.join(", ")
    ));
    assert_eq!(read_restarting(place, sql, key).unwrap(), expected, "{sql}");
}

#[test]
fn a_text_key_that_is_not_utf8_does_not_end_the_read() {
    let place = Place::memory();
    fill(&place, "", 1000);
    place.execute(
        "CREATE TABLE names (name TEXT PRIMARY KEY, n INT);
         INSERT INTO names SELECT printf('%04d', id) || iif(id IN (16, 1000), x'e9', ''), id FROM t",
    );
    let read = |job: &Job| {
        let names = QueryReader::<Numbered>::new("SELECT * FROM names")
            .unique_key("name")
            .incremental();
        job.run(
            ChunkStep::new("read", pass_through())
                .read(names)
                .write(Discard),
        )
        .map(drop)
    };
    let launch = || {
        place
            .test()
            .launch(JobRequest::of(JobDefinition::new("sync", read)).new_instance())
            .unwrap()
    };
    assert_eq!(launch().steps[0].read, 1000);
    place.execute("INSERT INTO names VALUES ('1001', 1001)");
    assert_eq!(launch().steps[0].read, 1);
}

#[test]
fn a_version_1_checkpoint_at_text_that_is_not_utf8_resumes() {
    let place = Place::memory();
    place.execute(
        "CREATE TABLE t (id INT, n INT, name TEXT PRIMARY KEY);
         INSERT INTO t VALUES (1, 0, 'a' || x'e9'), (2, 0, 'b'), (3, 0, 'c' || x'e9')",
    );
    let ids = Collector::new();
    read(&place.test(), all().unique_key("name"), 1, 2, &ids).unwrap_err();
    let db = place.database().connect().unwrap();
    let as_version_1 = "UPDATE batch_checkpoint SET reader = replace(reader, 'RawText', 'Bytes') \
        WHERE reader LIKE '%RawText%'";
    assert_eq!(db.execute(as_version_1, ()).unwrap(), 1);
    read(&place.test(), all().unique_key("name"), 1, 0, &ids).unwrap();
    assert_eq!(ids.items(), [1, 2, 3]);
}

#[test]
fn sqlite_keys_of_every_type_affinity_and_collation_are_read_once() {
    let values = "(1, -1e999), (2, 0.1), (3, 9), (4, 10), (5, 9007199254740993), (6, 9007199254740996.0), (7, '007'),
        (8, '1e3'), (9, ''), (10, 'B'), (11, 'a'), (12, 'a' || x'00' || 'b'), (13, 'a' || x'e9'), (14, 'é'), (15, x''),
        (16, x'61'), (17, x'61e9')";
    for kind in [
        "",
        "TEXT",
        "INTEGER",
        "REAL",
        "NUMERIC",
        "TEXT COLLATE NOCASE",
        "TEXT COLLATE RTRIM",
    ] {
        for index in ["", "CREATE INDEX by_key ON t (k, n)"] {
            let place = Place::sqlite();
            place.execute(&format!(
                "CREATE TABLE t (n INT, k {kind}); INSERT INTO t VALUES {values}; {index}"
            ));
            assert_reads_every_row(&place, "SELECT * FROM t", &["k"]);
            assert_reads_every_row(&place, "SELECT *, n % 2 AS odd FROM t", &["odd", "k"]);
        }
    }
}

#[test]
fn a_union_of_columns_with_different_affinities_or_collations_loses_no_row() {
    let place = Place::sqlite();
    place.execute(
        "CREATE TABLE ints (k INT PRIMARY KEY, n INT); INSERT INTO ints VALUES (2, 1), (9, 2), (80, 3), (1000, 4);
         CREATE TABLE texts (k TEXT PRIMARY KEY, n INT); INSERT INTO texts VALUES ('007', 5), ('10', 6), ('30', 7);
         CREATE TABLE reals (k REAL PRIMARY KEY, n INT); INSERT INTO reals VALUES (0.5, 8), (70, 9);
         CREATE TABLE exact (k TEXT PRIMARY KEY, n INT); INSERT INTO exact VALUES ('B', 10), ('c', 11), ('F', 12);
         CREATE TABLE loose (k TEXT COLLATE NOCASE PRIMARY KEY, n INT);
         INSERT INTO loose VALUES ('a', 13), ('D', 14), ('e', 15)",
    );
    let tables = ["ints", "texts", "reals", "exact", "loose"];
    for first in tables {
        for second in tables.iter().filter(|second| **second != first) {
            for shape in [
                "SELECT * FROM @1 UNION SELECT * FROM @2",
                "SELECT * FROM @1 UNION ALL SELECT * FROM @2",
                "SELECT k, max(n) AS n FROM (SELECT * FROM @1 UNION ALL SELECT * FROM @2) GROUP BY \
                 k",
                "WITH u AS MATERIALIZED (SELECT * FROM @1 UNION ALL SELECT * FROM @2) SELECT * \
                 FROM u",
            ] {
                let sql = shape.replace("@1", first).replace("@2", second);
                let mut found = read_restarting(&place, &sql, &["k"]).unwrap();
                found.sort();
                assert_eq!(
                    found,
                    place.query::<i64>(&format!("SELECT n FROM ({sql}) ORDER BY n")),
                    "{sql}"
                );
            }
        }
    }
}

#[test]
fn a_key_that_is_not_valid_utf16_is_named() {
    let place = Place::sqlite();
    let table = "PRAGMA encoding = 'UTF-16le'; CREATE TABLE t (n INT, k TEXT PRIMARY KEY);
        INSERT INTO t VALUES (1, 'a'), (2, CAST(x'620000d8' AS TEXT)), (3, 'c')";
    rusqlite::Connection::open(&place.url)
        .unwrap()
        .execute_batch(table)
        .unwrap();
    assert_has(
        read_restarting(&place, "SELECT * FROM t", &["k"]).unwrap_err(),
        &["the key `k`", "UTF-16"],
    );
}

#[cfg(feature = "postgres")]
#[test]
fn postgres_keys_of_every_type_are_read_once_or_named() {
    let place = Place::postgres();
    place.execute(
        "CREATE TYPE mood AS ENUM ('sad', 'fine', 'glad'); CREATE DOMAIN ratio AS real;
         CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level2', deterministic = false)",
    );
    let fill = |kind: &str, values: &str| {
        let rows: Vec<String> = values
            .split('|')
            .zip(1..)
            .map(|(value, n)| format!("({n}, '{value}')"))
            .collect();
        let rows = rows.join(", ");
        place.execute(&format!(
            "DROP TABLE IF EXISTS t; CREATE TABLE t (n INT, k {kind}); INSERT INTO t VALUES {rows}"
        ));
    };
    for (kind, values) in [
        (
            "real",
            "-Infinity|1e-45|0.1|0.3|0.7|16777216|3.4028235e38|Infinity|NaN",
        ),
        ("ratio", "0.1|0.3|0.7"),
        (
            "double precision",
            "-0|5e-324|0.1|0.30000000000000004|1e308|Infinity|NaN",
        ),
        (
            "numeric",
            "-1.50|0.00001|9|10|123456789012345678901234567890.1|123456789012345678901234567890.2|NaN",
        ),
        ("char(4)", "|a|a b|b"),
        ("text COLLATE loose", "a|B|c|é"),
        ("bytea", r"\x|\x00|\x5c78|\xff"),
        ("boolean", "true|false"),
        ("mood", "glad|sad|fine"),
        (
            "uuid",
            "00000000-0000-0000-0000-000000000001|ffffffff-0000-0000-0000-000000000000",
        ),
        ("date", "-infinity|0001-01-01|2027-01-02|infinity"),
        ("time", "00:00:00|00:00:00.000001|23:59:59.999999"),
        (
            "timestamptz",
            "-infinity|1883-01-01 00:00+05:53|2027-01-02 03:04:05.000001+02|2027-01-02 \
             03:04:05.000002+02",
        ),
        ("jsonb", r#"null|"a"|1|1.5|[1]|{"a": 1}"#),
    ] {
        fill(kind, values);
        assert_reads_every_row(&place, "SELECT * FROM t", &["k"]);
        assert_reads_every_row(&place, "SELECT *, n % 2 AS odd FROM t", &["odd", "k"]);
    }
    for (kind, values) in [
        ("int[]", "{1}|{2}"),
        ("date", "0044-03-15 BC|0043-03-15 BC|2027-01-02"),
        ("timestamp", "0044-03-15 BC|0001-03-15 BC|2027-01-02"),
        ("real", "1|NaN|NaN"),
        ("numeric", "1.0|1.00|2"),
        ("text COLLATE loose", "a|A|b"),
    ] {
        fill(kind, values);
        match read_restarting(&place, "SELECT * FROM t", &["k"]) {
            Ok(found) => assert_eq!(
                found,
                place.query::<i64>("SELECT n FROM t ORDER BY k"),
                "{kind}"
            ),
            Err(error) => assert_has(error, &["the key `k`"]),
        }
    }
}

#[cfg(feature = "postgres")]
#[test]
fn a_key_that_moves_while_its_lock_is_awaited_does_not_move_the_reader() {
    let place = Place::postgres();
    fill(&place, "PRIMARY KEY", 100);
    place.execute("UPDATE t SET n = id * 10");
    let mut application = ::postgres::Client::connect(&place.url, ::postgres::NoTls).unwrap();
    let moved = "UPDATE t SET n = 905 WHERE id = 10 RETURNING pg_backend_pid()";
    application.batch_execute("BEGIN").unwrap();
    let pid: i32 = application.query_one(moved, &[]).unwrap().get(0);
    let ids = Collector::new();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let waiting = format!(
                "SELECT pid FROM pg_stat_activity WHERE {pid} = ANY (pg_blocking_pids(pid))"
            );
            crate::support::wait_for(|| place.query::<i32>(&waiting).pop());
            application.batch_execute("COMMIT").unwrap();
        });
        read(&place.test(), all().unique_key("n").locking(), 10, 0, &ids).unwrap();
    });
    assert_eq!(
        ids.items(),
        (1..10)
            .chain(11..=90)
            .chain([10])
            .chain(91..=100)
            .collect::<Vec<_>>()
    );
}
