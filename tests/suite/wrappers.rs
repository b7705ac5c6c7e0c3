//! Writers around the built-in ones, and code that is lent a driver, with the mistakes that people
//! make in them.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use batch_runtime::prelude::*;
use batch_runtime::testing::{Collector, TestJob};
use batch_runtime::{Chunk, Effects, ReadSetup, Row, Summary, WriteSetup, pass_through};
use serde::Serialize;

use crate::support::{Place, assert_has, tests_on};

tests_on!(sqlite, postgres:
    the_right_record_is_skipped_behind_a_wrapper_that_reorders,
    lent_code_cannot_end_the_transaction,
    two_fields_for_one_column_are_refused,
);

#[derive(Clone, Serialize)]
struct Id {
    id: u64,
}

/// Reverses the items, and passes on every method but the one named.
struct Reversing<W>(W, &'static str);

impl<W: Writer<Id>> Writer<Id> for Reversing<W> {
    type Checkpoint = W::Checkpoint;

    fn effects(&self) -> Effects {
        self.0.effects()
    }

    fn open(&mut self, checkpoint: Option<W::Checkpoint>, setup: &WriteSetup) -> Result<()> {
        if self.1 == "open" {
            Ok(())
        } else {
            self.0.open(checkpoint, setup)
        }
    }

    fn write(&mut self, items: &[Id], chunk: &mut Chunk) -> Result<()> {
        self.0
            .write(&Vec::from_iter(items.iter().rev().cloned()), chunk)
    }

    fn mark(&mut self) {
        self.0.mark();
    }

    fn undo(&mut self) {
        self.0.undo();
    }

    fn checkpoint(&mut self, flush: bool) -> Result<W::Checkpoint> {
        self.0.checkpoint(flush)
    }

    fn finish(&mut self, summary: &Summary) -> Result<()> {
        if self.1 == "finish" {
            Ok(())
        } else {
            self.0.finish(summary)
        }
    }

    fn publish(&mut self) -> Result<()> {
        if self.1 == "publish" {
            Ok(())
        } else {
            self.0.publish()
        }
    }

    fn database(&self) -> Result<Option<&Path>> {
        if self.1 == "database" {
            Ok(None)
        } else {
            self.0.database()
        }
    }
}

/// Writes the ids 1 to 10, and gives the numbers of the skipped records.
fn write_ten(test: &TestJob, writer: impl Writer<Id>) -> Result<Vec<u64>> {
    let step = ChunkStep::new("write", pass_through())
        .chunk(10)
        .skip(Errors::of::<ConstraintViolation>())
        .skip_limit(5);
    test.run_step(
        step.read(IterReader::new((1..=10).map(|id| Id { id })))
            .write(writer),
    )?;
    Ok(test.skips()?.iter().map(|skip| skip.record).collect())
}

fn the_right_record_is_skipped_behind_a_wrapper_that_reorders(kind: &Place) {
    fn check(kind: &Place, writer: impl Writer<Id>) {
        let place = kind.another();
        place.execute("CREATE TABLE t (id BIGINT CHECK (id NOT IN (4, 9)))");
        assert_eq!(write_ten(&place.test(), writer).unwrap(), [4, 9]);
        assert_eq!(
            place.query::<u32>("SELECT id FROM t ORDER BY id"),
            [1, 2, 3, 5, 6, 7, 8, 10]
        );
    }
    const INSERT: &str = "INSERT INTO t VALUES (:id)";
    check(kind, Reversing(TableWriter::new("t"), ""));
    check(kind, Reversing(SqlWriter::new(INSERT), ""));
    check(
        kind,
        Reversing(DbWriter::new(|id: &Id, db| db.execute(INSERT, id)), ""),
    );
    check(
        kind,
        Tee::new(Reversing(TableWriter::new("t"), ""), Discard),
    );
    check(
        kind,
        Reversing(Tee::new(TableWriter::new("t"), Discard), ""),
    );
}

#[test]
fn a_wrapper_that_leaves_a_method_out_fails_the_step() {
    for method in ["open", "finish", "publish"] {
        let test = TestJob::new().unwrap();
        let writer = Reversing(CsvWriter::new(test.path("out.csv")), method);
        assert_has(
            write_ten(&test, writer).unwrap_err(),
            &[&format!("pass `{method}` on")],
        );
        assert!(!test.path("out.csv").exists());
    }
    let [home, target] = [(); 2].map(|()| Place::sqlite());
    home.execute("CREATE TABLE t (id BIGINT)");
    let writer = Reversing(TableWriter::new("t").database(&target.url), "database");
    assert_has(
        write_ten(&home.test(), writer).unwrap_err(),
        &["pass `database` on"],
    );
    assert_eq!(home.one::<u32>("SELECT count(*) FROM t"), 0);
}

fn lent_code_cannot_end_the_transaction(kind: &Place) {
    for script in ["COMMIT", "ROLLBACK", "ROLLBACK; BEGIN", "SELECT 1"] {
        let place = kind.another();
        place.execute("CREATE TABLE t (id BIGINT)");
        let lend = |db: &Db| {
            #[cfg(feature = "postgres")]
            if place.is_postgres() {
                return db.with_postgres(async |client| client.batch_execute(script).await);
            }
            db.with_sqlite(|connection| connection.execute_batch(script))
        };
        let outcome = place.test().run_step(Tasklet::new("lend", |db, _| {
            db.execute("INSERT INTO t VALUES (1)", ())?;
            lend(db)?;
            lend(db)
        }));
        let rows = place.one::<u32>("SELECT count(*) FROM t");
        match script {
            "SELECT 1" => assert_eq!((outcome.is_ok(), rows), (true, 1)),
            _ => {
                assert_has(outcome.unwrap_err(), &["COMMIT"]);
                assert_eq!(rows, 0, "{script}");
            }
        }
    }
}

fn two_fields_for_one_column_are_refused(place: &Place) {
    place.execute("CREATE TABLE t (v BIGINT)");
    let db = place.database().connect().unwrap();
    let error = db
        .insert("t", &[Row::from_iter([("v", 1), ("V", 2)])])
        .unwrap_err();
    assert_has(error, &["`v` and `V` would both fill"]);
}

#[test]
fn an_outage_at_the_first_open_is_retried() {
    struct Late<'a>(&'a AtomicBool, Option<u32>);
    impl Reader for Late<'_> {
        type Item = u32;
        type Checkpoint = Option<u32>;

        fn open(&mut self, left: Option<Option<u32>>, _: &mut ReadSetup) -> Result<()> {
            if !self.0.swap(true, SeqCst) {
                return Err(Transient::outage("away").into());
            }
            self.1 = left.unwrap_or(Some(7));
            Ok(())
        }

        fn read(&mut self) -> Result<Option<u32>> {
            Ok(self.1.take())
        }

        fn checkpoint(&mut self) -> Option<u32> {
            self.1
        }
    }
    let was_away = AtomicBool::new(false);
    let items = Collector::new();
    let step = ChunkStep::new("read", pass_through()).retry(Errors::of::<Transient>());
    let step = step.read(Late(&was_away, None)).write(items.clone());
    TestJob::new().unwrap().run_step(step).unwrap();
    assert_eq!(items.items(), [7]);
}

