//! Threads, async calls, branches side by side, and partitions.

use std::sync::Barrier;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use batch_runtime::testing::{Collector, TestJob};
use batch_runtime::{KeyRange, Slice, by_ref, pass_through, prelude::*};
use serde::{Deserialize, Serialize};

use crate::support::{Place, assert_has, entries_csv, tests_on};

tests_on!(memory, sqlite, postgres: only_the_range_that_failed_runs_again_with_its_stored_bounds, the_skip_limit_covers_all_partitions, a_restart_repeats_only_the_branch_that_failed);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Row {
    id: u32,
}

#[test]
fn threads_work_at_once_and_keep_the_order() {
    #[step(chunk = 40, threads = 4, retry = Transient, skip = ParseError, skip_limit = 9)]
    fn double(n: u32, context: &StepContext, together: &Barrier) -> Result<Option<u32>> {
        assert_eq!(context.record_number(), u64::from(n) + 1);
        match (n % 40, context.attempt()) {
            (0..4, _) => drop(together.wait()),
            (7, 1) => return Err(Transient::new("once").into()),
            (9, _) => return Err(ParseError::new("bad").into()),
            _ => {}
        }
        Ok((n != 11).then_some(n * 2))
    }
    let doubles = Collector::new();
    let together = Barrier::new(4);
    TestJob::new()
        .unwrap()
        .run_step(
            double::step(&together)
                .read(IterReader::new(0..120))
                .write(doubles.clone()),
        )
        .unwrap();
    assert_eq!(
        doubles.items(),
        (0..120)
            .filter(|n| n % 40 != 9 && *n != 11)
            .map(|n| n * 2)
            .collect::<Vec<_>>()
    );
}

#[test]
fn a_panic_on_a_thread_fails_the_step_and_names_its_record() {
    #[step(chunk = 50, threads = 2)]
    fn check(n: u32) {
        assert!(n != 70, "seventy");
    }
    let test = TestJob::new().unwrap();
    assert_has(
        test.run_step(check::step().read(IterReader::new(1..100)).write(Discard))
            .unwrap_err(),
        &["record 70", "seventy"],
    );
    assert_eq!(test.execution().unwrap().steps[0].read, 50);
}

#[cfg(feature = "async")]
mod asynchronous {
    use std::time::Duration;

    use super::*;

    #[test]
    fn calls_overlap_up_to_the_limit_and_a_slow_one_times_out() {
        #[step(chunk = 100, concurrency = 8, timeout = "300ms", retry = Transient, retry_limit = 2, skip = Transient, skip_limit = 1)]
        async fn call(n: u64, in_flight: &AtomicU32, most: &AtomicU32) -> u64 {
            if n == 5 {
                std::future::pending::<()>().await;
            }
            most.fetch_max(in_flight.fetch_add(1, SeqCst) + 1, SeqCst);
            tokio::task::yield_now().await;
            in_flight.fetch_sub(1, SeqCst);
            n
        }
        let test = TestJob::new().unwrap();
        let answers = Collector::new();
        let in_flight = AtomicU32::new(0);
        let most = AtomicU32::new(0);
        test.run_step(
            call::step(&in_flight, &most)
                .read(IterReader::new(0..200))
                .write(answers.clone()),
        )
        .unwrap();
        assert_eq!(
            (answers.items(), most.into_inner()),
            ((0..200).filter(|n| *n != 5).collect(), 8)
        );
        assert_has(
            &test.skips().unwrap()[0].error,
            &["2 attempts", "longer than 300ms"],
        );
    }

    #[test]
    fn a_concurrent_writer_is_sent_a_failed_item_again_only_for_a_retry() {
        let calls = AtomicU32::new(0);
        let send = async |n: &u32, _: &str| {
            if (calls.fetch_add(1, SeqCst), n % 4).1 < 2 {
                Err("no".into())
            } else {
                Ok(())
            }
        };
        let step = ChunkStep::new("send", pass_through())
            .chunk(100)
            .skip(Errors::any())
            .skip_limit(50)
            .read(IterReader::new(0..100));
        let report = TestJob::new()
            .unwrap()
            .run_step(step.write(AsyncWriter::new(send).concurrency(8)))
            .unwrap();
        assert_eq!((report.skipped, calls.into_inner()), (50, 100));
    }

