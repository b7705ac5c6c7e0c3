//! What a target must hold when a step succeeds, on each kind of database.

mod bulk_insert;
mod lost_rows;
mod session;

use std::collections::BTreeMap;

use batch_runtime::{Processor, by_ref, prelude::*};
use rust_decimal::Decimal;
use serde::Serialize;
use serde_json::json;

use crate::databases::{load_into, write};
use crate::support::{Place, Ran, Running, assert_has, entries_csv, tests_on, wait_for};

tests_on!(sqlite, postgres:
    a_half_loaded_table_that_lost_its_rows_is_refused,
    a_table_that_loses_its_rows_while_the_step_runs_fails_it,
    a_half_loaded_table_that_was_copied_or_rewritten_is_resumed,
    a_queue_may_be_emptied,
    partitions_do_not_refill_a_table_that_lost_its_rows,
    a_trigger_may_keep_rows_out_of_its_table,
    a_column_that_no_field_fills_fails_the_step,
    a_field_that_only_some_items_lack_is_their_fault,
    a_statement_that_matches_no_row_is_a_violation,
    only_the_rows_that_break_a_deferred_foreign_key_are_skipped,
    a_deferred_foreign_key_may_wait_for_another_writer,
    an_upsert_key_may_differ_in_letter_case,
    a_fraction_may_stand_beside_an_integer,
    a_sensitive_step_names_what_was_broken_and_no_value,
    the_order_of_a_view_is_not_lost,
);

pub const TABLE: &str = "CREATE TABLE t (id INT PRIMARY KEY)";

#[derive(Clone, Serialize)]
pub struct Id {
    pub id: u32,
}

/// A step in chunks of 10, which calls `at` with each id before it is written.
pub fn step<'a>(
    at: impl Fn(u32) -> Result<()>,
) -> ChunkStep<'a, impl Processor<In = u32, Out = Id, State = ()>> {
    ChunkStep::new(
        "load",
        by_ref(move |&id: &u32, _| at(id).map(|()| Some(Id { id }))),
    )
    .chunk(10)
}

pub fn fail_at(bad: u32) -> impl Fn(u32) -> Result<()> {
    move |id| {
        if id == bad {
            Err("the planned failure".into())
        } else {
            Ok(())
        }
    }
}

/// Loads the ids 0 to 99, or goes on with that, and returns how many were written in all.
pub fn load(place: &Place, at: impl Fn(u32) -> Result<()>, writer: impl Writer<Id>) -> Result<u64> {
    place
        .test()
        .run_step(step(at).read(IterReader::new(0..100)).write(writer))
        .map(|report| report.written)
}

pub fn count(place: &Place) -> u64 {
    place.one("SELECT count(*) FROM t")
}

/// Calls a generic function with a maker of each kind of writer that adds rows to `t`.
macro_rules! with_each_writer {
    ($check:ident($($argument:expr),*)) => {
        $check($($argument,)* || TableWriter::new("t"));
        $check($($argument,)* || TableWriter::new("t").upsert("id"));
        $check($($argument,)* || SqlWriter::new("INSERT INTO t (id) VALUES (:id)"));
        $check($($argument,)* || Tee::new(Discard, TableWriter::new("t")));
        $check($($argument,)* || Route::new(|_: &Id| true, TableWriter::new("t"), Discard));
    };
}
pub(crate) use with_each_writer;

fn a_half_loaded_table_that_lost_its_rows_is_refused(kind: &Place) {
    fn check<W: Writer<Id>>(kind: &Place, writer: impl Fn() -> W) {
        let place = kind.another();
        place.execute(TABLE);
        load(&place, fail_at(45), writer()).unwrap_err();
        place.execute("DELETE FROM t");
        assert_has(
            load(&place, fail_at(100), writer()).unwrap_err(),
            &["is empty", "written 40", ".allow_emptied()"],
        );
        place.execute(&format!(
            "DROP TABLE t; {TABLE}; INSERT INTO t VALUES (1000), (1001)"
        ));
        let error = load(&place, fail_at(100), writer()).unwrap_err();
        assert_has(
            error,
            &[
                "table",
                "written 40",
                "leaving the rows of other instances",
                "`JobRequest::new_instance()`",
            ],
        );
        assert_eq!(count(&place), 2);
    }
    with_each_writer!(check(kind));
    check(kind, || TableWriter::new("t").ignore_duplicates());
}

