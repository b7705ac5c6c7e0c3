//! Rows and transactions that the database refuses.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use batch_runtime::{pass_through, prelude::*};
use serde::{Deserialize, Serialize};

use crate::faults::skipped;
use crate::support::hooked::Hooked;
use crate::support::{Place, assert_has, tests_on, wait_for};

tests_on!(memory, sqlite, postgres:
    the_second_of_two_equal_keys_is_skipped,
    a_deferred_foreign_key_fails_the_step_and_keeps_the_chunk_before,
    the_right_row_is_blamed_under_a_trigger_or_a_foreign_key,
    a_failed_write_does_not_run_the_function_again,
    a_step_may_not_commit_by_itself,
    a_chunk_whose_checkpoint_was_taken_over_leaves_no_row,
    refused_rows_are_the_same_in_any_order_of_keys,
    a_row_may_refer_to_the_next_one,
    the_function_waits_for_the_commit_of_the_chunk_before,
    a_panic_in_decoding_keeps_the_chunk_before,
);

#[derive(Clone, Serialize, Deserialize)]
struct Row {
    id: u32,
    owner: u32,
}

fn rows(ids: &[u32]) -> impl Reader<Item = Row> + use<> {
    IterReader::new(
        ids.iter()
            .map(|&id| Row { id, owner: id })
            .collect::<Vec<_>>(),
    )
}

/// On PostgreSQL the small one commits in one statement, and the large one goes by `COPY`.
const CHUNKS: [u32; 2] = [3, 1600];

fn rows_up_to(last: u32) -> impl Reader<Item = Row> {
    rows(&Vec::from_iter(1..=last))
}

fn copy<'a>(
    chunk: usize,
) -> ChunkStep<'a, impl batch_runtime::Processor<In = Row, Out = Row, State = ()>> {
    ChunkStep::new("copy", pass_through())
        .chunk(chunk)
        .skip(Errors::of::<ConstraintViolation>())
        .skip_limit(10)
}

fn the_second_of_two_equal_keys_is_skipped(place: &Place) {
    place.execute("CREATE TABLE t (id INT PRIMARY KEY, owner INT)");
    let test = place.test();
    let items = [
        (1, 10),
        (2, 20),
        (1, 30),
        (3, 40),
        (2, 50),
        (4, 60),
        (4, 70),
        (5, 80),
    ]
    .map(|(id, owner)| Row { id, owner });
    test.run_step(
        copy(4)
            .read(IterReader::new(items))
            .write(TableWriter::new("t")),
    )
    .unwrap();
    assert_eq!(
        (
            place.query::<u32>("SELECT owner FROM t ORDER BY id"),
            skipped(&test)
        ),
        (vec![10, 20, 40, 60, 80], vec![3, 5, 7])
    );
}

fn a_deferred_foreign_key_fails_the_step_and_keeps_the_chunk_before(kind: &Place) {
    for chunk in CHUNKS {
        let place = kind.another();
        let last = 2 * chunk;
        place.execute(&format!(
            "CREATE TABLE owners (id INT PRIMARY KEY);
             WITH RECURSIVE r (id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM r WHERE id + 1 < {last}) INSERT INTO owners SELECT id FROM r;
             CREATE TABLE t (id INT, owner INT REFERENCES owners DEFERRABLE INITIALLY DEFERRED)"
        ));
        let test = place.test();
        let step = || ChunkStep::new("copy", pass_through()).chunk(chunk as usize);
        let run = || test.run_step(step().read(rows_up_to(last)).write(TableWriter::new("t")));
        let records = format!("cannot commit records {} to {last}", chunk + 1);
        assert_has(
            run().unwrap_err().to_string().to_lowercase(),
            &[&records, "foreign key"],
        );
        assert_eq!(
            (
                place.query::<u32>("SELECT id FROM t ORDER BY id"),
                test.execution().unwrap().steps[0].read
            ),
            (Vec::from_iter(1..=chunk), chunk.into())
        );
        place.execute(&format!("INSERT INTO owners VALUES ({last})"));
        assert_eq!(
            (
                run().unwrap().written,
                place.one::<u32>("SELECT count(*) FROM t")
            ),
            (last.into(), last)
        );
    }
}