    #[test]
    fn tasklets_writers_and_functions_with_state_may_be_async() {
        #[step]
        async fn first(db: &Db) -> Result<u32> {
            tokio::time::sleep(Duration::from_millis(1)).await;
            db.query_one("SELECT 3", ())
        }
        #[step(chunk = 10, retry = Transient, skip = ParseError, skip_limit = 1)]
        async fn add(n: &u32, #[state] sum: &mut u32) -> u32 {
            *sum += tokio::spawn(std::future::ready(*n)).await.unwrap();
            *n
        }
        let sent = std::sync::Mutex::new(Vec::new());
        let flaky = AtomicU32::new(0);
        let send = async |n: &u32, _: &str| match n {
            4 if flaky.fetch_add(1, SeqCst) == 0 => Err(Transient::new("busy").into()),
            6 => Err(ParseError::new("refused").into()),
            _ => {
                sent.lock().unwrap().push(*n);
                Ok(())
            }
        };
        let run = |job: &Job| {
            let numbers = job.run(first::step())?..8;
            let all_at_once = ChunkStep::new("send", pass_through())
                .retry(Errors::of::<Transient>())
                .skip(Errors::of::<ParseError>())
                .skip_limit(1);
            job.run(
                all_at_once
                    .chunk(10)
                    .read(IterReader::new(numbers.clone()))
                    .write(AsyncWriter::new(send).concurrency(4)),
            )?;
            job.run(
                add::step()
                    .read(IterReader::new(numbers))
                    .write(AsyncWriter::new(send)),
            )
        };
        assert_eq!(
            TestJob::new().unwrap().run(run).unwrap().state,
            3 + 4 + 5 + 7
        );
        assert_eq!(sent.into_inner().unwrap(), [3, 5, 7, 4, 3, 4, 5, 7]);
    }
}

fn a_restart_repeats_only_the_branch_that_failed(place: &Place) {
    let test = place.test();
    let calls = [AtomicU32::new(0), AtomicU32::new(0)];
    let together = Barrier::new(2);
    let branch = |job: &Job, side: usize| {
        job.run(
            Tasklet::new("side", |_, _| match calls[side].fetch_add(1, SeqCst) {
                0 if (together.wait(), side).1 == 1 => Err("no".into()),
                _ => Ok(side),
            })
            .key(side),
        )
    };
    let run = || test.run(|job| job.split(|| branch(job, 0), || branch(job, 1)));
    assert_has(run().unwrap_err(), &["step `side[1]`"]);
    assert_eq!(
        (
            run().unwrap(),
            calls.each_ref().map(|count| count.load(SeqCst))
        ),
        ((0, 1), [1, 2])
    );
}

fn only_the_range_that_failed_runs_again_with_its_stored_bounds(place: &Place) {
    let add = |from: u32, to: u32| {
        place.execute(&format!(
            "INSERT INTO source VALUES {}",
            (from..=to)
                .map(|id| format!("({id})"))
                .collect::<Vec<_>>()
                .join(",")
        ))
    };
    place.execute("CREATE TABLE source (id INT PRIMARY KEY); CREATE TABLE target (id INT)");
    add(1, 400);
    let test = place.test();
    let calls = AtomicU32::new(0);
    let run = |fatal: u32| {
        let part = |range: KeyRange| {
            let count = by_ref(|row: &Row, _| {
                if (calls.fetch_add(1, SeqCst), row.id).1 == fatal {
                    Err("no".into())
                } else {
                    Ok(Some(row.clone()))
                }
            });
            let rows = QueryReader::new("SELECT id FROM source WHERE id BETWEEN :first AND :last")
                .bind(range)
                .unique_key("id");
            ChunkStep::new("copy", count)
                .chunk(10)
                .read(rows)
                .write(TableWriter::new("target"))
        };
        test.run_step(Partitioned::new(
            "copy",
            Plan::key_ranges("source", "id", 4),
            part,
        ))
    };
    assert_has(run(255).unwrap_err(), &["partition 2"]);
    assert_eq!(test.execution().unwrap().steps[0].read, 350);
    add(401, 800);
    calls.store(0, SeqCst);
    assert_eq!(
        (
            run(0).unwrap().written,
            calls.load(SeqCst),
            place.one::<(u32, u32)>("SELECT count(*), max(id) FROM target")
        ),
        (400, 50, (400, 400))
    );
}