fn a_table_that_loses_its_rows_while_the_step_runs_fails_it(kind: &Place) {
    fn check<W: Writer<Id>>(kind: &Place, writer: impl Fn() -> W) {
        let place = kind.another();
        place.execute(TABLE);
        let replace = |id| {
            if id == 45 {
                place.execute(&format!("DROP TABLE t; {TABLE}"));
            }
            Ok(())
        };
        assert_has(
            load(&place, replace, writer()).unwrap_err(),
            &["written 100"],
        );
        assert_has(
            load(&place, fail_at(100), writer()).unwrap_err(),
            &["written 100"],
        );
    }
    with_each_writer!(check(kind));
}

fn a_half_loaded_table_that_was_copied_or_rewritten_is_resumed(kind: &Place) {
    fn check<W: Writer<Id>>(kind: &Place, writer: impl Fn() -> W) {
        let place = kind.another();
        place.execute(TABLE);
        load(&place, fail_at(25), writer()).unwrap_err();
        place.execute(if place.is_postgres() {
            "VACUUM FULL t"
        } else {
            "VACUUM"
        });
        assert_has(
            load(&place, fail_at(45), writer()).unwrap_err(),
            &["planned"],
        );
        place.execute(&format!(
            "CREATE TABLE dump AS SELECT * FROM t; DROP TABLE t; {TABLE}"
        ));
        place.execute("INSERT INTO t SELECT * FROM dump");
        assert_eq!(
            (load(&place, fail_at(100), writer()).unwrap(), count(&place)),
            (100, 100)
        );
    }
    with_each_writer!(check(kind));
}

fn a_queue_may_be_emptied(place: &Place) {
    place.execute(TABLE);
    let queue = || TableWriter::new("t").allow_emptied();
    load(place, fail_at(45), queue()).unwrap_err();
    place.execute("DELETE FROM t");
    assert_eq!(
        (load(place, fail_at(100), queue()).unwrap(), count(place)),
        (100, 60)
    );
}

/// Loads the ids 0 to 119 in twelve partitions, one after another.
pub fn load_in_parts(place: &Place, at: impl Fn(u32) -> Result<()> + Sync) -> Result<u64> {
    let part = |from: u32| {
        step(&at)
            .chunk(5)
            .read(IterReader::new(from..from + 10))
            .write(TableWriter::new("t"))
    };
    let parts = Partitioned::new("load", Plan::of((0..120).step_by(10)), part).workers(1);
    place.test().run_step(parts).map(|report| report.written)
}

fn partitions_do_not_refill_a_table_that_lost_its_rows(place: &Place) {
    place.execute(TABLE);
    // The partition that fails has written nothing, so only the others know of the lost rows.
    load_in_parts(place, fail_at(110)).unwrap_err();
    place.execute("CREATE TABLE dump AS SELECT * FROM t");
    place.execute(&format!(
        "DROP TABLE t; {TABLE}; INSERT INTO t SELECT * FROM dump WHERE id > 2"
    ));
    assert_has(
        load_in_parts(place, fail_at(120)).unwrap_err(),
        &["lacks the first rows", "written 110"],
    );
    place.execute("INSERT INTO t VALUES (0), (1), (2)");
    assert_eq!(
        (load_in_parts(place, fail_at(120)).unwrap(), count(place)),
        (120, 120)
    );
}

