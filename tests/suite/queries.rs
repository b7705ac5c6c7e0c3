//! `QueryReader`.

mod keys;
mod order;

use std::cell::Cell;
use std::sync::{Barrier, mpsc};
use std::time::Duration;

use batch_runtime::testing::{Collector, TestJob};
use batch_runtime::{Param, by_ref, pass_through, prelude::*};
use serde::{Deserialize, Serialize};

use crate::support::hooked::Hooked;
use crate::support::{Place, assert_has, tests_on};

tests_on!(memory, sqlite, postgres:
    a_key_that_is_not_unique_or_is_null_is_named,
    a_restart_begins_after_the_last_committed_row,
    the_writer_may_change_or_extend_what_is_read,
    a_grouped_query_is_run_once,
    a_locking_read_loses_no_update,
    an_incremental_read_begins_where_the_last_instance_ended,
    a_row_that_does_not_decode_is_skipped_with_its_text,
);

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Row {
    id: i64,
    n: i64,
}

fn fill(place: &Place, key: &str, rows: u32) {
    let numbers = format!(
        "WITH RECURSIVE s (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM s WHERE i < {rows})"
    );
    place.execute(&format!(
        "CREATE TABLE t (id BIGINT {key}, n BIGINT); INSERT INTO t {numbers} SELECT i, 0 FROM s; \
         ANALYZE t"
    ));
}

fn all() -> QueryReader<Row> {
    QueryReader::new("SELECT * FROM t").unique_key("id")
}

fn read(
    test: &TestJob,
    reader: QueryReader<Row>,
    chunk: usize,
    fatal: i64,
    rows: &Collector<i64>,
) -> Result<StepReport> {
    let ids = by_ref(move |row: &Row, _| {
        if row.id == fatal {
            Err("no".into())
        } else {
            Ok(Some(row.id))
        }
    });
    test.run_step(
        ChunkStep::new("read", ids)
            .chunk(chunk)
            .read(reader)
            .write(rows.clone()),
    )
}

fn a_key_that_is_not_unique_or_is_null_is_named(kind: &Place) {
    // The first page has 16 rows, so the twins come inside it, across its end, and after it.
    for (twin, indexed) in [
        (2, true),
        (15, true),
        (16, true),
        (17, false),
        (16, false),
        (3000, true),
    ] {
        let place = kind.another();
        fill(&place, "", 3000);
        place.execute(&format!(
            "INSERT INTO t VALUES ({twin}, 0); {}",
            if indexed {
                "CREATE INDEX by_id ON t (id)"
            } else {
                ""
            }
        ));
        let test = place.test();
        for _ in 0..2 {
            assert_has(
                read(&test, all(), 2, 0, &Collector::new()).unwrap_err(),
                &[&format!("the key `id` is not unique: {twin} appears twice")],
            );
        }
    }
    fill(kind, "", 3);
    kind.execute("INSERT INTO t VALUES (NULL, 0)");
    assert_has(
        read(&kind.test(), all(), 2, 0, &Collector::new()).unwrap_err(),
        &["the key `id` is NULL"],
    );
    assert_has(
        read(
            &kind.test(),
            all().unique_key("code"),
            2,
            0,
            &Collector::new(),
        )
        .unwrap_err(),
        &["`code` is not a column", "id, n"],
    );
}

fn a_restart_begins_after_the_last_committed_row(kind: &Place) {
    for key in ["PRIMARY KEY", ""] {
        let place = kind.another();
        fill(&place, key, 3000);
        place.execute("UPDATE t SET n = id / 7");
        let test = place.test();
        let rows = Collector::new();
        let reader = || {
            QueryReader::new("SELECT * FROM t WHERE id <= :most -- all")
                .bind(std::collections::HashMap::from([("most", 2500)]))
                .with_total()
        };
        let reader = || {
            if key.is_empty() {
                reader().unique_key(["n", "id"])
            } else {
                reader().unique_key("ID")
            }
        };
        read(&test, reader(), 1, 2, &rows).unwrap_err();
        assert_eq!(
            (rows.items(), test.execution().unwrap().steps[0].progress),
            (vec![1], Some(1.0 / 2500.0))
        );
        read(&test, reader(), 100, 1234, &rows).unwrap_err();
        read(&test, reader(), 700, 0, &rows).unwrap();
        assert_eq!(rows.items(), (1..=2500).collect::<Vec<_>>());
    }
}

fn the_writer_may_change_or_extend_what_is_read(place: &Place) {
    fill(place, "PRIMARY KEY", 2000);
    let run = |job: &Job| {
        let unmarked = QueryReader::<Row>::new("SELECT * FROM t WHERE n = 0").unique_key("id");
        job.run(
            ChunkStep::new("mark", pass_through())
                .chunk(7)
                .read(unmarked)
                .write(SqlWriter::new("UPDATE t SET n = n + 1 WHERE id = :id")),
        )?;
        job.run(
            ChunkStep::new("extend", pass_through())
                .chunk(7)
                .map(|row: Row| Row {
                    id: row.id + 2000,
                    ..row
                })
                .read(all())
                .write(TableWriter::new("t")),
        )
    };
    assert_eq!(place.test().run(run).unwrap().read, 2000);
    assert_eq!(
        place.query::<(u32, u32)>("SELECT n, count(*) FROM t GROUP BY n"),
        [(1, 4000)]
    );
}

