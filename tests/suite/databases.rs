//! `Db`, the table and statement writers, and targets other than the repository's database.

use std::collections::{BTreeMap, HashMap};

use batch_runtime::{pass_through, prelude::*};
use serde::{Deserialize, Serialize};

use crate::support::{Place, Ran, assert_has, entries_csv, tests_on};

tests_on!(memory, sqlite, postgres:
    db_takes_every_kind_of_parameter_and_gives_every_kind_of_row,
    names_are_quoted_and_absent_fields_take_defaults,
    json_and_empty_text_come_back_as_they_were,
    upsert_and_ignore_settle_equal_keys_in_order,
    a_statement_can_insist_on_its_row_count,
    a_writer_that_cannot_fit_fails_by_name_and_skips_nothing,
    huge_chunks_and_wide_rows_stay_within_the_limits,
);

mod targets {
    use super::*;
    tests_on!(sqlite, postgres: a_step_on_another_database_resumes_from_the_checkpoint_there, a_strangers_checkpoint_is_reported_and_not_taken, one_database_under_two_names_is_one);
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Pair {
    id: i64,
    name: Option<String>,
}

fn pair(id: i64, name: &str) -> Pair {
    Pair {
        id,
        name: Some(name.to_owned()),
    }
}

/// Writes the items as a job of its own, and returns the records that were skipped.
pub fn write<T: Send + 'static>(
    place: &Place,
    items: Vec<T>,
    writer: impl Writer<T>,
) -> Result<Vec<u64>> {
    let repository = JobRepository::with_prefix(place.database(), "batch_")?;
    place.execute("UPDATE batch_instance SET identity = ''");
    let test = batch_runtime::testing::TestJob::on(repository.database().clone())?;
    let step = ChunkStep::new("write", pass_through());
    test.run_step(
        step.chunk(100_000)
            .skip(Errors::any())
            .skip_limit(1000)
            .read(IterReader::new(items))
            .write(writer),
    )?;
    Ok(test.skips()?.iter().map(|skip| skip.record).collect())
}

fn db_takes_every_kind_of_parameter_and_gives_every_kind_of_row(place: &Place) {
    let db = place.database().connect().unwrap();
    db.execute_batch("CREATE TABLE t (id BIGINT, name TEXT)")
        .unwrap();
    db.execute(
        "INSERT INTO t VALUES (?, ?) -- is it :name?",
        (1, "it's; DROP TABLE t"),
    )
    .unwrap();
    db.execute("INSERT INTO t (name, id) VALUES ($2, $1);", (2, ""))
        .unwrap();
    db.execute(
        "INSERT INTO t VALUES (:id, :name), (:id + 1, ':id ?')",
        Pair { id: 3, name: None },
    )
    .unwrap();
    assert_eq!(
        db.execute("UPDATE t SET id = id WHERE id > ?", 1).unwrap(),
        3
    );

    let all: Vec<Pair> = db.query("SELECT name, id FROM t ORDER BY id", ()).unwrap();
    assert_eq!(
        all,
        [
            pair(1, "it's; DROP TABLE t"),
            pair(2, ""),
            Pair { id: 3, name: None },
            pair(4, ":id ?")
        ]
    );
    assert_eq!(
        db.query_one::<(u8, f64)>("SELECT count(*), avg(id) FROM t", ())
            .unwrap(),
        (4, 2.5)
    );
    assert_eq!(
        db.query_optional::<i64>(
            "SELECT id FROM t WHERE id = :id",
            HashMap::from([("id", 9)])
        )
        .unwrap(),
        None
    );
    assert_has(
        db.query_one::<i64>("SELECT id FROM t", ()).unwrap_err(),
        &["got 4"],
    );
    assert_has(
        db.execute("INSERT INTO t VALUES (?, ?)", 1).unwrap_err(),
        &["1 values were given for 2 placeholders"],
    );
    assert_has(
        db.query::<String>("SELECT name FROM t", ()).unwrap_err(),
        &["column `name` holds NULL", "Option"],
    );
    let native = db.with_sqlite(|connection| {
        connection.query_row("SELECT count(*) FROM t", [], |row| row.get::<_, u8>(0))
    });
    assert_eq!(native.ok(), (!place.is_postgres()).then_some(4));
    place
        .test()
        .run_step(Tasklet::new("vacuum", |db, _| {
            db.execute_outside_transaction("VACUUM")
        }))
        .unwrap();
}