fn a_trigger_may_keep_rows_out_of_its_table(place: &Place) {
    place.execute(&format!("{TABLE}; CREATE TABLE elsewhere (id INT)"));
    place.execute(match place.is_postgres() {
        true => "CREATE FUNCTION pass_on() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO elsewhere VALUES (NEW.id); RETURN NULL; END $$;
                 CREATE TRIGGER pass_on BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION pass_on()",
        false => "CREATE TRIGGER pass_on BEFORE INSERT ON t BEGIN INSERT INTO elsewhere VALUES (NEW.id); SELECT RAISE(IGNORE); END",
    });
    load(place, fail_at(45), TableWriter::new("t")).unwrap_err();
    load(place, fail_at(100), TableWriter::new("t")).unwrap();
    assert_eq!(
        (
            count(place),
            place.one::<u64>("SELECT count(*) FROM elsewhere")
        ),
        (0, 100)
    );
}

#[test]
fn a_sqlite_file_that_is_deleted_while_the_step_runs_fails_it() {
    for deletes_target in [true, false] {
        let place = Place::sqlite();
        let target = Place::sqlite();
        place.write("in.csv", entries_csv(3000, 0));
        target.execute("CREATE TABLE entries (id BIGINT, name TEXT, cents BIGINT)");
        let mut command = place.command("run load --input in.csv --pause-micros 500");
        let running = Running::of(command.env("BATCH_TARGET", &target.url));
        wait_for(|| {
            target
                .one::<bool>("SELECT count(*) > 0 FROM entries")
                .then_some(())
        });
        std::fs::remove_file(if deletes_target {
            &target.url
        } else {
            &place.url
        })
        .unwrap();
        running
            .wait()
            .exits(1)
            .says(&["was deleted, moved or replaced"]);
    }
}

#[test]
fn another_programs_connection_string_is_refused_and_its_password_not_shown() {
    let place = Place::sqlite();
    place.write("in.csv", entries_csv(1, 0));
    for (location, named) in [
        (
            "jdbc:postgresql://127.0.0.1/shop?password=hunter2",
            "`jdbc:`",
        ),
        ("jdbc:oracle:thin:me/hunter2@127.0.0.1", "`jdbc:`"),
        ("sqlite:shop.db", "`sqlite:`"),
        ("file:shop.db?key=hunter2", "`file:`"),
        (
            "postgresql+psycopg://me:hunter2@127.0.0.1/shop",
            "`postgresql+psycopg://`",
        ),
        ("postgres:/me:hunter2@127.0.0.1", "`postgres:`"),
        ("my_user:hunter2@127.0.0.1/shop", "no known kind of URL"),
        ("Server=127.0.0.1;Pwd=hunter2", "postgres:// URL"),
        ("dbname=shop password = hunter2", "postgres:// URL"),
    ] {
        for arguments in [
            "run load --input in.csv",
            "run load --input in.csv --dry-run",
            "status",
        ] {
            let ran =
                Ran::of(place.command(arguments).env("BATCH_DATABASE", location)).says(&[named]);
            assert!(
                ran.code != Some(0) && !format!("{ran:?}").contains("hunter2"),
                "{ran:?}"
            );
        }
        assert!(
            !format!(
                "{:?}",
                load_into(&place, location, "").exits(1).says(&[named])
            )
            .contains("hunter2")
        );
        assert_eq!(place.files(), ["in.csv"]);
    }
    for file in ["./sqlite:shop.db", "night-2027-01-02T03:04.db", "day=2.db"] {
        place
            .run(&format!("run load --input in.csv --database {file}"))
            .exits(0);
    }
}

fn a_column_that_no_field_fills_fails_the_step(kind: &Place) {
    for column in ["Owner INT NOT NULL", "Owner INT DEFAULT 1 UNIQUE"] {
        let place = kind.another();
        place.execute(&format!("CREATE TABLE t (id INT, {column})"));
        let ids = || (0..5).map(|id| Id { id }).collect();
        for error in [
            write(&place, ids(), TableWriter::new("t")),
            write(
                &place,
                ids(),
                SqlWriter::new("INSERT INTO t (id) VALUES (:id)"),
            ),
            write(
                &place,
                vec![json!({ "id": 1 }), json!({ "id": 2 })],
                TableWriter::new("t"),
            ),
        ] {
            assert_has(
                error.unwrap_err().to_string().to_lowercase(),
                &["no field fills `owner`"],
            );
        }
        assert_eq!(place.one::<u32>("SELECT count(*) FROM batch_skip"), 0);
    }
}