fn a_grouped_query_is_run_once(place: &Place) {
    fill(place, "", 6000);
    // Once the table is empty, a query that was run again for a later page would find nothing.
    let empty_it = DbWriter::new(|_: &Row, db| db.execute("DELETE FROM t", ()));
    let grouped = QueryReader::new("SELECT id / 2 AS id, count(*) AS n FROM t GROUP BY id / 2")
        .unique_key("id");
    assert_eq!(
        place
            .test()
            .run_step(
                ChunkStep::new("read", pass_through())
                    .chunk(5)
                    .read(grouped)
                    .write(empty_it)
            )
            .unwrap()
            .read,
        3001
    );
}

fn is_locked(place: &Place, id: i64) -> bool {
    if place.is_postgres() {
        let free = format!("SELECT id FROM t WHERE id = {id} FOR UPDATE SKIP LOCKED");
        return place.query::<i64>(&free).is_empty();
    }
    let other = rusqlite::Connection::open(&place.url).unwrap();
    other.busy_timeout(Duration::ZERO).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").is_err()
}

fn a_locking_read_loses_no_update(place: &Place) {
    fill(place, "PRIMARY KEY", 200);
    let test = place.test();
    let rounds = std::thread::scope(|scope| {
        // The application goes for a row while the step has it in hand.
        let (in_hand, wanted) = mpsc::channel();
        let application = scope.spawn(|| {
            let db = place.database().connect().unwrap();
            let update = |id| {
                db.execute("UPDATE t SET n = n + 1 WHERE id = ?", id)
                    .unwrap()
            };
            wanted.into_iter().map(update).sum::<u64>()
        });
        let add = by_ref(move |row: &Row, _| {
            if row.id % 20 == 1 {
                in_hand.send(row.id)?;
                assert!(place.url == ":memory:" || is_locked(place, row.id));
            }
            Ok(Some(Row {
                id: row.id,
                n: row.n + 1000,
            }))
        });
        let report = test.run_step(
            ChunkStep::new("add", add)
                .chunk(20)
                .read(all().locking())
                .write(SqlWriter::new("UPDATE t SET n = :n WHERE id = :id")),
        );
        assert_eq!(report.unwrap().written, 200);
        application.join().unwrap()
    });
    assert_eq!(place.one::<u64>("SELECT sum(n) FROM t"), 200_000 + rounds);
}

fn an_incremental_read_begins_where_the_last_instance_ended(place: &Place) {
    place.execute("CREATE TABLE t (id BIGINT PRIMARY KEY, changed TIMESTAMP)");
    let body = |job: &Job| {
        let query = || QueryReader::<(i64,)>::new("SELECT id FROM t").unique_key("id");
        let by_time = QueryReader::<(i64, String)>::new("SELECT * FROM t")
            .unique_key(["changed", "id"])
            .overlap_time(Duration::from_secs(3600));
        job.run(
            ChunkStep::new("new", pass_through())
                .read(query().incremental())
                .write(Discard),
        )?;
        job.run(
            ChunkStep::new("recent", pass_through())
                .read(query().overlap(2))
                .write(Discard),
        )?;
        job.run(
            ChunkStep::new("changed", pass_through())
                .read(by_time)
                .write(Discard),
        )?;
        if job.parameter("fails")? {
            Err("no".into())
        } else {
            Ok(())
        }
    };
    let launcher = JobLauncher::new(place.repository());
    let next = Cell::new(0);
    let add_and_run = |rows: u32, fails: bool| {
        for id in next.replace(next.get() + rows)..next.get() {
            place.execute(&format!(
                "INSERT INTO t VALUES ({id}, '2027-01-02 {id:02}:00:00')"
            ));
        }
        let request =
            JobRequest::of(JobDefinition::new("sync", body).param(Param::new::<bool>("fails")))
                .param("fails", fails)
                .new_instance();
        launcher
            .run(request)
            .unwrap()
            .steps
            .iter()
            .map(|step| step.read)
            .collect::<Vec<_>>()
    };
    assert_eq!(add_and_run(0, false), [0, 0, 0]);
    assert_eq!(add_and_run(10, false), [10, 10, 10]);
    assert_eq!(add_and_run(3, true), [3, 6, 5]);
    assert_eq!(add_and_run(1, false), [4, 7, 6]);
    assert_eq!(add_and_run(0, false), [0, 3, 2]);
    JobOperator::new(launcher.clone())
        .prune(Duration::ZERO)
        .unwrap();
    assert_eq!(add_and_run(2, false), [2, 5, 4]);
}

