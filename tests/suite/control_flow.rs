//! A job's body, run again from the top on each restart.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use batch_runtime::testing::{Collector, TestJob};
use batch_runtime::{FailureKind, pass_through, prelude::*};
use serde::{Deserialize, Serialize};

use crate::support::{Place, assert_has, tests_on};

tests_on!(memory, sqlite, postgres:
    a_completed_step_returns_what_it_returned_before,
    stored_values_come_back_exactly,
    a_failure_that_the_job_went_on_from_is_repeated_on_restart,
    a_repeating_tasklet_resumes_at_its_round,
    a_half_done_step_must_be_reached_and_must_not_change,
);

type Log = RefCell<Vec<&'static str>>;

#[step]
fn note(log: &Log, name: &'static str, fails: bool) -> Result<usize> {
    log.borrow_mut().push(name);
    if fails {
        Err(format!("{name} failed").into())
    } else {
        Ok(log.borrow().len())
    }
}

fn named<'a>(log: &'a Log, name: &'static str, fails: bool) -> Tasklet<'a, usize> {
    note::step(log, name, fails).name(name)
}

fn a_completed_step_returns_what_it_returned_before(place: &Place) {
    let test = place.test();
    let log = Log::default();
    let run = |fails| {
        test.run(|job| {
            Ok((
                job.run(named(&log, "a", false))?,
                job.run(named(&log, "each time", false).rerun())?,
                job.run(named(&log, "b", fails))?,
            ))
        })
    };
    run(true).unwrap_err();
    assert_eq!(run(false).unwrap(), (1, 4, 5));
    assert_eq!(*log.borrow(), ["a", "each time", "b", "each time", "b"]);
    assert_eq!(
        test.execution()
            .unwrap()
            .steps
            .iter()
            .map(|step| step.replayed)
            .collect::<Vec<_>>(),
        [true, false, false]
    );
}

fn stored_values_come_back_exactly(place: &Place) {
    type Awkward = (
        Vec<f64>,
        Option<Option<u8>>,
        BTreeMap<(u8, u8), i128>,
        String,
    );
    let mut rng = fastrand::Rng::with_seed(1);
    let floats = (0..2000)
        .map(|_| f64::from_bits(rng.u64(..)))
        .filter(|float| !float.is_nan())
        .chain([f64::INFINITY, -0.0, f64::NAN]);
    let value: Awkward = (
        floats.collect(),
        Some(None),
        [((1, 2), i128::MIN)].into(),
        "nul \0 and \"quote\"".to_owned(),
    );
    let test = place.test();
    test.run(|job| {
        job.run(Tasklet::new("value", |_, _| Ok(value.clone())))
            .and(job.stop::<()>())
    })
    .unwrap_err();
    let again: Awkward = test
        .run_step(Tasklet::new("value", |_, _| panic!("it has completed")))
        .unwrap();
    assert_eq!(format!("{again:?}"), format!("{value:?}"));
}

#[test]
fn a_stored_value_that_no_longer_decodes_fails_by_name() {
    let test = TestJob::new().unwrap();
    test.run(|job| {
        job.run(Tasklet::new("value", |_, _| Ok("text".to_owned())))
            .and(job.stop::<()>())
    })
    .unwrap_err();
    assert_has(
        test.run_step(Tasklet::new("value", |_, _| Ok(5u32)))
            .unwrap_err(),
        &["step `value`", "cannot be read as a `u32`"],
    );
}

#[test]
fn a_step_that_runs_twice_needs_a_key() {
    let log = Log::default();
    let twice = |keyed: bool| {
        TestJob::new().unwrap().run(|job| {
            (1..=2).try_for_each(|key| {
                job.run(if keyed {
                    named(&log, "a", false).key(key)
                } else {
                    named(&log, "a", false)
                })
                .map(drop)
            })
        })
    };
    assert_has(
        twice(false).unwrap_err(),
        &["step `a`: it runs twice", ".key(..)"],
    );
    twice(true).unwrap();
    assert_eq!(log.borrow().len(), 3);
}