fn a_field_that_only_some_items_lack_is_their_fault(place: &Place) {
    #[derive(Serialize)]
    struct Sparse {
        id: u32,
        #[serde(skip_serializing_if = "Option::is_none")]
        owner: Option<u32>,
    }
    place.execute("CREATE TABLE t (id INT, owner INT NOT NULL)");
    assert_eq!(
        write(
            place,
            vec![Sparse { id: 1, owner: None }],
            TableWriter::new("t")
        )
        .unwrap(),
        [1]
    );
    let maps = vec![json!({ "id": 1 }), json!({ "id": 2, "owner": 2 })];
    assert_eq!(write(place, maps, TableWriter::new("t")).unwrap(), [1]);
}

#[test]
fn a_value_that_sqlite_would_change_is_refused() {
    let place = Place::sqlite();
    let cases = [
        ("DECIMAL(20,2)", json!("123456789012345678.91"), false),
        ("DECIMAL(20,2)", json!("123456789012345681.00"), false),
        ("DECIMAL(20,2)", json!("123456789012345678"), true),
        ("DECIMAL(20,2)", json!("-1234567890123.50"), true),
        ("NUMERIC", json!("0.30000000000000004"), true),
        ("NUMERIC", json!("1e999"), false),
        ("STRING", json!("007"), false),
        ("STRING", json!("1.50"), false),
        ("STRING", json!(" 7"), false),
        ("STRING", json!("7"), true),
        ("STRING", json!("NaN"), true),
        ("UUID", json!("12345678901234567890123456789012"), false),
        ("UUID", json!("1234e567"), false),
        ("DATE", json!("2027-01-02"), true),
        ("INTEGER", json!("+4930123"), false),
        ("INTEGER", json!("9223372036854775808"), false),
        ("REAL", json!(9_007_199_254_740_993_i64), false),
        ("REAL", json!(9_007_199_254_740_992_i64), true),
        ("TEXT", json!("007"), true),
        ("", json!("007"), true),
    ];
    for (declared, value, is_kept) in cases {
        place.execute(&format!(
            "DROP TABLE IF EXISTS t; CREATE TABLE t (v {declared})"
        ));
        let item = || vec![json!({ "v": value })];
        let by_table = write(&place, item(), TableWriter::new("t")).unwrap();
        let by_insert = write(&place, item(), SqlWriter::new("INSERT INTO t VALUES (:v)")).unwrap();
        let by_update = write(
            &place,
            item(),
            SqlWriter::new("UPDATE t SET v = :v").allow_no_match(),
        )
        .unwrap();
        assert_eq!(
            [by_table, by_insert, by_update].map(|skips| skips.is_empty()),
            [is_kept; 3],
            "{value} in {declared}"
        );
    }
    place
        .query::<String>("SELECT error FROM batch_skip")
        .iter()
        .for_each(|error| assert!(error.starts_with("column `v`: ")));

    place.execute("DROP TABLE t; CREATE TABLE t (v TEXT); CREATE TABLE prices (v CURRENCY)");
    write(
        &place,
        vec![json!({ "v": 0.1 + 0.2 })],
        TableWriter::new("t"),
    )
    .unwrap();
    assert_eq!(place.one::<f64>("SELECT v FROM t"), 0.1 + 0.2);
    let price = vec![BTreeMap::from([("v", Decimal::new(1250, 2))])];
    assert_eq!(
        write(&place, price, TableWriter::new("prices")).unwrap(),
        [0; 0]
    );
}

