//! Matching errors, retrying, skipping and isolating.

use std::cell::{Cell, RefCell};
use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use batch_runtime::testing::{Collector, TestJob};
use batch_runtime::{
    Chunk, Effects, FailureKind, Progress, ReadSetup, Skip, StepExecution, StopSignal, by_ref,
    by_value, pass_through, prelude::*,
};

use crate::support::{Place, assert_has};

#[derive(Debug, thiserror::Error)]
enum Api {
    #[error("status {0}")]
    Status(u16),
    #[error("gone")]
    Gone,
    #[error(transparent)]
    Parse(#[from] ParseError),
}

pub fn skipped(test: &TestJob) -> Vec<u64> {
    test.skips()
        .unwrap()
        .iter()
        .map(|skip| skip.record)
        .collect()
}

#[test]
fn lists_patterns_guards_and_exceptions_decide() {
    #[step(chunk = 10, skip = [Api::Status(code) if *code >= 400, Api::Gone], no_skip = Api::Status(401), skip_limit = 9)]
    #[allow(clippy::manual_range_contains)]
    fn call(code: u16) -> Result<(), Api> {
        Err(if code == 0 {
            Api::Gone
        } else {
            Api::Status(code)
        })
    }
    let run = |codes: Vec<u16>| {
        TestJob::new()
            .unwrap()
            .run_step(call::step().read(IterReader::new(codes)).write(Discard))
    };
    assert_eq!(run(vec![404, 0, 500]).unwrap().skipped, 3);
    for code in [401, 302] {
        assert!(matches!(
            run(vec![code]).unwrap_err().failure(),
            Some(Failure::NotSkippable {
                phase: Phase::Process,
                ..
            })
        ));
    }
}

#[test]
fn errors_are_found_inside_anyhow_io_errors_and_boxes() {
    let parse = || ParseError::new("bad");
    let wrapped: [Error; 7] = [
        anyhow::Error::from(parse()).into(),
        anyhow::Error::from(parse()).context("outer").into(),
        io::Error::other(parse()).into(),
        Box::new(parse()).into(),
        batch_runtime::BoxError::from(parse()).into(),
        Error::from(parse()).context("outer"),
        anyhow::Error::from(Error::from(parse())).into(),
    ];
    for error in wrapped {
        assert!(Errors::of::<ParseError>().contains(&error), "{error}");
        assert_eq!(error.to_string().matches("bad").count(), 1, "{error}");
    }
}

#[test]
fn a_failure_says_which_attribute_would_have_skipped_it() {
    fn message<E: Into<Error>>(skips: bool, error: impl Fn() -> E) -> String {
        let step = ChunkStep::new(
            "step",
            by_value(|_: u8, _| Err::<Option<()>, _>(error().into())),
        );
        let step = if skips {
            step.skip(Errors::of::<io::Error>()).skip_limit(1)
        } else {
            step
        };
        TestJob::new()
            .unwrap()
            .run_step(step.read(IterReader::new([1])).write(Discard))
            .unwrap_err()
            .to_string()
    }
    assert_has(
        message(false, || ParseError::new("bad")),
        &[
            "step `step`: cannot process record 1: bad",
            "add `skip = ParseError, skip_limit = 10`",
        ],
    );
    assert_has(
        message(true, || ParseError::new("bad")),
        &["add `batch_runtime::ParseError` to the step's `skip = [..]`"],
    );
    assert_has(
        message(true, || Api::Parse(ParseError::new("bad"))),
        &["add `Api::Parse(..)`"],
    );
    assert!(!message(false, || "only text").contains("skip ="));
}

#[test]
fn failures_are_distinct_and_keep_their_cause() {
    #[step(chunk = 5, skip = Api::Gone, skip_limit = 1, retry = Api::Status(503), no_retry = Api::Gone, retry_limit = 4)]
    fn call(code: u16) -> Result<(), Api> {
        assert_ne!(code, 1, "one");
        Err(if code == 0 {
            Api::Gone
        } else {
            Api::Status(code)
        })
    }
    let run = |codes: Vec<u16>| {
        let test = TestJob::new().unwrap();
        let error = test
            .run_step(call::step().read(IterReader::new(codes)).write(Discard))
            .unwrap_err();
        assert_eq!(skipped(&test), [0; 0]);
        (error, test.execution().unwrap().failure.unwrap())
    };
    let (error, kind) = run(vec![0, 0]);
    assert!(matches!(
        (error.failure(), error.find(), kind),
        (
            Some(Failure::SkipLimitExceeded { .. }),
            Some(Api::Gone),
            FailureKind::SkipLimitExceeded
        )
    ));
    let (error, kind) = run(vec![503]);
    assert!(matches!(
        (error.failure(), error.find(), kind),
        (
            Some(Failure::RetriesExhausted { attempts: 4, .. }),
            Some(Api::Status(503)),
            FailureKind::RetriesExhausted
        )
    ));
    let (error, kind) = run(vec![0, 1]);
    assert!(
        matches!((error.failure(), kind), (Some(Failure::Panicked(message)), FailureKind::Panicked) if message.contains("one"))
    );
}

#[test]
fn a_panic_or_an_outage_is_never_skipped_whatever_the_policy() {
    let run = |writer: fn(&u8, &str) -> Result<()>| {
        let test = TestJob::new().unwrap();
        let step = ChunkStep::new("step", pass_through())
            .skip(Errors::any())
            .skip_limit(SkipLimit::Unlimited);
        test.run_step(
            step.read(IterReader::new([1, 2]))
                .write(FnWriter::new(writer)),
        )
        .map(|report| report.skipped)
        .map_err(|_| skipped(&test))
    };
    assert_eq!(run(|_, _| Err(Transient::new("one item").into())), Ok(2));
    assert_eq!(
        run(|_, _| Err(Transient::outage("all down").into())),
        Err(vec![])
    );
    assert_eq!(run(|_, _| panic!("no")), Err(vec![]));
}

#[test]
fn a_percentage_limits_skips_by_the_size_of_the_input() {
    #[step(chunk = 10, skip = ParseError, skip_limit = 2%)]
    fn check(n: u32, bad: u32) -> Result<(), ParseError> {
        if n <= bad {
            Err(ParseError::new("bad"))
        } else {
            Ok(())
        }
    }
    let known = |bad| {
        TestJob::new().unwrap().run_step(
            check::step(bad)
                .read(IterReader::new(1..=5000))
                .write(Discard),
        )
    };
    assert_eq!(known(100).unwrap().skipped, 100);
    assert_has(
        known(101).unwrap_err(),
        &["record 101 goes over the skip limit of 2%"],
    );
    let unknown = |bad| {
        TestJob::new().unwrap().run_step(
            check::step(bad)
                .read(IterReader::new((1..=100).filter(|_| true)))
                .write(Discard),
        )
    };
    assert_eq!(unknown(2).unwrap().skipped, 2);
    assert_has(unknown(3).unwrap_err(), &["3 of 100 records were skipped"]);
}

#[test]
fn policies_of_ones_own_see_the_phase_and_the_attempt() {
    let calls = Cell::new(0);
    let function = by_ref(|n: &u8, context| {
        calls.set(calls.get() + 1);
        if *n == 2 {
            Err(format!("attempt {}", context.attempt()).into())
        } else {
            Ok(Some(*n))
        }
    });
    let step = ChunkStep::new("step", function)
        .skip(|_: &Error, phase| phase == Phase::Process)
        .skip_limit(1)
        .retry(|_: &Error, attempt| attempt < 2)
        .retry_limit(9);
    let test = TestJob::new().unwrap();
    test.run_step(step.read(IterReader::new([1, 2])).write(Discard))
        .unwrap();
    assert_eq!(
        (calls.get(), test.skips().unwrap()[0].error.as_str()),
        (3, "attempt 2")
    );
}

#[test]
fn the_retry_template_backs_off_obeys_retry_after_and_recovers() {
    let waits = Arc::new(Mutex::new(Vec::new()));
    let seen = Arc::clone(&waits);
    let millis = Duration::from_millis;
    let template = RetryTemplate::new(Errors::of::<Transient>())
        .limit(5)
        .backoff(Backoff::exponential(millis(4), millis(10)));
    let template = template.on_retry(move |_, _, wait| seen.lock().unwrap().push(wait));
    let busy = |attempt| {
        Err::<u8, _>(if attempt == 4 {
            Transient::new("busy").retry_after(millis(1))
        } else {
            Transient::new("busy")
        })
    };
    assert_eq!(
        template
            .execute_or(busy, |error| Ok(error.is::<Transient>().into()))
            .unwrap(),
        1
    );
    let expected = [
        millis(3)..=millis(4),
        millis(6)..=millis(8),
        millis(7)..=millis(10),
        millis(1)..=millis(1),
    ];
    assert!(
        waits.lock().unwrap().len() == 4
            && waits
                .lock()
                .unwrap()
                .iter()
                .zip(expected)
                .all(|(wait, range)| range.contains(wait)),
        "{waits:?}"
    );

    assert_eq!(
        template
            .execute_or(|_| Err::<u8, _>("not retried"), |_| Ok(0))
            .unwrap_err()
            .to_string(),
        "not retried"
    );
    let stop = StopSignal::new();
    stop.raise();
    let stopped = template
        .backoff(Backoff::fixed(Duration::MAX))
        .stop_on(stop)
        .execute(busy)
        .unwrap_err();
    assert!(matches!(stopped.failure(), Some(Failure::Stopped)));
}

/// Records its calls, and fails those that hold an unwanted item.
struct Picky<'a>(Effects, &'a RefCell<Vec<Vec<u8>>>, fn(u8) -> Option<Error>);

