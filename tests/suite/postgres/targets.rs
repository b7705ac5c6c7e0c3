//! What a PostgreSQL target must hold when a step succeeds.

use std::cell::Cell;

use batch_runtime::{pass_through, prelude::*};
use serde::Deserialize;
use serde_json::json;

use crate::databases::write;
use crate::faults::skipped;
use crate::support::postgres::{Server, new_schema, program, succeed, unprivileged};
use crate::support::{Place, assert_has, entries_csv};
use crate::targets::{Id, TABLE, count, fail_at, load, load_in_parts, step, with_each_writer};

const UNLOGGED: &str = "CREATE UNLOGGED TABLE t (id INT PRIMARY KEY)";

fn place_on(server: &Server, sql: &str) -> Place {
    let place = Place::at(|_| new_schema(&server.url()));
    place.execute(sql);
    place
}

/// Crashes the server once all commits so far are on its disk, and starts it again.
fn crash(server: &Server) {
    Place::at(|_| server.url()).execute("CHECKPOINT");
    server.crash();
    server.start("");
}

fn ids(count: u32) -> Vec<Id> {
    (0..count).map(|id| Id { id }).collect()
}

#[test]
fn an_unlogged_table_that_a_crash_emptied_is_refused_at_the_restart() {
    fn check<W: Writer<Id>>(server: &Server, writer: impl Fn() -> W) {
        let place = place_on(server, UNLOGGED);
        load(&place, fail_at(45), writer()).unwrap_err();
        crash(server);
        // Other rows prove nothing.
        place.execute("INSERT INTO t SELECT generate_series(1000, 2000)");
        assert_has(
            load(&place, fail_at(100), writer()).unwrap_err(),
            &["UNLOGGED", "40 rows"],
        );
    }
    let server = Server::new();
    with_each_writer!(check(&server));
    check(&server, || TableWriter::new("t").allow_emptied());
}

#[test]
fn an_unlogged_table_that_a_crash_empties_fails_a_step_that_retries() {
    let server = Server::new();
    // In the middle, before the last chunk, and after it.
    for at in [Some(45), Some(99), None] {
        let target = place_on(&server, UNLOGGED);
        let crash_at = |id| {
            if id == at {
                crash(&server);
            }
            Ok(())
        };
        let step = step(|id| crash_at(Some(id))).retry(Errors::of::<Transient>());
        let step = step
            .read(IterReader::new(0..100))
            .write(TableWriter::new("t").database(&target.url));
        let place = Place::sqlite();
        place
            .test()
            .run_step(step.check(|_| crash_at(None)))
            .unwrap_err();
        assert_has(
            load(
                &place,
                fail_at(100),
                TableWriter::new("t").database(&target.url),
            )
            .unwrap_err(),
            &["UNLOGGED"],
        );
    }
}

#[test]
fn a_logged_table_is_loaded_whole_through_a_crash_after_the_last_chunk() {
    let server = Server::new();
    let target = place_on(&server, TABLE);
    let has_crashed = Cell::new(false);
    let step = step(|_| Ok(())).retry(Errors::of::<Transient>());
    let step = step
        .read(IterReader::new(0..100))
        .write(TableWriter::new("t").database(&target.url))
        .check(|_| {
            if !has_crashed.replace(true) {
                crash(&server);
            }
            Ok(())
        });
    assert_eq!(
        (
            Place::sqlite().test().run_step(step).unwrap().written,
            count(&target)
        ),
        (100, 100)
    );
}

#[test]
fn a_crash_between_partitions_is_noticed() {
    let server = Server::new();
    let place = place_on(&server, UNLOGGED);
    load_in_parts(&place, fail_at(110)).unwrap_err();
    crash(&server);
    assert_has(
        load_in_parts(&place, fail_at(120)).unwrap_err(),
        &["UNLOGGED", "110 rows"],
    );
}

#[test]
fn an_unlogged_table_survives_a_clean_restart_and_a_dump() {
    let server = Server::new();
    let place = Place::at(|_| server.url());
    place.execute(UNLOGGED);
    load(&place, fail_at(25), TableWriter::new("t")).unwrap_err();
    succeed(
        unprivileged(program("pg_ctl"))
            .args(["stop", "-m", "fast", "-D"])
            .arg(&server.directory),
    );
    server.start("");
    assert_has(
        load(&place, fail_at(45), TableWriter::new("t")).unwrap_err(),
        &["planned"],
    );

    let other = Server::new();
    let dump = place.path("dump.sql");
    succeed(
        std::process::Command::new(program("pg_dump"))
            .arg("-f")
            .arg(&dump)
            .arg(server.url()),
    );
    succeed(
        std::process::Command::new(program("psql"))
            .arg("-Xf")
            .arg(&dump)
            .arg(other.url()),
    );
    let restored = Place::at(|_| other.url());
    assert_eq!(
        (
            load(&restored, fail_at(100), TableWriter::new("t")).unwrap(),
            count(&restored)
        ),
        (100, 100)
    );
}