fn a_statement_that_matches_no_row_is_a_violation(place: &Place) {
    place.execute(&format!("{TABLE}; INSERT INTO t VALUES (1), (3)"));
    let skips =
        |writer: SqlWriter| write(place, (1..=3).map(|id| Id { id }).collect(), writer).unwrap();
    let update = "UPDATE t SET id = id WHERE id = :id";
    assert_eq!(skips(SqlWriter::new(update)), [2]);
    assert_has(
        place.one::<String>("SELECT error FROM batch_skip"),
        &["matched no row", ".allow_no_match()"],
    );
    assert_eq!(
        skips(SqlWriter::new(format!(
            "/* first */ WITH one AS (SELECT 1) {update}"
        ))),
        [2]
    );
    assert_eq!(skips(SqlWriter::new(update).allow_no_match()), [0; 0]);
    place.execute("CREATE VIEW v AS SELECT * FROM t");
    if !place.is_postgres() {
        place.execute("CREATE TRIGGER v INSTEAD OF UPDATE ON v BEGIN UPDATE t SET id = id WHERE id = OLD.id; END");
    }
    assert_eq!(
        skips(SqlWriter::new("UPDATE v SET id = id WHERE id = :id")),
        [2]
    );
    assert_eq!(skips(SqlWriter::new("DELETE FROM t WHERE id = :id")), [2]);
    assert_eq!(
        skips(SqlWriter::new(
            "INSERT INTO t VALUES (0 * :id) ON CONFLICT DO NOTHING"
        )),
        [0; 0]
    );
}

pub const TREE: &str =
    "CREATE TABLE t (id INT PRIMARY KEY, parent INT REFERENCES t DEFERRABLE INITIALLY DEFERRED)";

/// 1 and 5 refer to each other, 2 to no row, 4 to 2, and the second 3 is a duplicate.
pub fn tree() -> Vec<serde_json::Value> {
    let rows = [(1, 5), (2, 99), (3, 1), (3, 1), (4, 2), (5, 1)];
    rows.map(|(id, parent)| json!({ "id": id, "parent": parent }))
        .into()
}

fn only_the_rows_that_break_a_deferred_foreign_key_are_skipped(place: &Place) {
    place.execute(TREE);
    assert_eq!(
        write(place, tree(), TableWriter::new("t")).unwrap(),
        [2, 4, 5]
    );
    assert_has(
        place.one::<String>("SELECT error FROM batch_skip WHERE record = 2"),
        &["column `parent`: "],
    );
    place.execute("DELETE FROM t");
    assert_eq!(
        write(
            place,
            tree(),
            SqlWriter::new("INSERT INTO t VALUES (:id, :parent)")
        )
        .unwrap(),
        [2, 4, 5]
    );
    assert_eq!(
        place.query::<u32>("SELECT id FROM t ORDER BY id"),
        [1, 3, 5]
    );
    let ids = vec![Id { id: 5 }, Id { id: 3 }];
    assert_eq!(
        write(place, ids, SqlWriter::new("DELETE FROM t WHERE id = :id")).unwrap(),
        [1]
    );
}

fn a_deferred_foreign_key_may_wait_for_another_writer(place: &Place) {
    place.execute(&format!(
        "{TABLE}; CREATE TABLE pairs (id INT, a INT, PRIMARY KEY (id, a));
         CREATE TABLE lines (id INT, a INT DEFAULT 1, FOREIGN KEY (id, a) REFERENCES pairs DEFERRABLE INITIALLY DEFERRED)"
    ));
    let pairs = SqlWriter::new("INSERT INTO pairs SELECT :id, 1 WHERE :id % 4 <> 0");
    let items = (1..=9).map(|id| Id { id }).collect();
    assert_eq!(
        write(place, items, Tee::new(TableWriter::new("lines"), pairs)).unwrap(),
        [4, 8]
    );
}

fn an_upsert_key_may_differ_in_letter_case(place: &Place) {
    place.execute("CREATE TABLE t (v INT PRIMARY KEY, n INT)");
    write(
        place,
        vec![json!({ "V": 1, "n": 1 }), json!({ "V": 1, "n": 2 })],
        TableWriter::new("t").upsert("V"),
    )
    .unwrap();
    assert_eq!(place.query::<(u32, u32)>("SELECT * FROM t"), [(1, 2)]);
}