impl Writer<u8> for Picky<'_> {
    type Checkpoint = ();

    fn effects(&self) -> Effects {
        self.0
    }

    fn write(&mut self, items: &[u8], _: &mut Chunk) -> Result<()> {
        self.1.borrow_mut().push(items.to_vec());
        items
            .iter()
            .find_map(|item| self.2(*item))
            .map_or(Ok(()), Err)
    }

    fn checkpoint(&mut self, _: bool) -> Result<()> {
        Ok(())
    }
}

#[test]
fn a_lasting_error_that_cannot_be_skipped_costs_the_whole_chunk_its_attempts() {
    let calls = RefCell::default();
    let step = ChunkStep::new("step", pass_through())
        .chunk(3)
        .retry(Errors::of::<Transient>())
        .skip(Errors::of::<ParseError>())
        .skip_limit(5);
    let writer = Picky(Effects::Database, &calls, |item| {
        (item == 2).then(|| Transient::new("locked").into())
    });
    let error = TestJob::new()
        .unwrap()
        .run_step(step.read(IterReader::new(1..=6)).write(writer))
        .unwrap_err();
    assert_has(
        error,
        &["cannot write records 1 to 3: gave up after 3 attempts: locked"],
    );
    assert_eq!(*calls.borrow(), [[1, 2, 3]; 3]);
}

