//! Chains, several writers, groups, checks and rate limits.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use batch_runtime::testing::{Collector, TestJob};
use batch_runtime::{Chunk, Effects, Summary, by_ref, by_value, pass_through, prelude::*};
use serde::{Deserialize, Serialize};

use crate::support::{Place, assert_has};

#[derive(Clone, Serialize, Deserialize)]
struct Line {
    order: u32,
    cents: i64,
}

fn lines(cents: &[i64]) -> impl Reader<Item = Line> + use<> {
    IterReader::new(
        cents
            .iter()
            .zip(1..)
            .map(|(&cents, order)| Line { order, cents })
            .collect::<Vec<_>>(),
    )
}

#[test]
fn plain_functions_chain_and_counts_stay_in_records() {
    let words = Collector::new();
    let split = by_value(|text: &str, _| Ok(Some(text.split_whitespace().collect::<Vec<_>>())));
    let step = ChunkStep::new("words", split)
        .flatten()
        .try_map(|word| word.parse::<u32>().map_err(ParseError::new))
        .filter(|n| *n > 0)
        .map(|n| n * 10);
    let step = step
        .skip(Errors::of::<ParseError>())
        .skip_limit(1)
        .read(IterReader::new(["1 2", "", "3 x 4", "0", "0 5"]));
    let report = TestJob::new()
        .unwrap()
        .run_step(step.write(words.clone()))
        .unwrap();
    assert_eq!(
        (
            words.items(),
            report.read,
            report.written,
            report.filtered,
            report.skipped
        ),
        (vec![10, 20, 50], 5, 2, 2, 1)
    );
}