#[test]
fn an_ignored_failure_fails_the_job_and_later_steps_still_run() {
    let test = TestJob::new().unwrap();
    let log = Log::default();
    let run = |fails| {
        test.run(|job| {
            job.run(named(&log, "work", fails))
                .or_else(|_| job.run(named(&log, "alert", false)))
        })
    };
    assert_has(run(true).unwrap_err(), &["step `work`: work failed"]);
    run(false).unwrap();
    assert_eq!(*log.borrow(), ["work", "alert", "work"]);
}

fn a_failure_that_the_job_went_on_from_is_repeated_on_restart(place: &Place) {
    let test = place.test();
    let log = Log::default();
    let run = |first_time| {
        test.run(|job| {
            let failure = job
                .attempt(named(&log, "primary", first_time))?
                .unwrap_err();
            job.run(named(&log, "backup", first_time)).map(|_| failure)
        })
    };
    run(true).unwrap_err();
    let failure = run(false).unwrap();
    assert_eq!(
        (failure.kind, failure.message.as_str(), log.take()),
        (
            FailureKind::Other,
            "primary failed",
            vec!["primary", "backup", "backup"]
        )
    );
}

#[test]
fn a_stop_is_not_a_failure_to_go_on_from_and_ends_every_later_step() {
    let test = TestJob::new().unwrap();
    let log = Log::default();
    let stopping = Tasklet::repeat("stopping", |_, context, (): &mut ()| {
        context.stop_signal().raise();
        Ok(Repeat::Continue)
    });
    let stopped = test.run(|job| {
        assert!(job.attempt(stopping).is_err() && job.run(named(&log, "later", false)).is_err());
        Ok(())
    });
    assert!(matches!(
        stopped.unwrap_err().failure(),
        Some(Failure::Stopped)
    ));
    assert_eq!(
        (test.execution().unwrap().status, log.take()),
        (Status::Stopped, vec![])
    );
}

#[test]
fn a_pause_stops_once_and_lets_the_restart_pass() {
    let test = TestJob::new().unwrap();
    let log = Log::default();
    let run = || {
        test.run(|job| {
            job.run(named(&log, "prepare", false))
                .and(job.pause("approval"))
                .and_then(|()| job.run(named(&log, "pay", false)))
        })
    };
    run().unwrap_err();
    assert_eq!(
        (test.execution().unwrap().status, log.borrow().len()),
        (Status::Stopped, 1)
    );
    run().unwrap();
    assert_eq!(log.take(), ["prepare", "pay"]);
}

#[test]
fn a_failure_handler_runs_for_each_failed_execution_only() {
    let test = TestJob::new().unwrap();
    let alerts = Arc::new(Mutex::new(Vec::new()));
    for ending in ["first", "second", "stop", ""] {
        let alerts = Arc::clone(&alerts);
        let ran = test.run(|job| {
            job.on_failure(move |job, error| {
                job.run(Tasklet::new("alert", |_, _| {
                    alerts.lock().unwrap().push(error.to_string());
                    Ok(())
                }))
            });
            match ending {
                "" => Ok(()),
                "stop" => job.stop(),
                _ => Err(ending.into()),
            }
        });
        assert_eq!(ran.is_ok(), ending.is_empty());
    }
    assert_eq!(*alerts.lock().unwrap(), ["first", "second"]);
}