#[test]
fn a_writer_that_cannot_undo_is_never_sent_again_what_it_accepted() {
    for effects in [Effects::External, Effects::AllOrNothing] {
        let calls = RefCell::<Vec<Vec<u8>>>::default();
        let test = TestJob::new().unwrap();
        let step = ChunkStep::new("step", pass_through())
            .chunk(8)
            .retry(Errors::of::<Transient>())
            .skip(Errors::of::<Transient>())
            .skip_limit(2);
        let writer = Picky(effects, &calls, |item| {
            matches!(item, 3 | 7).then(|| Transient::new("no").into())
        });
        test.run_step(step.read(IterReader::new(1..=8)).write(writer))
            .unwrap();
        let accepted: Vec<u8> = calls
            .take()
            .into_iter()
            .filter(|call| !call.contains(&3) && !call.contains(&7))
            .flatten()
            .collect();
        assert_eq!(
            (accepted, skipped(&test)),
            (vec![1, 2, 4, 5, 6, 8], vec![3, 7])
        );
    }
}

#[derive(Clone, Default)]
struct Diary(Arc<Mutex<Vec<String>>>);

impl Listener for Diary {
    fn before_job(&self, _: &JobExecution) {
        self.0.lock().unwrap().push("job".into());
    }

    fn after_job(&self, execution: &JobExecution) {
        self.0
            .lock()
            .unwrap()
            .push(format!("job {}", execution.status));
    }

    fn before_step(&self, context: &StepContext) {
        self.0.lock().unwrap().push(context.step_name().into());
    }

    fn after_step(&self, _: &StepContext, step: &StepExecution) {
        self.0.lock().unwrap().push(format!(
            "{} {} {} {} {}",
            step.status, step.read, step.filtered, step.written, step.skipped
        ));
    }

    fn after_chunk(&self, _: &StepContext, progress: &Progress) {
        self.0
            .lock()
            .unwrap()
            .push(format!("chunk {}", progress.total.read));
    }

    fn on_retry(&self, _: &StepContext, _: &Error, attempt: u32, _: Duration) {
        self.0.lock().unwrap().push(format!("retry {attempt}"));
    }

    fn on_skip(&self, _: &StepContext, skip: &Skip, _: &Error) {
        self.0
            .lock()
            .unwrap()
            .push(format!("skip {} {}", skip.phase, skip.record));
    }
}

#[test]
fn listeners_hear_each_event_once_and_skips_only_when_they_commit() {
    #[step(chunk = 15, skip = Transient, skip_limit = 1, retry = Transient, retry_limit = 2)]
    fn thin(n: u8) -> Option<u8> {
        (!n.is_multiple_of(3)).then_some(n)
    }
    let diary = Diary::default();
    let test = TestJob::new().unwrap();
    let job = |fatal: u8| {
        let body = move |job: &Job| {
            let writer = DbWriter::new(|n: &u8, _| match *n {
                20 => Err(Transient::new("no").into()),
                n if n == fatal => Err("fatal".into()),
                _ => Ok(()),
            });
            job.run(thin::step().read(IterReader::new(1..=30)).write(writer))
                .map(drop)
        };
        JobRequest::of(JobDefinition::new("job", body).listener(diary.clone()))
    };
    test.launch(job(25)).unwrap_err();
    test.launch(job(0)).unwrap();
    let first = "job, thin, chunk 15, retry 1, FAILED 15 5 10 0, job FAILED";
    assert_eq!(
        diary.0.lock().unwrap().join(", "),
        format!(
            "{first}, job, thin, retry 1, skip write 20, chunk 30, COMPLETED 30 10 19 1, job \
             COMPLETED"
        )
    );
}