fn the_skip_limit_covers_all_partitions(place: &Place) {
    (0..4).for_each(|file| {
        drop(place.write(
            &format!("{file}.csv"),
            format!("id\n1\nx{file}\n2\ny{file}\n"),
        ))
    });
    let test = place.test();
    let run = |limit: SkipLimit| {
        let part = |file| {
            ChunkStep::new("read", pass_through::<Row>())
                .chunk(2)
                .skip(Errors::any())
                .skip_limit(limit)
                .read(CsvReader::new(file))
                .write(Discard)
        };
        test.run(|job| {
            job.run(Partitioned::new("read", Plan::files(place.path("*.csv")), part).workers(4))
                .and_then(|report| job.pause("look").map(|()| report))
        })
    };
    assert_has(run(5.into()).unwrap_err(), &["skip limit of 5"]);
    assert_eq!(test.skips().unwrap().len(), 5);
    assert_has(
        run(SkipLimit::Percent(49.0)).unwrap_err(),
        &["8 of 16 records"],
    );
    run(8.into()).unwrap_err();
    assert_eq!(run(8.into()).unwrap().skipped, 8);
    let mut rejects = Vec::new();
    test.explorer()
        .export_skips(
            test.execution().unwrap().id,
            Some("read"),
            None,
            &mut rejects,
        )
        .unwrap();
    assert_eq!(rejects, b"id\nx0\ny0\nx1\ny1\nx2\ny2\nx3\ny3\n");
}

#[test]
fn slices_never_cut_a_quoted_line_break_and_notice_a_change() {
    let place = Place::sqlite();
    place.execute("CREATE TABLE t (id INT)");
    let text = entries_csv(500, 0)
        .replace(",name ", ",\"\n9,x,9\n")
        .replace("0\n", "0\r\n");
    let text: String = text
        .split_inclusive('\n')
        .map(|line| {
            if line.matches(',').count() == 1 && !line.contains('"') {
                line.replace(',', "\",")
            } else {
                line.to_owned()
            }
        })
        .collect();
    let path = place.write("in.csv", &text);
    let test = place.test();
    let run = |fatal: u32| {
        let part = |slice: Slice| {
            let check = by_ref(move |row: &Row, _| {
                if row.id == fatal {
                    Err("no".into())
                } else {
                    Ok(Some(row.clone()))
                }
            });
            ChunkStep::new("copy", check)
                .chunk(10)
                .read(CsvReader::new(&path).slice(slice))
                .write(TableWriter::new("t"))
        };
        test.run_step(Partitioned::new(
            "copy",
            Plan::slices(CsvReader::<Row>::new(&path), 7),
            part,
        ))
    };
    assert_has(run(333).unwrap_err(), &["line 998"]);
    place.write("in.csv", text.replace("\n350\",350", "\n350\",351"));
    assert_has(run(0).unwrap_err(), &["has changed since it was divided"]);
    place.write("in.csv", &text);
    assert_eq!(
        place.query::<u32>("SELECT count(*) - count(DISTINCT id) FROM t"),
        [0]
    );

    let fresh = Place::sqlite();
    fresh.execute("CREATE TABLE t (id INT)");
    let part = |slice: Slice| {
        ChunkStep::new("copy", pass_through::<Row>())
            .read(CsvReader::new(&path).slice(slice))
            .write(TableWriter::new("t"))
    };
    assert_eq!(
        fresh
            .test()
            .run_step(Partitioned::new(
                "copy",
                Plan::slices(CsvReader::<Row>::new(&path), 7),
                part
            ))
            .unwrap()
            .state
            .len(),
        7
    );
    assert_eq!(
        fresh.query::<u32>("SELECT id FROM t ORDER BY id"),
        (1..=500).collect::<Vec<_>>()
    );
}