#[test]
fn a_database_that_does_not_flush_by_default_keeps_a_completed_run() {
    let server = Server::new();
    server.crash();
    server.start("-c synchronous_commit=off -c wal_writer_delay=10s -c wal_writer_flush_after=1GB");
    let place = Place::at(|_| server.url());
    place.write("in.csv", entries_csv(5000, 0));
    place.run("run load --input in.csv").exits(0);
    server.crash();
    server.start("");
    place.assert_entries(5000, 0);
    place.run("run load --input in.csv").exits(3);
}

#[test]
fn a_stronger_level_of_durability_is_kept() {
    let mut place = Place::postgres();
    place.url += "%20-csynchronous_commit%3Dremote_apply";
    place.test();
    place.execute(
        "CREATE TABLE levels (level TEXT);
         CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$
            BEGIN INSERT INTO levels VALUES (current_setting('synchronous_commit')); RETURN NULL; END $$;
         CREATE CONSTRAINT TRIGGER note AFTER UPDATE ON batch_checkpoint INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION note()",
    );
    place
        .test()
        .run_step(Tasklet::new("weaken", |db, _| {
            db.execute_batch("SET synchronous_commit = off")
        }))
        .unwrap();
    assert_eq!(
        place.query::<String>("SELECT DISTINCT level FROM levels"),
        ["remote_apply"]
    );
}

#[test]
fn our_settings_hold_in_each_kind_of_statement() {
    const SHOW: &str =
        "SELECT current_setting('lock_timeout') || ' ' || current_setting('transaction_isolation')";
    let mut place = Place::postgres();
    place.url += "%20-cdefault_transaction_isolation%3Dserializable";
    let db = place.database().connect().unwrap();
    assert_eq!(
        db.query_one::<String>(SHOW, ()).unwrap(),
        "10s read committed"
    );
    db.execute_batch(&format!("CREATE TABLE t AS {SHOW}"))
        .unwrap();
    assert_eq!(place.one::<String>("TABLE t"), "10s read committed");

    let look = Tasklet::new("look", |db, _| db.query_one::<String>(SHOW, ()));
    let meddle = Tasklet::new("meddle", |db, _| db.execute_batch("SET lock_timeout = 0"));
    let shown = place
        .test()
        .run(|job| job.run(meddle).and_then(|()| job.run(look)));
    assert_eq!(shown.unwrap(), "10s read committed");
}

#[test]
fn a_setting_ends_with_the_transaction_that_made_it() {
    let place = Place::postgres();
    let other = Place::postgres();
    let schema: String = other.one("SELECT current_schema()");
    place.execute(TABLE);
    other.execute(TABLE);
    place.execute(&format!(
        "CREATE FUNCTION stray() RETURNS text RETURN set_config('search_path', '{schema}', false)"
    ));
    let set = format!("SET search_path = {schema}");
    let stray_once = batch_runtime::stateful_by_ref(|&id: &u32, _, db, (): &mut ()| {
        if id == 10 {
            db.execute("SELECT stray()", ())?;
        }
        Ok(Some(Id { id }))
    });
    let job = |job: &Job| {
        job.run(Tasklet::new("inside", |db, _| {
            db.execute_batch(&format!("{set}; SET ROLE pg_monitor"))
        }))?;
        job.run(Tasklet::new("outside", |db, _| {
            db.execute_outside_transaction(&set)
        }))?;
        job.run(
            ChunkStep::new("load", stray_once)
                .chunk(10)
                .read(IterReader::new(0..40))
                .write(Tee::new(
                    TableWriter::new("t"),
                    SqlWriter::new("INSERT INTO t VALUES (:id + 100)").allow_emptied(),
                )),
        )
    };
    place.test().run(job).unwrap();
    assert_eq!((count(&place), count(&other)), (70, 10));
}