fn a_fraction_may_stand_beside_an_integer(place: &Place) {
    place.execute("CREATE TABLE t (price NUMERIC); INSERT INTO t VALUES (0)");
    for (expression, expected) in [
        (":price + 1", 3.5),
        ("2*:price", 5.0),
        ("coalesce(:price, 0)", 2.5),
    ] {
        let update = || SqlWriter::new(format!("UPDATE t SET price = {expression}"));
        assert_eq!(
            write(place, vec![BTreeMap::from([("price", 2.5)])], update()).unwrap(),
            [0; 0]
        );
        assert_eq!(
            write(
                place,
                vec![BTreeMap::from([("price", Decimal::new(25, 1))])],
                update()
            )
            .unwrap(),
            [0; 0]
        );
        assert_eq!(place.one::<f64>("SELECT price FROM t"), expected);
    }
    assert_eq!(
        place
            .database()
            .connect()
            .unwrap()
            .query_one::<(f64, u8)>("SELECT ? + 1, ? / 2", (0.5, 3))
            .unwrap(),
        (1.5, 1)
    );
}

fn a_sensitive_step_names_what_was_broken_and_no_value(place: &Place) {
    place.execute(
        "CREATE TABLE t (id INT NOT NULL, word TEXT CONSTRAINT polite CHECK (word <> 'hush2'))",
    );
    let words = [
        (Some(1), "hush1"),
        (Some(2), "hush2"),
        (None, "hush3"),
        (Some(4), "hush1"),
    ];
    let items = words.map(|(id, word)| json!({ "id": id, "word": word }));
    let copy = |name| {
        ChunkStep::new(name, batch_runtime::pass_through::<serde_json::Value>())
            .chunk(10)
            .sensitive()
    };
    let load = copy("load")
        .skip(Errors::of::<ConstraintViolation>())
        .skip_limit(2);
    let query = QueryReader::new("SELECT * FROM t").unique_key("word");
    let job = |job: &Job| {
        job.run(
            load.read(IterReader::new(items))
                .write(TableWriter::new("t")),
        )?;
        job.run(copy("read").read(query).write(Discard))
    };
    let error = place.test().run(job).unwrap_err().to_string();
    let skips = place.query::<String>("SELECT error FROM batch_skip ORDER BY record");
    assert_has(&error, &["`word` that appears twice"]);
    assert_has(&skips[0], &["polite"]);
    assert_has(
        &skips[1],
        if place.is_postgres() {
            &["column `id`", "SQLSTATE 23502"]
        } else {
            &["t.id"]
        },
    );
    let checkpoints = place.query::<Option<String>>("SELECT writer FROM batch_checkpoint");
    assert!(!format!("{error} {skips:?} {checkpoints:?}").contains("hush"));
}

fn the_order_of_a_view_is_not_lost(kind: &Place) {
    for (query, key, is_read) in [
        ("SELECT * FROM sorted", &["id"][..], false),
        (
            "SELECT id, kind FROM outer_view AS v WHERE id > 0",
            &["id"],
            false,
        ),
        ("SELECT * FROM outer_view", &["kind", "id"], true),
        ("SELECT * FROM sorted ORDER BY id", &["id"], true),
    ] {
        let place = kind.another();
        place.execute(
            "CREATE TABLE t (id INT, kind INT); CREATE VIEW sorted AS SELECT * FROM t ORDER BY kind;
             CREATE VIEW outer_view AS SELECT * FROM sorted",
        );
        let reader = QueryReader::new(query)
            .unique_key(Vec::from_iter(key.iter().map(|part| part.to_string())));
        let read = ChunkStep::new("read", batch_runtime::pass_through::<(u32, u32)>()).chunk(10);
        match place.test().run_step(read.read(reader).write(Discard)) {
            Err(error) if !is_read => assert_has(error, &["ORDER BY", "kind"]),
            outcome => assert_eq!(outcome.is_ok(), is_read, "{query}: {outcome:?}"),
        }
    }
}