fn a_repeating_tasklet_resumes_at_its_round(place: &Place) {
    #[step(repeat, retry = Transient)]
    fn purge(
        db: &Db,
        context: &StepContext,
        fatal_round: u64,
        #[state] removed: &mut u64,
    ) -> Result<Repeat> {
        let count = db.execute(
            "DELETE FROM old WHERE id IN (SELECT id FROM old ORDER BY id LIMIT 2)",
            (),
        )?;
        *removed += count;
        match (context.record_number(), context.attempt()) {
            (1, 1) => Err(Transient::new("busy").into()),
            (round, _) if round == fatal_round => Err("fatal".into()),
            _ => Ok(if count == 0 {
                Repeat::Finished
            } else {
                Repeat::Continue
            }),
        }
    }
    place.execute(
        "CREATE TABLE old (id INT); INSERT INTO old VALUES (1), (2), (3), (4), (5), (6), (7)",
    );
    let test = place.test();
    test.run_step(purge::step(3)).unwrap_err();
    assert_eq!(
        place.query::<u32>("SELECT id FROM old ORDER BY id"),
        [5, 6, 7]
    );
    assert_eq!(test.run_step(purge::step(0)).unwrap(), 7);
}

fn a_half_done_step_must_be_reached_and_must_not_change(place: &Place) {
    #[derive(Serialize, Deserialize)]
    struct Row {
        id: u32,
    }
    #[step(name = "copy", chunk = 2)]
    fn with_state(row: Row, #[state] _names: &mut Vec<String>) -> Row {
        row
    }
    place.execute("CREATE TABLE a (id INT CHECK (id <> 3)); CREATE TABLE b (id INT)");
    let test = place.test();
    let input = place.write("in.csv", "id\n1\n2\n3\n4\n");
    let other = place.write("other.csv", "id\n1\n2\n3\n4\n");
    let copy = |chunk: usize, input, table| {
        ChunkStep::new("copy", pass_through::<Row>())
            .chunk(chunk)
            .read(CsvReader::new(input))
            .write(TableWriter::new(table))
    };
    test.run_step(copy(2, &input, "a")).unwrap_err();

    assert_has(
        test.run(|_| Ok(())).unwrap_err(),
        &["left step `copy` half done", "abandon"],
    );
    assert_has(
        test.run_step(copy(2, &other, "a")).unwrap_err(),
        &["step `copy`", "in.csv", "other.csv"],
    );
    assert_has(
        test.run_step(copy(2, &input, "b")).unwrap_err(),
        &["wrote to table \"a\", but now has table \"b\""],
    );
    let stateful = with_state::step()
        .read(CsvReader::new(&input))
        .write(TableWriter::new("a"));
    assert_has(
        test.run_step(stateful).unwrap_err(),
        &["cannot restore the step's state"],
    );

    let report = test
        .run_step(
            copy(1, &input, "a")
                .skip(Errors::of::<ConstraintViolation>())
                .skip_limit(1),
        )
        .unwrap();
    assert_eq!(
        (
            report.read,
            place.query::<u32>("SELECT id FROM a ORDER BY id")
        ),
        (4, vec![1, 2, 4])
    );
}

#[test]
fn a_step_function_returns_any_of_four_shapes_under_any_alias() {
    type Maybe = Option<u8>;
    type Tried<T> = std::result::Result<T, std::io::Error>;
    #[step(chunk = 2)]
    fn plain(n: &u8) -> u8 {
        n + 1
    }
    #[step(chunk = 2)]
    fn optional(n: u8) -> Maybe {
        n.checked_sub(1)
    }
    #[step(chunk = auto)]
    fn tried(n: u8) -> anyhow::Result<u8> {
        Ok(n * 2)
    }
    #[step(chunk = 2)]
    fn both(n: u8) -> Tried<Maybe> {
        Ok(optional(n))
    }
    let outputs = [(); 4].map(|()| Collector::new());
    let input = || IterReader::new([0, 1, 2]);
    let run = |job: &Job| {
        job.run(plain::step().read(input()).write(outputs[0].clone()))?;
        job.run(optional::step().read(input()).write(outputs[1].clone()))?;
        job.run(tried::step().read(input()).write(outputs[2].clone()))?;
        job.run(both::step().read(input()).write(outputs[3].clone()))
    };
    assert_eq!(TestJob::new().unwrap().run(run).unwrap().filtered, 1);
    assert_eq!(
        outputs.map(|output| output.items()),
        [vec![1, 2, 3], vec![0, 1], vec![0, 2, 4], vec![0, 1]]
    );
}