#[test]
fn a_sequence_that_cannot_serve_fails_the_step() {
    for (sql, why) in [
        (
            "CREATE SEQUENCE s MAXVALUE 2; CREATE TABLE t (id INT, n BIGINT DEFAULT nextval('s'))",
            "maximum value",
        ),
        (
            "CREATE SEQUENCE s START 2147483647; CREATE TABLE t (id INT, n INT DEFAULT \
             nextval('s'))",
            "no field fills `n`",
        ),
        (
            "CREATE TABLE t (id INT, n SERIAL PRIMARY KEY); INSERT INTO t SELECT 0, \
             generate_series(1, 9000)",
            "no field fills `n`",
        ),
        (
            "CREATE DOMAIN sure AS INT NOT NULL; CREATE TABLE t (id INT, n sure)",
            "no field fills `n`",
        ),
    ] {
        for rows in [5, 1600] {
            let place = Place::postgres();
            place.execute(sql);
            assert_has(
                write(&place, ids(rows), TableWriter::new("t")).unwrap_err(),
                &[why],
            );
        }
    }
}

#[test]
fn a_column_that_a_trigger_fills_from_the_row_is_that_rows_fault() {
    let place = Place::postgres();
    place.execute(
        "CREATE TABLE t (id INT, n INT NOT NULL);
         CREATE FUNCTION fill() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.n = nullif(NEW.id, 0); RETURN NEW; END $$;
         CREATE TRIGGER fill BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION fill()",
    );
    assert_eq!(write(&place, ids(3), TableWriter::new("t")).unwrap(), [1]);
}

#[test]
fn every_type_takes_a_value_as_a_plain_insert_does() {
    let cases = [
        ("interval day", "3"),
        ("interval year", "2"),
        ("interval hour", "1.5"),
        ("interval minute to second", "1:30"),
        ("interval day to hour", "1 2"),
        ("interval second(1)", "1.26"),
        ("interval", "3"),
        ("interval day[]", "{3}"),
        ("days", "3"),
        ("days[]", "{3}"),
        ("numeric(4, 1)", "1.26"),
        ("numeric(4, 1)[]", "{1.26}"),
        ("timestamp(0)", "2027-01-02 03:04:05.6"),
        ("timetz(1)", "03:04:05.67+02"),
        ("char(3)", "a"),
        ("varchar(2)", "ab  "),
        ("varchar(2)[]", "{abc}"),
        ("\"char\"", "ab"),
        ("bit(3)", "101"),
        ("bit(3)", "10"),
        ("varbit(2)", "101"),
        ("money", "1.005"),
        ("name", "a"),
        ("int4range", "[1,3]"),
        ("inet", "127.0.0.1/8"),
        ("xml", "<a/>"),
    ];
    let place = Place::postgres();
    place.execute("CREATE DOMAIN days AS interval day");
    let db = place.database().connect().unwrap();
    let take = || {
        place.query::<String>(
            "WITH gone AS (DELETE FROM t RETURNING v) SELECT v::text FROM gone WHERE v IS NOT NULL",
        )
    };
    for (declared, value) in cases {
        place.execute(&format!(
            "DROP TABLE IF EXISTS t; CREATE TABLE t (v {declared})"
        ));
        let is_refused = db
            .execute_batch(&format!("INSERT INTO t VALUES ('{value}')"))
            .is_err();
        let expected = take();
        for rows in [1, 1600] {
            let mut items = vec![json!({ "v": null }); rows];
            items[0] = json!({ "v": value });
            let skips = write(&place, items, TableWriter::new("t")).unwrap();
            assert_eq!(
                (!skips.is_empty(), &take()),
                (is_refused, &expected),
                "{value} in {declared}, {rows} rows"
            );
        }
    }
}

#[test]
fn an_upsert_settles_equal_keys_however_they_are_spelled() {
    let uuid = "123e4567-e89b-12d3-a456-426614174000";
    for (key, spellings) in [
        ("k UUID PRIMARY KEY", [uuid.to_owned(), uuid.to_uppercase()]),
        ("k NUMERIC PRIMARY KEY", ["1.0", "1.00"].map(String::from)),
        (
            "k NUMERIC(3, 1) PRIMARY KEY",
            ["1.01", "1.02"].map(String::from),
        ),
        ("k INT PRIMARY KEY", ["01", "1"].map(String::from)),
        (
            "k TEXT, low TEXT GENERATED ALWAYS AS (lower(k)) STORED UNIQUE",
            ["a", "A"].map(String::from),
        ),
    ] {
        let place = Place::postgres();
        place.execute(&format!("CREATE TABLE t (n INT, {key})"));
        let items: Vec<_> = (0..12)
            .map(|n| json!({ "k": spellings[n % 2], "n": n }))
            .collect();
        let writer = TableWriter::new("t").upsert(if key.contains("low") { "low" } else { "k" });
        // Without `skip`, and the first chunks have the key once, so that the next commits in one
        // statement.
        let firsts = (0..8).map(|n| (n % 4 == 0).then(|| items[0].clone()));
        let input: Vec<_> = firsts.chain(items.iter().cloned().map(Some)).collect();
        let step = ChunkStep::new(
            "load",
            batch_runtime::by_value(|item: Option<serde_json::Value>, _| Ok(item)),
        )
        .chunk(4);
        place
            .test()
            .run_step(step.read(IterReader::new(input)).write(writer))
            .unwrap();
        assert_eq!(place.query::<u32>("SELECT n FROM t"), [11], "{key}");
    }
}

