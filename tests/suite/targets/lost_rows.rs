//! Losses that a count does not show, and deletions that are no loss.

use batch_runtime::{by_ref, prelude::*, stateful_by_ref};
use serde_json::json;

use super::{Id, TABLE, count, fail_at, load, step, with_each_writer};
use crate::support::{Place, assert_has, tests_on};

tests_on!(sqlite, postgres:
    older_rows_do_not_hide_a_loss,
    a_restored_table_does_not_hide_the_loss_of_an_upsert,
    a_delete_of_all_rows_while_the_step_runs_fails_it,
    others_may_delete_single_rows,
    a_step_may_delete_the_rows_that_it_supersedes,
    a_loss_is_seen_through_a_view,
    a_restored_target_does_not_hide_the_loss_of_partitions,
    a_missing_table_says_how_to_run_its_step_again,
);

const KEYLESS: &str = "CREATE TABLE t (id INT)";

/// Gives the table new storage, or on SQLite changes the schema, and loses no row.
fn rewrite(place: &Place) {
    place.execute(if place.is_postgres() {
        "VACUUM FULL t"
    } else {
        "CREATE TABLE unrelated (id INT)"
    });
}

fn older_rows_do_not_hide_a_loss(kind: &Place) {
    fn check<W: Writer<Id>>(kind: &Place, table: &str, writer: impl Fn() -> W) {
        // A backup from before the load, and one from its middle.
        for kept in [0, 20] {
            let place = kind.another();
            place.execute(table);
            place.execute(
                "WITH RECURSIVE r (id) AS (SELECT 1000 UNION ALL SELECT id + 1 FROM r WHERE id < 1200)
                 INSERT INTO t SELECT id FROM r",
            );
            load(&place, fail_at(45), writer()).unwrap_err();
            place.execute(&format!(
                "CREATE TABLE dump AS SELECT * FROM t; DROP TABLE t; {table};
                 INSERT INTO t SELECT * FROM dump WHERE id >= 1000 OR id < {kept}"
            ));
            assert_has(
                load(&place, fail_at(100), writer()).unwrap_err(),
                &["lacks the", "written 40"],
            );
            place.execute(&format!(
                "INSERT INTO t SELECT * FROM dump WHERE id < 1000 AND id >= {kept}"
            ));
            assert_eq!(
                (load(&place, fail_at(100), writer()).unwrap(), count(&place)),
                (100, 301)
            );
        }
    }
    with_each_writer!(check(kind, TABLE));
    check(kind, TABLE, || TableWriter::new("t").ignore_duplicates());
    check(kind, KEYLESS, || TableWriter::new("t"));
    check(kind, KEYLESS, || {
        SqlWriter::new("INSERT INTO t VALUES (:id)")
    });
}

fn a_restored_table_does_not_hide_the_loss_of_an_upsert(place: &Place) {
    const DAYS: &str = "CREATE TABLE t (name TEXT PRIMARY KEY, day DATE)";
    place.execute(DAYS);
    let run = |bad: u32| {
        let item = by_ref(|&id: &u32, _| {
            fail_at(bad)(id)
                .map(|()| Some(json!({ "name": format!("it's {id}"), "day": "2027-01-02" })))
        });
        let step = ChunkStep::new("load", item)
            .chunk(10)
            .read(IterReader::new(0..50));
        place
            .test()
            .run_step(step.write(TableWriter::new("t").upsert("name")))
    };
    run(25).unwrap_err();
    place.execute(&format!(
        "CREATE TABLE dump AS SELECT * FROM t; DROP TABLE t; {DAYS}; INSERT INTO t SELECT name, \
         '2027-01-01' FROM dump"
    ));
    assert_has(run(50).unwrap_err(), &["lacks the latest rows"]);
    place.execute("UPDATE t SET day = '2027-01-02'");
    assert_eq!(run(50).unwrap().written, 50);
}