fn the_right_row_is_blamed_under_a_trigger_or_a_foreign_key(kind: &Place) {
    let trigger = match kind.is_postgres() {
        true => "CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO log VALUES (NEW.id); RETURN NEW; END; $$;
                 CREATE TRIGGER note BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION note()",
        false => "CREATE TRIGGER note BEFORE INSERT ON t BEGIN INSERT INTO log VALUES (NEW.id); END",
    };
    let mut tables = vec![
        format!("(id INT, owner INT CHECK (owner NOT IN (3, 6))); {trigger}"),
        "(id INT, owner INT REFERENCES owners)".to_owned(),
    ];
    if !kind.is_postgres() {
        tables
            .push("(id INT, owner INT UNIQUE ON CONFLICT FAIL); INSERT INTO t VALUES (NULL, 3), (NULL, 6)".to_owned());
    }
    for (index, table) in tables.iter().enumerate() {
        let place = kind.another();
        place.execute(&format!("CREATE TABLE log (id INT); CREATE TABLE owners (id INT PRIMARY KEY); INSERT INTO owners VALUES (1), (2), (4), (5), (7); CREATE TABLE t {table}"));
        let test = place.test();
        test.run_step(
            copy(10)
                .read(rows(&[1, 2, 3, 4, 5, 6, 7]))
                .write(TableWriter::new("t")),
        )
        .unwrap();
        let written = place.query::<u32>("SELECT id FROM t WHERE id IS NOT NULL ORDER BY id");
        assert_eq!(
            (&written[..], skipped(&test)),
            (&[1, 2, 4, 5, 7][..], vec![3, 6]),
            "{table}"
        );
        assert_eq!(
            place.query::<u32>("SELECT id FROM log ORDER BY id"),
            if index == 0 { written } else { vec![] }
        );
    }
}

#[test]
fn a_transaction_that_sqlite_ends_itself_is_noticed() {
    let place = Place::sqlite();
    place.execute("CREATE TABLE t (id INT, owner INT); CREATE TRIGGER no BEFORE INSERT ON t WHEN NEW.id = 4 BEGIN SELECT RAISE(ROLLBACK, 'not 4'); END");
    // This writer swallows the error and goes on, which would commit row by row.
    let careless = DbWriter::new(|row: &Row, db| {
        db.execute("INSERT INTO t VALUES (:id, :owner)", row)
            .or(Ok(0))
    });
    place
        .test()
        .run_step(copy(3).read(rows(&[1, 2, 3, 5, 4, 6])).write(careless))
        .unwrap_err();
    assert_eq!(place.query::<u32>("SELECT id FROM t"), [1, 2, 3]);
    let error = place
        .test()
        .run_step(
            copy(3)
                .key(2)
                .read(rows(&[7, 4, 8]))
                .write(TableWriter::new("t")),
        )
        .unwrap_err();
    assert_has(error, &["rolled back the whole transaction", "not 4"]);
    assert_eq!(place.query::<u32>("SELECT id FROM t"), [1, 2, 3]);
}

#[test]
fn a_full_database_fails_the_step_and_skips_nothing() {
    let place = Place::sqlite();
    place.execute("CREATE TABLE t (id INT, owner INT)");
    let test = place.test();
    let run = |pages: u32| {
        let limit = batch_runtime::stateful_by_ref(move |row: &Row, _, db, (): &mut ()| {
            db.execute(&format!("PRAGMA max_page_count = {pages}"), ())
                .map(|_| Some(row.clone()))
        });
        let step = ChunkStep::new("copy", limit)
            .chunk(500)
            .skip(Errors::any())
            .skip_limit(SkipLimit::Unlimited);
        test.run_step(
            step.read(rows(&(1..=20_000).collect::<Vec<_>>()))
                .write(TableWriter::new("t")),
        )
    };
    assert_has(
        run(place.one::<u32>("PRAGMA page_count") + 5).unwrap_err(),
        &["full"],
    );
    assert_eq!(
        (
            run(1_000_000).unwrap().skipped,
            place.one::<(u32, u32)>("SELECT count(*), count(DISTINCT id) FROM t")
        ),
        (0, (20_000, 20_000))
    );
}

fn a_failed_write_does_not_run_the_function_again(place: &Place) {
    #[step(chunk = 4, skip = ConstraintViolation, skip_limit = 2, retry = ConstraintViolation)]
    fn count(row: &Row, calls: &Cell<u32>) -> Row {
        calls.set(calls.get() + 1);
        row.clone()
    }
    place.execute("CREATE TABLE t (id INT CHECK (id NOT IN (2, 7)), owner INT)");
    let calls = Cell::new(0);
    let report = place
        .test()
        .run_step(
            count::step(&calls)
                .read(rows(&[1, 2, 3, 4, 5, 6, 7, 8]))
                .write(TableWriter::new("t")),
        )
        .unwrap();
    assert_eq!(
        (
            calls.get(),
            report.written,
            report.skipped,
            place.one::<u32>("SELECT count(*) FROM t")
        ),
        (8, 6, 2, 6)
    );
}