#[test]
fn routed_items_share_one_transaction() {
    let place = Place::sqlite();
    place.execute(r#"CREATE TABLE credits ("order" INT, cents INT CHECK (cents < 100))"#);
    let test = place.test();
    let debits = place.path("debits.csv");
    let run = |limit: u64| {
        let writers = Route::new(
            |line: &Line| line.cents > 0,
            TableWriter::new("credits"),
            CsvWriter::new(&debits),
        );
        let step = ChunkStep::new("route", pass_through())
            .chunk(3)
            .skip(Errors::of::<ConstraintViolation>())
            .skip_limit(limit);
        test.run_step(step.read(lines(&[5, -1, 6, -2, 500, -3])).write(writers))
    };
    run(0).unwrap_err();
    assert_eq!(run(1).unwrap().written, 5);
    assert_eq!(
        (
            place.query::<i64>("SELECT cents FROM credits"),
            place.read("debits.csv")
        ),
        (vec![5, 6], "order,cents\n2,-1\n4,-2\n6,-3\n".to_owned())
    );
}

#[test]
fn an_outside_writer_beside_a_table_gets_each_good_item_once() {
    let place = Place::sqlite();
    place.execute(r#"CREATE TABLE t ("order" INT, cents INT CHECK (cents > 0))"#);
    let mailed = RefCell::new(Vec::new());
    let texted = RefCell::new(Vec::new());
    let flaky = Cell::new(true);
    let mail = FnWriter::new(|line: &Line, _| {
        mailed.borrow_mut().push(line.order);
        Ok(())
    });
    let text = FnWriter::new(|line: &Line, _| {
        if line.order == 3 && flaky.take() {
            Err(Transient::new("busy").into())
        } else {
            {
                texted.borrow_mut().push(line.order);
                Ok(())
            }
        }
    });
    let step = ChunkStep::new("tee", pass_through())
        .skip(Errors::of::<ConstraintViolation>())
        .skip_limit(1)
        .retry(Errors::of::<Transient>());
    place
        .test()
        .run_step(
            step.read(lines(&[1, -1, 1, 1]))
                .write(Tee::new(Tee::new(mail, text), TableWriter::new("t"))),
        )
        .unwrap();
    assert_eq!(
        [
            mailed.take(),
            texted.take(),
            place.query(r#"SELECT "order" FROM t"#)
        ],
        [[1, 3, 4]; 3]
    );
}

#[test]
fn groups_are_never_cut_and_an_unreadable_record_takes_its_neighbours_with_it() {
    let place = Place::sqlite();
    let input = place.write(
        "in.csv",
        "order,cents\n1,1\n1,2\n1,3\n2,4\n3,5\n3,x\n4,6\n4,7\n5,8\n5,9\n",
    );
    let test = place.test();
    let sums = Collector::new();
    let run = |fatal: u32| {
        let sum = by_ref(move |group: &Vec<Line>, _| {
            if group[0].order == fatal {
                Err("no".into())
            } else {
                Ok(Some(group.iter().map(|line| line.cents).sum::<i64>()))
            }
        });
        let step = ChunkStep::new("sum", sum)
            .chunk(2)
            .skip(Errors::of::<ParseError>())
            .skip_limit(4)
            .reject_file(place.path("rejects.csv"));
        test.run_step(
            step.read(CsvReader::new(&input).group_by(|line: &Line| line.order))
                .write(sums.clone()),
        )
    };
    run(2).unwrap_err();
    let report = run(0).unwrap();
    assert_eq!(
        (sums.items(), report.read, report.written, report.skipped),
        (vec![6, 4, 17], 10, 6, 4)
    );
    assert_eq!(
        place.read("rejects.csv"),
        "order,cents\n3,5\n3,x\n4,6\n4,7\n"
    );
    assert_has(&test.skips().unwrap()[0].error, &["line 7"]);
}

#[test]
fn a_failed_check_keeps_the_output_unpublished() {
    #[step(chunk = 2)]
    fn total(line: Line, #[state] cents: &mut i64) -> Line {
        *cents += line.cents;
        line
    }
    let test = TestJob::new().unwrap();
    let run = |declared: i64| {
        let step = total::step()
            .read(lines(&[1, 2, 3]))
            .write(CsvWriter::new(test.path("out.csv")));
        test.run_step(step.check(|report| {
            if report.state == declared {
                Ok(())
            } else {
                Err(format!("found {}", report.state).into())
            }
        }))
    };
    let error = run(7).unwrap_err();
    assert!(
        matches!(error.failure(), Some(Failure::CheckFailed(_))) && !test.path("out.csv").exists(),
        "{error}"
    );
    run(6).unwrap();
    assert_eq!(
        std::fs::read_to_string(test.path("out.csv")).unwrap(),
        "order,cents\n1,1\n2,2\n3,3\n"
    );
}

#[test]
fn a_failure_to_flush_finish_or_publish_fails_the_step() {
    struct Breaks(&'static str);
    impl Breaks {
        fn at(&self, stage: &str) -> Result<()> {
            if self.0 == stage {
                Err(std::io::Error::other(stage.to_owned()).into())
            } else {
                Ok(())
            }
        }
    }
    impl Writer<Line> for Breaks {
        type Checkpoint = ();

        fn effects(&self) -> Effects {
            Effects::Staged
        }

        fn write(&mut self, _: &[Line], _: &mut Chunk) -> Result<()> {
            Ok(())
        }

        fn checkpoint(&mut self, _: bool) -> Result<()> {
            self.at("flush")
        }

        fn finish(&mut self, _: &Summary) -> Result<()> {
            self.at("finish")
        }

        fn publish(&mut self) -> Result<()> {
            self.at("publish")
        }
    }
    let test = TestJob::new().unwrap();
    let run = |stage| {
        test.run_step(
            ChunkStep::new("step", pass_through())
                .skip(Errors::any())
                .skip_limit(9)
                .read(lines(&[1]))
                .write(Breaks(stage)),
        )
    };
    for stage in ["flush", "finish", "publish"] {
        assert_has(run(stage).unwrap_err(), &[stage]);
    }
    assert_eq!(run("").unwrap().written, 1);
}

#[test]
fn a_rate_limit_spaces_the_calls_out_except_in_the_test_kit() {
    #[step(chunk = 5, rate_limit = 100, threads = 2)]
    fn call(_n: u8) {}
    let job = JobDefinition::new("paced", |job| {
        job.run(call::step().read(IterReader::new(0..21)).write(Discard))
            .map(drop)
    });
    let started = Instant::now();
    JobLauncher::new(JobRepository::open(":memory:").unwrap())
        .run(JobRequest::of(job))
        .unwrap()
        .into_result()
        .unwrap();
    assert!(started.elapsed() >= Duration::from_millis(195));
    let daily = call::step()
        .rate_limit(0.0001)
        .read(IterReader::new(0..21))
        .write(Discard);
    assert_eq!(TestJob::new().unwrap().run_step(daily).unwrap().written, 21);
}

#[test]
fn a_builder_step_that_could_not_keep_its_promises_is_refused() {
    let run = |step: ChunkStep<_>| {
        TestJob::new()
            .unwrap()
            .run_step(step.read(lines(&[1])).write(Discard))
            .unwrap_err()
    };
    let step = || ChunkStep::new("step", by_value(|line: Line, _| Ok(Some(line))));
    assert_has(run(step().retry(Errors::any())), &["by value", "by_ref"]);
    assert_has(
        run(step().skip(Errors::any())),
        &["`skip` and `skip_limit` go together"],
    );
    assert_has(run(step().chunk(0)), &["chunk size"]);
}

#[test]
fn a_sensitive_step_stores_nothing_of_its_records() {
    let place = Place::sqlite();
    let input = place.write(
        "in.csv",
        "order,cents\n1,4111111111111111x\n2,4222222222222222x\n",
    );
    let step = ChunkStep::new("cards", pass_through::<Line>())
        .chunk(1)
        .skip(Errors::any())
        .skip_limit(1)
        .sensitive();
    let test = place.test();
    test.run_step(step.read(CsvReader::new(input)).write(Discard))
        .unwrap_err();
    let stored =
        serde_json::to_string(&(test.skips().unwrap(), test.execution().unwrap())).unwrap();
    assert!(
        stored.contains("column `cents`") && !stored.contains("4111") && !stored.contains("4222"),
        "{stored}"
    );
}

/// Passes on each method of `Writer`, with the effects that it is given.
struct Wrapped<W>(W, Option<Effects>);

impl<T, W: Writer<T>> Writer<T> for Wrapped<W> {
    type Checkpoint = W::Checkpoint;

    fn effects(&self) -> Effects {
        self.1.unwrap_or(self.0.effects())
    }

    fn write(&mut self, items: &[T], chunk: &mut Chunk) -> Result<()> {
        self.0.write(items, chunk)
    }

    fn checkpoint(&mut self, flush: bool) -> Result<W::Checkpoint> {
        self.0.checkpoint(flush)
    }

    fn open(
        &mut self,
        checkpoint: Option<W::Checkpoint>,
        setup: &batch_runtime::WriteSetup,
    ) -> Result<()> {
        self.0.open(checkpoint, setup)
    }

    fn mark(&mut self) {
        self.0.mark();
    }

    fn undo(&mut self) {
        self.0.undo();
    }

    fn finish(&mut self, summary: &Summary) -> Result<()> {
        self.0.finish(summary)
    }

    fn publish(&mut self) -> Result<()> {
        self.0.publish()
    }

    fn database(&self) -> Result<Option<&std::path::Path>> {
        self.0.database()
    }
}

#[step(chunk = 3, retry = Transient, skip = ParseError, skip_limit = 1)]
fn three_lines(order: &u32, #[state] orders: &mut u32) -> Vec<Line> {
    *orders += 1;
    (1..=3)
        .map(|cents| Line {
            order: *order,
            cents,
        })
        .collect()
}

/// A service that is busy at the first call for each line, and with `refuses` never takes the last
/// of order 2.
fn service(sent: &RefCell<Vec<(u32, i64)>>, refuses: bool) -> impl Writer<Line> {
    let mut seen = std::collections::HashSet::new();
    FnWriter::new(move |line: &Line, _| match (line.order, line.cents) {
        (2, 3) if refuses => Err(ParseError::new("refused").into()),
        line if seen.insert(line) => Err(Transient::new("busy").into()),
        line => {
            sent.borrow_mut().push(line);
            Ok(())
        }
    })
}

#[test]
fn a_wrapped_tee_of_a_table_a_file_and_a_service_loses_and_repeats_nothing() {
    for refuses in [false, true] {
        let place = Place::sqlite();
        place.execute(r#"CREATE TABLE t ("order" INT, cents INT)"#);
        let sent = RefCell::default();
        let undoable = Tee::new(
            TableWriter::new("t"),
            CsvWriter::new(place.path("out.csv")).no_header(),
        );
        let writer = Wrapped(Tee::new(undoable, service(&sent, refuses)), None);
        let report = place
            .test()
            .run_step(
                three_lines::step()
                    .flatten()
                    .read(IterReader::new(1..=4))
                    .write(writer),
            )
            .unwrap();

        let all = (1..=4).flat_map(|order| (1..=3).map(move |cents| (order, cents)));
        let kept: Vec<(u32, i64)> = all
            .clone()
            .filter(|(order, _)| !refuses || *order != 2)
            .collect();
        assert_eq!(place.query::<(u32, i64)>("SELECT * FROM t"), kept);
        assert_eq!(
            place.read("out.csv"),
            kept.iter()
                .map(|(order, cents)| format!("{order},{cents}\n"))
                .collect::<String>()
        );
        assert_eq!(
            sent.take(),
            all.filter(|line| !refuses || *line != (2, 3))
                .collect::<Vec<_>>()
        );
        assert_eq!(report.state, 4 - u32::from(refuses));
    }
}

#[test]
fn a_table_behind_a_writer_that_calls_itself_external_loses_no_row() {
    let place = Place::sqlite();
    place.execute(r#"CREATE TABLE t ("order" INT, cents INT)"#);
    let sent = RefCell::default();
    let writer = Wrapped(
        Tee::new(TableWriter::new("t"), service(&sent, false)),
        Some(Effects::External),
    );
    let step = three_lines::step().flatten();
    place
        .test()
        .run_step(step.read(IterReader::new(1..=4)).write(writer))
        .unwrap();
    assert_eq!(
        (
            place.one::<u32>("SELECT count(*) FROM t"),
            sent.take().len()
        ),
        (12, 12)
    );
}

#[test]
fn a_wrapper_does_not_hide_that_two_writers_name_different_databases() {
    let place = Place::sqlite();
    let other = Place::sqlite();
    other.execute(
        r#"CREATE TABLE a ("order" INT, cents INT); CREATE TABLE b ("order" INT, cents INT)"#,
    );
    let at_home = Wrapped(
        Tee::new(TableWriter::new("a"), CsvWriter::new(place.path("out.csv"))),
        None,
    );
    let writer = Tee::new(at_home, TableWriter::new("b").database(&other.url));
    let error = place
        .test()
        .run_step(
            ChunkStep::new("tee", pass_through())
                .read(lines(&[1]))
                .write(writer),
        )
        .unwrap_err();
    assert_has(error, &["different databases"]);
    assert_eq!(other.one::<u32>("SELECT count(*) FROM a"), 0);
}