#[test]
fn a_row_that_breaks_a_deferred_unique_key_is_skipped() {
    let place = Place::postgres();
    place.execute("CREATE TABLE t (id INT UNIQUE DEFERRABLE INITIALLY DEFERRED)");
    assert_eq!(
        write(
            &place,
            [1, 2, 1, 3].map(|id| Id { id }).into(),
            TableWriter::new("t")
        )
        .unwrap(),
        [3]
    );
}

#[test]
fn a_row_that_a_policy_refuses_is_skipped_unless_it_refuses_all() {
    let server = Server::new();
    let owner = Place::at(|_| server.url());
    owner.execute(&format!(
        "{TABLE}; ALTER TABLE t ENABLE ROW LEVEL SECURITY;
         CREATE USER loader; GRANT ALL ON SCHEMA public TO loader; GRANT INSERT ON t TO loader"
    ));
    let place = Place::at(|_| server.url().replace("batch@", "loader@"));
    assert_has(
        write(&place, ids(4), TableWriter::new("t")).unwrap_err(),
        &["give this user a policy"],
    );
    owner.execute("CREATE POLICY most ON t FOR INSERT WITH CHECK (id <> 2)");
    assert_eq!(
        (
            write(&place, ids(4), TableWriter::new("t")).unwrap(),
            count(&owner)
        ),
        (vec![3], 3)
    );
}

#[test]
fn skips_are_kept_in_a_database_that_lacks_their_characters() {
    let server = Server::new();
    Place::at(|_| server.url())
        .execute("CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0");
    let place = Place::at(|_| format!("postgres://batch@127.0.0.1:{}/latin", server.port));
    place.write(
        "in.csv",
        "id,name,cents\n1,é,1\n2,b,\"é한\"\n3,c,-1\n4,한,1\n",
    );
    place.run("run load --input in.csv").exits(0);
    assert_eq!(place.query::<String>("SELECT name FROM entries"), ["é"]);
    assert_has(
        place.one::<String>("SELECT error FROM batch_skip WHERE record = 2"),
        &["é\\ud55c"],
    );
}

#[test]
fn slices_and_nested_comments_are_not_taken_for_placeholders() {
    let db = Place::postgres().database().connect().unwrap();
    let sql = r"SELECT a[1:n], a[n:n], a[:at], ARRAY[:at, CASE WHEN true THEN :at END]::int[], E'it''s \' :no' AS a$1
        /* /* :no */ ; commit; :no */ FROM (SELECT ARRAY[7, 8, 9] AS a, 2 AS n) AS one";
    let row: (Vec<i32>, Vec<i32>, i32, Vec<i32>, String) =
        db.query_one(sql, json!({ "at": 3 })).unwrap();
    assert_eq!(
        row,
        (vec![7, 8], vec![8], 9, vec![3, 3], "it's ' :no".to_owned())
    );
}

#[test]
fn a_time_that_the_item_cannot_hold_is_that_rows_fault() {
    #[derive(Deserialize)]
    struct Event {
        #[allow(dead_code, reason = "it only has to be read")]
        at: jiff::Timestamp,
    }
    let place = Place::postgres();
    place.execute("CREATE TABLE t (id INT, at TIMESTAMPTZ); INSERT INTO t VALUES (1, now()), (2, '20226-03-01 04:05Z'), (3, now())");
    let step = ChunkStep::new("read", pass_through::<Event>())
        .chunk(10)
        .skip(Errors::of::<ParseError>())
        .skip_limit(1);
    let test = place.test();
    test.run_step(
        step.read(QueryReader::new("SELECT * FROM t").unique_key("id"))
            .write(Discard),
    )
    .unwrap();
    assert_eq!(skipped(&test), [2]);
    let texts: [String; 3] = place
        .one::<(String, String, String)>(
            "SELECT at, date '5874897-12-31', time '24:00' FROM t WHERE id = 2",
        )
        .into();
    assert_eq!(
        texts,
        ["20226-03-01T04:05:00Z", "5874897-12-31", "24:00:00"]
    );
}