fn a_delete_of_all_rows_while_the_step_runs_fails_it(kind: &Place) {
    fn check<W: Writer<Id>>(kind: &Place, table: &str, writer: impl Fn() -> W) {
        let place = kind.another();
        place.execute(table);
        let empty = |id| {
            if id == 45 {
                place.execute("DELETE FROM t");
            }
            Ok(())
        };
        assert_has(
            load(&place, empty, writer()).unwrap_err(),
            &["lacks the first rows"],
        );
    }
    with_each_writer!(check(kind, TABLE));
    check(kind, KEYLESS, || TableWriter::new("t"));
}

fn others_may_delete_single_rows(kind: &Place) {
    for table in [TABLE, KEYLESS] {
        let place = kind.another();
        place.execute(table);
        load(&place, fail_at(45), TableWriter::new("t")).unwrap_err();
        place.execute("DELETE FROM t WHERE id IN (0, 39)");
        rewrite(&place);
        assert_eq!(
            (
                load(&place, fail_at(100), TableWriter::new("t")).unwrap(),
                count(&place)
            ),
            (100, 98)
        );
    }
}

fn a_step_may_delete_the_rows_that_it_supersedes(place: &Place) {
    place.execute(TABLE);
    let run = |bad: u32| {
        let supersede = stateful_by_ref(|&id: &u32, _, db, (): &mut ()| {
            fail_at(bad)(id)?;
            db.execute("DELETE FROM t WHERE id + 10 = ?", id)
                .map(|_| Some(Id { id }))
        });
        let step = ChunkStep::new("load", supersede)
            .chunk(10)
            .read(IterReader::new(0..100));
        place.test().run_step(step.write(TableWriter::new("t")))
    };
    run(45).unwrap_err();
    rewrite(place);
    assert_eq!((run(100).unwrap().written, count(place)), (100, 10));
}

fn a_loss_is_seen_through_a_view(kind: &Place) {
    fn check<W: Writer<Id>>(kind: &Place, writer: impl Fn() -> W) {
        let place = kind.another();
        // The view shows none of the rows that go through it.
        place.execute(&format!(
            "{TABLE}; CREATE VIEW v AS SELECT * FROM t WHERE id < 0"
        ));
        if !place.is_postgres() {
            place.execute(
                "CREATE TRIGGER v INSTEAD OF INSERT ON v BEGIN INSERT INTO t VALUES (NEW.id); END",
            );
        }
        load(&place, fail_at(25), writer()).unwrap_err();
        assert_has(
            load(&place, fail_at(45), writer()).unwrap_err(),
            &["planned"],
        );
        place.execute("DELETE FROM t");
        assert_has(
            load(&place, fail_at(100), writer()).unwrap_err(),
            &["is empty"],
        );
    }
    check(kind, || TableWriter::new("v"));
    check(kind, || SqlWriter::new("INSERT INTO v VALUES (:id)"));
    if kind.is_postgres() {
        check(kind, || {
            SqlWriter::new(
                "WITH new AS (INSERT INTO t VALUES (:id) RETURNING id) SELECT * FROM new",
            )
        });
        check(kind, || {
            SqlWriter::new(
                "MERGE INTO t USING (SELECT :id::int AS id) AS s ON t.id = s.id WHEN NOT MATCHED \
                 THEN INSERT VALUES (s.id)",
            )
        });
    }
}

fn a_restored_target_does_not_hide_the_loss_of_partitions(target: &Place) {
    let place = Place::sqlite();
    target.execute(TABLE);
    let run = |bad: u32| {
        let writer = || TableWriter::new("t").allow_emptied().database(&target.url);
        let part = |from: u32| {
            step(fail_at(bad))
                .read(IterReader::new(from..from + 10))
                .write(writer())
        };
        place
            .test()
            .run_step(Partitioned::new("load", Plan::of([0, 10, 20]), part).workers(1))
    };
    run(20).unwrap_err();
    assert_has(run(20).unwrap_err(), &["planned"]);
    target.execute("DELETE FROM t; DELETE FROM batch_finished; DELETE FROM batch_checkpoint");
    assert_has(
        run(30).unwrap_err(),
        &["partition `load#0` has completed", "no record"],
    );
}

fn a_missing_table_says_how_to_run_its_step_again(place: &Place) {
    assert_has(
        load(place, fail_at(100), TableWriter::new("t")).unwrap_err(),
        &["no table", "`JobRequest::new_instance()`"],
    );
}