fn a_chunk_whose_checkpoint_was_taken_over_leaves_no_row(kind: &Place) {
    for chunk in CHUNKS {
        let place = kind.another();
        place.execute("CREATE TABLE t (id INT, owner INT)");
        let take_over = batch_runtime::by_value(|row: Row, _| {
            if row.id == chunk + 2 {
                place.execute("UPDATE batch_checkpoint SET sequence = sequence + 1");
            }
            Ok(Some(row))
        });
        let step = ChunkStep::new("copy", take_over)
            .chunk(chunk as usize)
            .read(rows_up_to(2 * chunk));
        let error = place
            .test()
            .run_step(step.write(TableWriter::new("t")))
            .unwrap_err();
        assert!(
            matches!(error.failure(), Some(batch_runtime::Failure::OwnershipLost)),
            "{error}"
        );
        assert_eq!(
            place.query::<u32>("SELECT id FROM t ORDER BY id"),
            Vec::from_iter(1..=chunk)
        );
    }
}

fn csv_up_to(place: &Place, last: u32) -> std::path::PathBuf {
    place.write(
        "in.csv",
        (1..=last).fold("id,owner\n".to_owned(), |text, id| {
            text + &format!("{id},{id}\n")
        }),
    )
}

fn the_function_waits_for_the_commit_of_the_chunk_before(kind: &Place) {
    for chunk in CHUNKS {
        let place = kind.another();
        let seen = RefCell::new(Vec::new());
        place.execute("CREATE TABLE t (id INT, owner INT)");
        let look = batch_runtime::by_value(|row: Row, _| {
            if row.id % chunk == 1 {
                seen.borrow_mut()
                    .push(place.one::<u32>("SELECT count(*) FROM t"));
            }
            Ok(Some(row))
        });
        let step = ChunkStep::new("copy", look)
            .chunk(chunk as usize)
            .read(CsvReader::new(csv_up_to(&place, 8 * chunk)));
        place
            .test()
            .run_step(step.write(TableWriter::new("t")))
            .unwrap();
        assert_eq!(
            seen.take(),
            Vec::from_iter((0..8).map(|before| before * chunk))
        );
    }
}

/// The loop may be decoding that record while the chunk before it commits.
fn a_panic_in_decoding_keeps_the_chunk_before(place: &Place) {
    #[derive(Serialize, Deserialize)]
    struct Touchy {
        #[serde(deserialize_with = "panic_at_995")]
        id: u32,
    }
    fn panic_at_995<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<u32, D::Error> {
        u32::deserialize(deserializer).inspect(|id| assert_ne!(*id, 995, "not this one"))
    }
    place.execute("CREATE TABLE t (id INT)");
    let test = place.test();
    let step = ChunkStep::new("copy", pass_through::<Touchy>()).chunk(10);
    let step = step
        .skip(Errors::any())
        .skip_limit(10)
        .read(CsvReader::new(csv_up_to(place, 1200)));
    assert_has(
        test.run_step(step.write(TableWriter::new("t")))
            .unwrap_err(),
        &["panic", "not this one"],
    );
    let step = &test.execution().unwrap().steps[0];
    assert_eq!(
        (
            step.written,
            step.skipped,
            place.one::<u32>("SELECT count(*) FROM t")
        ),
        (990, 0, 990)
    );
}

