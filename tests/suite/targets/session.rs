//! What a step's statements may do to its connection and its transaction.

use batch_runtime::{Chunk, Effects, WriteSetup, prelude::*, stateful_by_ref};

use super::{Id, TABLE, count, step};
use crate::faults::skipped;
use crate::support::{Place, assert_has, tests_on};

tests_on!(sqlite, postgres:
    a_temporary_table_ends_with_its_transaction,
    what_a_writer_sets_up_as_it_opens_lasts_for_its_step,
);

fn a_temporary_table_ends_with_its_transaction(place: &Place) {
    place.execute(TABLE);
    // These hide the target from later steps, and our own tables from the rest of the transaction.
    let hide = "CREATE TEMP TABLE batch_checkpoint (id INT); CREATE TEMP TABLE batch_skip (id INT)";
    let hide_in_each_chunk = stateful_by_ref(|&id: &u32, _, db, (): &mut ()| match id % 10 {
        0 => db.execute_batch(hide).map(|()| Some(Id { id })),
        1 => Err(ParseError::new("a record to skip").into()),
        _ => Ok(Some(Id { id })),
    });
    let step = ChunkStep::new("load", hide_in_each_chunk)
        .chunk(10)
        .skip(Errors::of::<ParseError>())
        .skip_limit(3);
    let test = place.test();
    test.run(|job| {
        job.run(Tasklet::new("hide", |db, _| {
            db.execute_batch(&format!("CREATE TEMP TABLE t (id INT); {hide}"))
        }))?;
        job.run(
            step.read(IterReader::new(0..30))
                .write(TableWriter::new("t")),
        )
    })
    .unwrap();
    assert_eq!((count(place), skipped(&test)), (27, vec![2, 12, 22]));
}

#[test]
fn a_pragma_or_an_attached_database_ends_with_its_step() {
    let place = Place::sqlite();
    place.execute("CREATE TABLE t (id INT CHECK (id <> 3))");
    let attach = |db: &Db, _: &StepContext| db.execute("ATTACH ? AS other", place.path("other.db"));
    let loosen = |db: &Db, _: &StepContext| {
        db.execute_outside_transaction("PRAGMA foreign_keys = OFF")?;
        assert!(!db.query_one::<bool>("PRAGMA foreign_keys", ())?);
        db.with_sqlite(|connection| {
            connection.execute_batch("PRAGMA ignore_check_constraints = ON; PRAGMA query_only = ON")
        })
    };
    let report = place.test().run(|job| {
        job.run(Tasklet::new("attach", attach))?;
        job.run(Tasklet::new("attach again", attach))?;
        job.run(Tasklet::new("loosen", loosen))?;
        assert!(job.run(Tasklet::new("look", |db, _| {
            db.query_one::<bool>("PRAGMA foreign_keys", ())
        }))?);
        let step = step(|_| Ok(()))
            .skip(Errors::of::<ConstraintViolation>())
            .skip_limit(1);
        job.run(
            step.read(IterReader::new(0..5))
                .write(TableWriter::new("t")),
        )
    });
    assert_eq!((report.unwrap().skipped, count(&place)), (1, 4));
}

fn what_a_writer_sets_up_as_it_opens_lasts_for_its_step(place: &Place) {
    struct Staged;

    impl Writer<Id> for Staged {
        type Checkpoint = ();

        fn effects(&self) -> Effects {
            Effects::Database
        }

        fn open(&mut self, _: Option<()>, setup: &WriteSetup<'_>) -> Result<()> {
            setup
                .db()
                .execute_batch("CREATE TEMP TABLE staged (id INT)")
        }

        fn write(&mut self, items: &[Id], chunk: &mut Chunk<'_>) -> Result<()> {
            items.iter().try_for_each(|item| {
                chunk
                    .db()
                    .execute("INSERT INTO staged VALUES (:id)", item)
                    .map(drop)
            })?;
            chunk
                .db()
                .execute_batch("INSERT INTO t SELECT * FROM staged; DELETE FROM staged")
        }

        fn checkpoint(&mut self, _: bool) -> Result<()> {
            Ok(())
        }
    }
    place.execute(TABLE);
    let part = |from: u32| {
        step(|_| Ok(()))
            .key(from)
            .read(IterReader::new(from..from + 30))
            .write(Staged)
    };
    place
        .test()
        .run(|job| job.run(part(0)).and_then(|_| job.run(part(30))))
        .unwrap();
    assert_eq!(count(place), 60);
}

#[test]
fn a_step_on_sqlite_cannot_commit_with_end() {
    let place = Place::sqlite();
    place.execute(TABLE);
    let sneak = Tasklet::new("sneak", |db, _| {
        db.execute_batch("INSERT INTO t VALUES (1); END")
    });
    assert_has(
        place.test().run_step(sneak).unwrap_err(),
        &["tried to commit"],
    );
    assert_eq!(count(&place), 0);
}

#[test]
fn a_pragma_that_a_transaction_would_ignore_is_refused() {
    let place = Place::sqlite();
    place.execute(&format!(
        "{TABLE}; CREATE TABLE children (id INT REFERENCES t ON DELETE CASCADE);
         INSERT INTO t VALUES (1); INSERT INTO children VALUES (1)"
    ));
    let rebuild =
        format!("PRAGMA foreign_keys = OFF; DROP TABLE t; {TABLE}; INSERT INTO t VALUES (1)");
    let inside = Tasklet::new("rebuild", |db, _| db.execute_batch(&rebuild));
    assert_has(
        place.test().run_step(inside).unwrap_err(),
        &["execute_outside_transaction"],
    );
    for pragma in ["journal_mode = DELETE", "synchronous = OFF"] {
        let set = Tasklet::new("rebuild", |db, _| {
            db.execute_batch(&format!("PRAGMA {pragma}"))
        });
        assert_has(place.test().run_step(set).unwrap_err(), &["transaction"]);
    }
    let outside = |db: &Db, _: &StepContext| {
        db.execute_outside_transaction("PRAGMA foreign_keys = OFF")?;
        db.execute_batch(&rebuild)
    };
    let job = |job: &Job| {
        job.run(Tasklet::new("rebuild", outside))?;
        job.run(Tasklet::new("no change", |db, _| {
            db.execute_batch("PRAGMA foreign_keys = ON")
        }))
    };
    place.test().run(job).unwrap();
    assert_eq!(place.one::<u32>("SELECT count(*) FROM children"), 1);
}