fn names_are_quoted_and_absent_fields_take_defaults(place: &Place) {
    #[derive(Serialize)]
    struct Odd {
        #[serde(rename = "a \"b\"); --")]
        odd: u8,
        #[serde(skip_serializing_if = "Option::is_none")]
        select: Option<u8>,
    }
    place.execute(r#"CREATE TABLE "my ""table""" ("a ""b""); --" INT, "select" INT DEFAULT 9)"#);
    write(
        place,
        vec![
            Odd {
                odd: 1,
                select: None,
            },
            Odd {
                odd: 2,
                select: Some(0),
            },
            Odd {
                odd: 3,
                select: None,
            },
        ],
        TableWriter::new("my \"table\""),
    )
    .unwrap();
    write(
        place,
        vec![BTreeMap::from([("SELECT", 5), ("a \"b\"); --", 4)])],
        TableWriter::new("my \"table\""),
    )
    .unwrap();
    assert_eq!(
        place.query::<(u8, u8)>(r#"SELECT * FROM "my ""table""" ORDER BY 1"#),
        [(1, 9), (2, 0), (3, 9), (4, 5)]
    );
}

fn upsert_and_ignore_settle_equal_keys_in_order(place: &Place) {
    place.execute(
        "CREATE TABLE t (id BIGINT PRIMARY KEY, name TEXT CHECK (name <> 'bad')); INSERT INTO t \
         VALUES (1, 'old')",
    );
    let schema = if place.is_postgres() {
        place.one("SELECT current_schema()")
    } else {
        "main".to_owned()
    };
    let items = vec![
        pair(1, "a"),
        pair(2, "b"),
        pair(2, "c"),
        pair(2, "bad"),
        pair(3, "d"),
    ];
    assert_eq!(
        write(
            place,
            items,
            TableWriter::new(&format!("{schema}.t")).upsert("id")
        )
        .unwrap(),
        [4]
    );
    assert_eq!(
        write(
            place,
            vec![pair(3, "x"), pair(4, "e"), pair(4, "y")],
            TableWriter::new("t").ignore_duplicates()
        )
        .unwrap(),
        [0; 0]
    );
    assert_eq!(
        place.query::<String>("SELECT name FROM t ORDER BY id"),
        ["a", "c", "d", "e"]
    );
}

fn a_statement_can_insist_on_its_row_count(place: &Place) {
    place.execute("CREATE TABLE t (id BIGINT, name TEXT CHECK (name <> 'bad')); INSERT INTO t VALUES (1, ''), (2, ''), (2, ''), (4, ''), (5, '')");
    let update = SqlWriter::new("UPDATE t SET name = name || :name WHERE id = :id").expect_rows(1);
    assert_eq!(
        write(
            place,
            vec![
                pair(1, "a"),
                pair(2, "b"),
                pair(3, "c"),
                pair(4, "bad"),
                pair(5, "e")
            ],
            update
        )
        .unwrap(),
        [2, 3, 4]
    );
    assert_eq!(
        place.query::<String>("SELECT name FROM t ORDER BY id"),
        ["a", "", "", "", "e"]
    );
}

fn a_writer_that_cannot_fit_fails_by_name_and_skips_nothing(place: &Place) {
    place.execute("CREATE TABLE t (id BIGINT, title TEXT)");
    assert_has(
        write(place, Vec::<Pair>::new(), TableWriter::new("nope")).unwrap_err(),
        &["there is no table \"nope\""],
    );
    assert_has(
        write(place, vec![pair(1, "a")], TableWriter::new("t")).unwrap_err(),
        &["the field `name` has no column", "id, title"],
    );
    assert_has(
        write(
            place,
            vec![pair(1, "a")],
            SqlWriter::new("DELETE FROM t WHERE id = :key"),
        )
        .unwrap_err(),
        &["no field for `:key`"],
    );
    assert_has(
        write(
            place,
            vec![pair(1, "a")],
            SqlWriter::new("DELETE FROM t WHERE nope = :id"),
        )
        .unwrap_err(),
        &["nope"],
    );
    // A single value that does not fit is that row's fault.
    let ids = [1, u64::MAX, 3].map(|id| BTreeMap::from([("id", id)]));
    assert_eq!(
        (
            write(place, ids.into(), TableWriter::new("t")).unwrap(),
            place.query::<u64>("SELECT id FROM t ORDER BY 1")
        ),
        (vec![2], vec![1, 3])
    );
}

fn huge_chunks_and_wide_rows_stay_within_the_limits(place: &Place) {
    let names: Vec<String> = (0..500).map(|column| format!("c{column}")).collect();
    place.execute(&format!(
        "CREATE TABLE long (id BIGINT, name TEXT); CREATE TABLE wide ({} INT)",
        names.join(" INT, ")
    ));
    write(
        place,
        (0..100_000).map(|id| pair(id, "a\tb\\N\n")).collect(),
        TableWriter::new("long"),
    )
    .unwrap();
    write(
        place,
        (0..200)
            .map(|_| {
                names
                    .iter()
                    .cloned()
                    .zip(0..)
                    .collect::<HashMap<String, u32>>()
            })
            .collect(),
        TableWriter::new("wide"),
    )
    .unwrap();
    assert_eq!(
        place.one::<(u32, String)>("SELECT count(*), max(name) FROM long"),
        (100_000, "a\tb\\N\n".to_owned())
    );
    assert_eq!(
        place.one::<(u32, u32)>("SELECT count(*), sum(c499 - c7) FROM wide"),
        (200, 200 * 492)
    );
}

pub fn load_into(repository: &Place, target: &str, arguments: &str) -> Ran {
    Ran::of(
        repository
            .command(&format!("run load --input in.csv {arguments}"))
            .env("BATCH_TARGET", target),
    )
}

fn a_step_on_another_database_resumes_from_the_checkpoint_there(target: &Place) {
    let place = Place::sqlite();
    place.write("in.csv", entries_csv(1000, 30));
    load_into(&place, &target.url, "--die-at 451").was_killed();
    target.assert_entries(400, 30);
    let other = target.another();
    load_into(&place, &other.url, "")
        .exits(1)
        .says(&["half done in another database"]);
    load_into(&place, &target.url, "--die-at 400").exits(0);
    target.assert_entries(1000, 30);
    assert_eq!(
        place.query::<u64>("SELECT record FROM batch_skip ORDER BY 1"),
        (30..1000).step_by(30).collect::<Vec<_>>()
    );
    assert_eq!(
        target.one::<(u32, u32)>(
            "SELECT (SELECT count(*) FROM batch_skip), (SELECT count(*) FROM batch_checkpoint)"
        ),
        (33, 0)
    );
}

fn a_strangers_checkpoint_is_reported_and_not_taken(target: &Place) {
    let place = Place::sqlite();
    place.write("in.csv", entries_csv(500, 0));
    load_into(&place, &target.url, "--fail-at 250").exits(1);
    load_into(&place, &target.url, "--database second.db")
        .exits(1)
        .says(&["holds 200 records of an unfinished run", "--new-instance"]);
    target.execute("DELETE FROM entries");
    load_into(&place, &target.url, "--database second.db --new-instance").exits(0);
    target.assert_entries(500, 0);
}

fn one_database_under_two_names_is_one(place: &Place) {
    place.write("in.csv", entries_csv(300, 30));
    std::os::unix::fs::symlink("batch.db", place.path("link.db")).unwrap();
    let other_name = if place.is_postgres() {
        place.url.replace("127.0.0.1", "localhost")
    } else {
        "./link.db".to_owned()
    };
    load_into(place, &other_name, "--fail-at 250").exits(1);
    load_into(place, &other_name, "").exits(0);
    place.assert_entries(300, 30);
    assert_eq!(place.one::<u32>("SELECT count(*) FROM batch_skip"), 10);
    load_into(place, ":memory:", "--database :memory:").exits(0);
}

fn json_and_empty_text_come_back_as_they_were(place: &Place) {
    #[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
    struct Document {
        id: usize,
        body: serde_json::Value,
        note: Option<Box<str>>,
    }
    place.execute(&format!(
        "CREATE TABLE t (id INT, body {}, note TEXT)",
        if place.is_postgres() { "JSONB" } else { "TEXT" }
    ));
    let bodies = [
        serde_json::json!({ "a": 1 }),
        "123".into(),
        123.into(),
        "".into(),
    ];
    let documents: Vec<_> = bodies
        .into_iter()
        .enumerate()
        .map(|(id, body)| Document {
            id,
            body,
            note: Some("".into()),
        })
        .collect();
    write(
        place,
        documents[..2].to_vec(),
        SqlWriter::new("INSERT INTO t VALUES (:id, :body, :note)"),
    )
    .unwrap();
    write(place, documents[2..].to_vec(), TableWriter::new("t")).unwrap();
    assert_eq!(
        place.query::<Document>("SELECT * FROM t ORDER BY id"),
        documents
    );
}

#[test]
fn writers_that_share_a_transaction_must_name_one_database() {
    let place = Place::sqlite();
    let other = Place::sqlite();
    other.execute("CREATE TABLE t (id INT, name TEXT)");
    let there = || TableWriter::new("t").database(&other.url);
    write(&place, vec![pair(1, "a")], Tee::new(there(), Discard)).unwrap();
    let here = Tee::new(TableWriter::new("t"), CsvWriter::new(place.path("out.csv")));
    assert_has(
        write(&place, vec![pair(2, "b")], Tee::new(there(), here)).unwrap_err(),
        &["different databases"],
    );
    assert_eq!(other.query::<u8>("SELECT id FROM t"), [1]);
}