fn a_row_that_does_not_decode_is_skipped_with_its_text(place: &Place) {
    fill(place, "PRIMARY KEY", 3);
    place.execute("UPDATE t SET n = NULL WHERE id = 2");
    let test = place.test();
    let step = || {
        ChunkStep::new("read", pass_through::<Row>())
            .skip(Errors::any())
            .skip_limit(9)
            .write(Discard)
    };
    assert_has(
        test.run_step(step().read(QueryReader::new("SELECT id FROM t").unique_key("id")))
            .unwrap_err(),
        &["no column `n`"],
    );
    assert_eq!(test.run_step(step().read(all())).unwrap().written, 2);
    assert_eq!(
        test.skips().unwrap()[0].original.as_deref(),
        Some(&b"{\"id\":2,\"n\":null}\n"[..])
    );
}

#[test]
fn no_snapshot_is_held_while_a_table_is_read() {
    let place = Place::sqlite();
    fill(&place, "PRIMARY KEY", 100_000);
    let other = rusqlite::Connection::open(&place.url).unwrap();
    let truncated = Cell::new(0);
    let checkpointing = by_ref(|row: &Row, _| {
        if row.id % 20_000 == 0 {
            let busy: bool =
                other.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))?;
            truncated.set(truncated.get() + u32::from(!busy));
        }
        Ok(Some(()))
    });
    place
        .test()
        .run_step(
            ChunkStep::new("read", checkpointing)
                .chunk(1000)
                .read(all())
                .write(Discard),
        )
        .unwrap();
    assert_eq!(truncated.get(), 5);
}

#[test]
fn keys_that_the_database_takes_for_equal_are_never_lost() {
    let place = Place::sqlite();
    place.execute("CREATE TABLE t (name TEXT COLLATE NOCASE); CREATE INDEX by_name ON t (name); INSERT INTO t VALUES ('a'), ('b'), ('B'), ('c')");
    let test = place.test();
    let calls = Cell::new(0);
    let run = || {
        let third_fails = by_ref(|_: &String, _| {
            if calls.replace(calls.get() + 1) == 2 {
                Err("no".into())
            } else {
                Ok(Some(()))
            }
        });
        test.run_step(
            ChunkStep::new("read", third_fails)
                .chunk(1)
                .read(QueryReader::new("SELECT name FROM t").unique_key("name"))
                .write(Discard),
        )
    };
    run().unwrap_err();
    assert_has(run().unwrap_err(), &["not unique"]);
}

#[test]
fn incremental_reads_of_different_tables_have_positions_of_their_own() {
    let place = Place::memory();
    place.execute(
        "CREATE TABLE a (id INT); CREATE TABLE b (id INT); INSERT INTO a VALUES (9); INSERT INTO b \
         VALUES (1), (2)",
    );
    let read = |sql: &'static str| {
        let step = move || {
            ChunkStep::new("sync", pass_through::<i64>())
                .read(QueryReader::new(sql).unique_key("id").incremental())
                .write(Discard)
        };
        place
            .test()
            .launch(
                JobRequest::of(JobDefinition::new("sync", move |job| {
                    job.run(step()).map(drop)
                }))
                .new_instance(),
            )
            .unwrap()
            .steps[0]
            .read
    };
    assert_eq!(
        [
            "SELECT id FROM a",
            "SELECT id FROM b",
            "SELECT id, 1 AS more FROM b"
        ]
        .map(read),
        [1, 2, 0]
    );
}

#[test]
fn a_step_that_fails_in_its_transaction_does_not_wait_for_its_own_reader() {
    let place = Place::memory();
    fill(&place, "PRIMARY KEY", 50_000);
    // The reader asks for more only once the writer has the lock.
    let locked = &Barrier::new(2);
    let reader = Hooked::new(all(), |chunk| {
        if chunk == 1 {
            locked.wait();
        }
    });
    let hold_and_refuse = DbWriter::new(|_: &Row, db| -> Result<()> {
        db.execute("UPDATE t SET n = 1 WHERE id = 1", ())?;
        locked.wait();
        panic!("in the transaction")
    });
    assert_has(
        place
            .test()
            .run_step(
                ChunkStep::new("read", pass_through())
                    .chunk(5000)
                    .read(reader)
                    .write(hold_and_refuse),
            )
            .unwrap_err(),
        &["in the transaction"],
    );
}

#[test]
fn the_stored_description_of_a_query_does_not_change() {
    let reader = QueryReader::<Row>::new("SELECT *\n FROM t WHERE n = ? ORDER BY n")
        .bind(7)
        .unique_key(["n", "id"]);
    let fingerprint =
        xxhash_rust::xxh3::xxh3_64(br#"["7"]Some("postgres://app:***@127.0.0.1:1/shop")"#) >> 16;
    assert_eq!(
        Reader::describe(
            &reader
                .database("postgres://app:secret@127.0.0.1:1/shop")
                .ignore_order_by()
        ),
        format!(
            "the query `SELECT * FROM t WHERE n = ? ORDER BY n` by n, id (parameters and database: \
             {fingerprint:08x})"
        )
    );
}