/// Rising and scattered keys, and small and large chunks, each take another way into the table.
fn refused_rows_are_the_same_in_any_order_of_keys(kind: &Place) {
    let mut rng = fastrand::Rng::with_seed(5);
    // On PostgreSQL the check divides by zero, as the test of ownership does.
    let check = if kind.is_postgres() {
        "100 / owner > 0"
    } else {
        "owner > 0"
    };
    for (scattered, chunk, owner) in [
        (false, 60, "REFERENCES owners".to_owned()),
        (true, 1700, "REFERENCES owners".to_owned()),
        (true, 60, format!("CHECK ({check})")),
        (false, 1700, format!("CHECK ({check})")),
    ] {
        let place = kind.another();
        place.execute(&format!(
            "CREATE TABLE owners (id INTEGER PRIMARY KEY); INSERT INTO owners VALUES (1);
             CREATE TABLE t (id INTEGER PRIMARY KEY, owner INT {owner})"
        ));
        let mut item = |place: u32| Row {
            id: if scattered {
                rng.u32(..50_000)
            } else if rng.u32(..150) == 0 {
                place / 2
            } else {
                place
            },
            owner: u32::from(rng.u32(..150) > 0),
        };
        let items: Vec<Row> = (0..4000).map(&mut item).collect();
        let mut kept = BTreeSet::new();
        let refused: Vec<u64> = (1..)
            .zip(&items)
            .filter(|(_, row)| row.owner == 0 || !kept.insert(row.id))
            .map(|(record, _)| record)
            .collect();
        let test = place.test();
        test.run_step(
            copy(chunk)
                .skip_limit(400)
                .read(IterReader::new(items))
                .write(TableWriter::new("t")),
        )
        .unwrap();
        assert_eq!(skipped(&test), refused, "{owner}, chunk {chunk}");
        assert_eq!(
            place.query::<u32>("SELECT id FROM t ORDER BY id"),
            Vec::from_iter(kept)
        );
    }
}

fn a_row_may_refer_to_the_next_one(place: &Place) {
    place.execute("CREATE TABLE t (id INT PRIMARY KEY, owner INT REFERENCES t)");
    let scattered = |place: u32| place.min(39) * 37 % 101;
    let items: Vec<Row> = (0..40)
        .map(|place| Row {
            id: scattered(place),
            owner: scattered(place + 1),
        })
        .collect();
    let report = place
        .test()
        .run_step(
            copy(40)
                .read(IterReader::new(items))
                .write(TableWriter::new("t")),
        )
        .unwrap();
    assert_eq!(
        (report.written, place.one::<u32>("SELECT count(*) FROM t")),
        (40, 40)
    );
}

#[test]
fn a_long_run_of_equally_bad_rows_is_skipped_whichever_thread_decodes_it() {
    let place = Place::sqlite();
    place.execute(
        "CREATE TABLE t AS WITH RECURSIVE r (id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM r WHERE id < 5000)
         SELECT id, CASE WHEN id = 1 THEN 1 END AS owner FROM r",
    );
    // The reading thread decodes a chunk when two are waiting.
    let reading = AtomicUsize::new(0);
    let slow = batch_runtime::by_value(|row: Row, _| {
        wait_for(|| (reading.load(SeqCst) >= 2).then_some(()));
        Ok(Some(row))
    });
    let step = ChunkStep::new("copy", slow)
        .chunk(1200)
        .skip(Errors::of::<ParseError>())
        .skip_limit(5000);
    let query = QueryReader::new("SELECT * FROM t").unique_key("id");
    let query = Hooked::new(query, |chunk| reading.store(chunk, SeqCst));
    assert_eq!(
        place
            .test()
            .run_step(step.read(query).write(Discard))
            .unwrap()
            .skipped,
        4999
    );
}

#[test]
fn a_long_run_of_equally_bad_groups_is_skipped() {
    let place = Place::sqlite();
    place.execute(
        "CREATE TABLE t AS WITH RECURSIVE r (id) AS (SELECT 0 UNION ALL SELECT id + 1 FROM r WHERE id < 3599)
         SELECT id, CASE WHEN id % 3 <> 1 THEN id / 3 END AS owner FROM r",
    );
    let groups = QueryReader::<Row>::new("SELECT * FROM t")
        .unique_key("id")
        .group_by(|row| row.owner);
    let step = ChunkStep::new("copy", pass_through())
        .chunk(500)
        .skip(Errors::of::<ParseError>())
        .skip_limit(3600);
    assert_eq!(
        place
            .test()
            .run_step(step.read(groups).write(Discard))
            .unwrap()
            .skipped,
        3600
    );
}

fn a_step_may_not_commit_by_itself(place: &Place) {
    place.execute("CREATE TABLE t (id INT)");
    let error = place
        .test()
        .run_step(Tasklet::new("sneak", |db, _| {
            db.execute_batch("INSERT INTO t VALUES (1); /* now */ commit")
        }))
        .unwrap_err();
    assert_has(error, &["commit would end the step's transaction"]);
    assert_eq!(place.one::<u32>("SELECT count(*) FROM t"), 0);
}