#[cfg(feature = "postgres")]
#[test]
fn bytes_and_arrays_come_back_through_text_files() {
    let place = Place::postgres();
    place.execute(
        r#"CREATE TABLE t (id INT, b BYTEA, bs BYTEA[], ns INT[], ts TEXT[]);
        INSERT INTO t VALUES (1, 'abc', ARRAY['\x01ff'::bytea, NULL], '{1,NULL,3}', '{"a,b",""}'),
            (2, '\x00', '{}', '{}', NULL);
        CREATE TABLE from_csv (LIKE t); CREATE TABLE from_json (LIKE t)"#,
    );
    let step = |name: &str| ChunkStep::new(name, pass_through::<Row>());
    let table = || QueryReader::new("SELECT * FROM t").unique_key("id");
    let [csv, json] = ["t.csv", "t.jsonl"].map(|name| place.path(name));
    let copy = |job: &Job| {
        job.run(step("to csv").read(table()).write(CsvWriter::new(&csv)))?;
        job.run(
            step("to json")
                .read(table())
                .write(JsonLinesWriter::new(&json)),
        )?;
        job.run(
            step("csv")
                .read(CsvReader::new(&csv))
                .write(TableWriter::new("from_csv")),
        )?;
        job.run(
            step("json")
                .read(JsonLinesReader::new(&json))
                .write(TableWriter::new("from_json")),
        )
    };
    place.test().run(copy).unwrap();
    let rows = |table| place.query::<String>(&format!("SELECT q::text FROM {table} q ORDER BY id"));
    assert_eq!(rows("from_csv"), rows("t"));
    assert_eq!(rows("from_json"), rows("t"));
}