#[test]
fn a_reader_that_is_stuck_on_one_error_fails_the_step() {
    struct Stuck;
    impl Reader for Stuck {
        type Item = u8;
        type Checkpoint = u8;

        fn open(&mut self, _: Option<u8>, _: &mut ReadSetup) -> Result<()> {
            Ok(())
        }

        fn read(&mut self) -> Result<Option<u8>> {
            Err(ParseError::new("again").into())
        }

        fn checkpoint(&mut self) -> u8 {
            0
        }
    }
    let step = || {
        ChunkStep::new("step", pass_through::<u8>())
            .chunk(100)
            .skip(Errors::any())
            .skip_limit(SkipLimit::Unlimited)
            .write(Discard)
    };
    let test = TestJob::new().unwrap();
    assert_has(
        test.run_step(step().read(Stuck)).unwrap_err(),
        &["record 2", "again and again"],
    );
    let endless = IterReader::fallible(std::iter::repeat_with(|| Err(ParseError::new("again"))));
    assert_has(
        test.run_step(step().chunk(200_000).read(endless))
            .unwrap_err(),
        &["record 100000", "in a row"],
    );
}

#[test]
fn undoing_state_costs_calls_in_proportion_to_the_chunk() {
    #[step(chunk = 10_000, skip = [ParseError, ConstraintViolation], skip_limit = unlimited)]
    fn add(n: u64, calls: &Cell<u64>, #[state] sum: &mut u64) -> Result<u64, ParseError> {
        calls.set(calls.get() + 1);
        *sum += n;
        if n % 100 == 7 {
            Err(ParseError::new("bad"))
        } else {
            Ok(n)
        }
    }
    let calls = Cell::new(0);
    let refuse = DbWriter::new(|n: &u64, _| {
        if n % 100 == 50 {
            Err(ConstraintViolation::new("no").into())
        } else {
            Ok(())
        }
    });
    let report = TestJob::new()
        .unwrap()
        .run_step(
            add::step(&calls)
                .read(IterReader::new(1..=20_000))
                .write(refuse),
        )
        .unwrap();
    assert_eq!(
        (report.skipped, report.state),
        (
            400,
            (1..=20_000).filter(|n| n % 100 != 7 && n % 100 != 50).sum()
        )
    );
    assert!(calls.get() < 3 * 20_000, "{}", calls.get());
}

#[test]
fn an_item_keeps_its_key_across_restarts() {
    let test = TestJob::new().unwrap();
    let keys = RefCell::new(Vec::new());
    let run = |test: &TestJob, fatal: u8| {
        let function = by_value(|n: u8, context| {
            keys.borrow_mut().push(context.item_key());
            if n == fatal {
                Err("no".into())
            } else {
                Ok(Some(n))
            }
        });
        test.run_step(
            ChunkStep::new("step", function)
                .chunk(2)
                .read(IterReader::new(1..=4))
                .write(Collector::new()),
        )
        .is_ok()
    };
    assert_eq!(
        [
            run(&test, 4),
            run(&test, 0),
            run(&TestJob::new().unwrap(), 1)
        ],
        [false, true, false]
    );
    let keys = keys.take();
    assert_eq!(keys[2..4], keys[4..6]);
    assert_eq!(
        keys.iter().collect::<std::collections::HashSet<_>>().len(),
        5
    );
}

#[test]
fn the_limit_error_shows_the_skips_that_go_down_with_its_chunk() {
    let odd = by_value(|n: u8, _| {
        if n % 2 == 1 {
            Err(ParseError::new(format!("{n} is odd")).into())
        } else {
            Ok(Some(n))
        }
    });
    let step = ChunkStep::new("even", odd)
        .chunk(10)
        .skip(Errors::of::<ParseError>())
        .skip_limit(2);
    let error = Place::memory()
        .test()
        .run_step(step.read(IterReader::new(1..=9)).write(Discard))
        .unwrap_err();
    assert_has(
        error,
        &[
            "record 5 goes over",
            "has 2 more:\n  record 1: 1 is odd\n  record 3: 3 is odd\n",
        ],
    );
}
