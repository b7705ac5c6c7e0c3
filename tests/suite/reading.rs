//! Every record of the input is read once: through slices, groups, readers of one's own, and
//! outages.

use std::fs;
use std::io::Write;
use std::sync::Mutex;

use batch_runtime::testing::{Collector, Sweep, TestJob};
use batch_runtime::{Access, ReadSetup, by_ref, pass_through, prelude::*};
use serde::{Deserialize, Serialize};

use crate::support::{Place, Ran, assert_has};

#[derive(Clone, Serialize, Deserialize)]
struct Line {
    order: u32,
    cents: i64,
}

#[test]
fn nothing_is_committed_from_a_slice_whose_bytes_changed() {
    let place = Place::sqlite();
    let text: String = (100_001..=104_000)
        .map(|order| format!("{order},1000\n"))
        .collect();
    let input = place.write("in.csv", format!("order,cents\n{text}"));
    place.execute(r#"CREATE TABLE lines ("order" INT, cents INT)"#);
    let test = place.test();
    let run = |fails: bool| {
        test.run_step(Partitioned::new(
            "load",
            Plan::slices(CsvReader::<Line>::new(&input), 4),
            |slice| {
                let check = by_ref(move |line: &Line, _| match fails && line.order > 100_300 {
                    true => Err("no".into()),
                    false => Ok(Some(line.clone())),
                });
                ChunkStep::new("load", check)
                    .chunk(100)
                    .read(CsvReader::new(&input).slice(slice))
                    .write(TableWriter::new("lines"))
            },
        ))
    };
    run(true).unwrap_err();
    place.write(
        "in.csv",
        format!("order,cents\n{}", text.replace("100900,1000", "100900,10")),
    );
    assert_has(
        run(false).unwrap_err(),
        &["has changed since it was divided"],
    );
    assert_eq!(place.one::<u32>("SELECT count(*) FROM lines"), 300);

    place.write("in.csv", format!("order,cents\n{text}104001,1000\n"));
    assert_has(
        run(false).unwrap_err(),
        &["has changed since it was divided"],
    );
    assert_eq!(place.one::<u32>("SELECT count(*) FROM lines"), 300);

    place.write("in.csv", format!("order,cents\n{text}"));
    run(false).unwrap();
    assert_eq!(
        place.one::<(u32, u32)>(r#"SELECT count(*), min("order") FROM lines"#),
        (4000, 100_001)
    );
}

#[test]
fn a_file_that_is_changed_in_place_gives_no_record_of_its_new_bytes() {
    let place = Place::memory();
    let input = place.write("in.txt", "old\n".repeat(2_000_000));
    let lines = Collector::new();
    let overwrite = by_ref(|line: &String, context| {
        if context.record_number() == 1 {
            fs::OpenOptions::new()
                .write(true)
                .open(&input)?
                .write_all("new\n".repeat(2_000_000).as_bytes())?;
        }
        Ok((line != "old").then(|| line.clone()))
    });
    let step = ChunkStep::new("read", overwrite)
        .chunk(1000)
        .read(LineReader::new(&input))
        .write(lines.clone());
    assert_has(
        place.test().run_step(step).unwrap_err(),
        &["changed while it was being read"],
    );
    assert_eq!(lines.items(), [""; 0]);
}

fn totals<R: Reader<Item = Vec<Line>>>(orders: R) -> impl batch_runtime::Step<Output = StepReport> {
    let total = by_ref(|lines: &Vec<Line>, _| {
        Ok(Some(Line {
            order: lines[0].order,
            cents: lines.iter().map(|line| line.cents).sum(),
        }))
    });
    let step = ChunkStep::new("total", total)
        .chunk(3)
        .skip(Errors::of::<ParseError>())
        .skip_limit(SkipLimit::Unlimited);
    step.read(orders).write(TableWriter::new("totals"))
}

fn total_in_slices(test: &TestJob, count: usize) -> Result<(u64, u64)> {
    let input = test.path("in.csv");
    let step = Partitioned::new(
        "total",
        Plan::slices(CsvReader::<Line>::new(&input), count),
        |slice| {
            totals(
                CsvReader::new(&input)
                    .slice(slice)
                    .group_by(|line: &Line| line.order),
            )
        },
    );
    test.run_step(step.workers(1))
        .map(|report| (report.read, report.skipped))
}

/// Orders of 1 to 30 lines, a few of them unreadable.
fn prepare_orders(test: &TestJob, seed: u64) -> Result<()> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut text = "order,cents\n".to_owned();
    for order in 0..rng.u32(1..12) {
        for _ in 0..if rng.u8(..5) == 0 {
            rng.u8(1..30)
        } else {
            rng.u8(1..3)
        } {
            text += &if rng.u8(..25) == 0 {
                "x,y\n".to_owned()
            } else {
                format!("{order},{}\n", rng.u8(..))
            };
        }
    }
    fs::write(test.path("in.csv"), text)?;
    test.db()?
        .execute_batch(r#"CREATE TABLE totals ("order" INT, cents INT)"#)
}

fn stored_totals(test: &TestJob) -> Result<Vec<(u32, i64)>> {
    test.db()?.query("SELECT * FROM totals ORDER BY 1, 2", ())
}

#[test]
fn a_group_belongs_to_one_slice() {
    for seed in 0..60 {
        let whole = TestJob::new().unwrap();
        prepare_orders(&whole, seed).unwrap();
        let report = whole
            .run_step(totals(
                CsvReader::new(whole.path("in.csv")).group_by(|line: &Line| line.order),
            ))
            .unwrap();
        let sliced = TestJob::new().unwrap();
        prepare_orders(&sliced, seed).unwrap();
        assert_eq!(
            total_in_slices(&sliced, 2 + seed as usize % 11).unwrap(),
            (report.read, report.skipped),
            "{seed}"
        );
        assert_eq!(
            stored_totals(&sliced).unwrap(),
            stored_totals(&whole).unwrap(),
            "{seed}"
        );
    }
    Sweep::new(|test| total_in_slices(test, 3))
        .setup(|test| prepare_orders(test, 3))
        .check(stored_totals)
        .unwrap();
}

/// Reads one reader and then another, and on a restart opens only what is left.
struct Both(LineReader, LineReader, bool);

type Position = <LineReader as Reader>::Checkpoint;

impl Reader for Both {
    type Item = String;
    type Checkpoint = (Option<Position>, Position);

    fn open(&mut self, checkpoint: Option<Self::Checkpoint>, setup: &mut ReadSetup) -> Result<()> {
        let (first, second) = checkpoint.unzip();
        self.2 = matches!(first, Some(None));
        if !self.2 {
            self.0.open(first.flatten(), setup)?;
        }
        self.1.open(second, setup)
    }

    fn read(&mut self) -> Result<Option<String>> {
        let line = if self.2 { None } else { self.0.read()? };
        self.2 = line.is_none();
        line.map_or_else(|| self.1.read(), |line| Ok(Some(line)))
    }

    fn checkpoint(&mut self) -> Self::Checkpoint {
        ((!self.2).then(|| self.0.checkpoint()), self.1.checkpoint())
    }
}

#[test]
fn two_patterns_in_one_reader_each_keep_their_own_files() {
    let run = |test: &TestJob| {
        let both = Both(
            LineReader::new(test.path("a*")).glob(),
            LineReader::new(test.path("b*")).glob(),
            false,
        );
        test.run_step(
            ChunkStep::new("read", pass_through())
                .chunk(1)
                .read(both)
                .write(LineWriter::new(test.path("out"))),
        )
    };
    let setup = |test: &TestJob| {
        Ok(["a1", "a2", "b1", "b2"]
            .iter()
            .try_for_each(|name| fs::write(test.path(name), name))?)
    };
    let observe = |test: &TestJob| {
        assert_eq!(fs::read_to_string(test.path("out"))?, "a1\na2\nb1\nb2\n");
        Ok(())
    };
    Sweep::new(run).setup(setup).check(observe).unwrap();
}

/// Counts to 700, with an outage before each number in the list.
struct Flaky<'a> {
    next: u32,
    outages: &'a Mutex<Vec<u32>>,
    access: Access,
}

impl Reader for Flaky<'_> {
    type Item = u32;
    type Checkpoint = u32;

    fn open(&mut self, checkpoint: Option<u32>, _: &mut ReadSetup) -> Result<()> {
        self.next = checkpoint.unwrap_or(0);
        Ok(())
    }

    fn read(&mut self) -> Result<Option<u32>> {
        if self
            .outages
            .lock()
            .unwrap()
            .pop_if(|at| *at == self.next)
            .is_some()
        {
            return Err(Transient::new("the service is away").into());
        }
        self.next += u32::from(self.next <= 700);
        Ok((self.next <= 700).then(|| self.next - 1))
    }

    fn checkpoint(&mut self) -> u32 {
        self.next
    }

    fn access(&self) -> Access {
        self.access
    }
}

#[test]
fn a_readers_outage_is_retried_and_is_no_record() {
    for access in [Access::OnDemand, Access::Ahead] {
        let outages = Mutex::new(vec![700, 450, 450, 400, 7, 0]);
        let reader = || Flaky {
            next: 0,
            outages: &outages,
            access,
        };
        let step = || {
            ChunkStep::new("read", pass_through())
                .chunk(100)
                .skip(Errors::of::<Transient>())
                .skip_limit(9)
        };
        let numbers = Collector::new();
        let retrying = step()
            .retry(Errors::of::<Transient>())
            .read(reader())
            .write(numbers.clone());
        let report = TestJob::new().unwrap().run_step(retrying).unwrap();
        assert_eq!(
            (report.read, report.skipped, numbers.items()),
            (700, 0, Vec::from_iter(0..700))
        );

        outages.lock().unwrap().extend([455, 13]);
        let sizes = Collector::new();
        let grouped =
            ChunkStep::new("read", pass_through::<Vec<u32>>()).retry(Errors::of::<Transient>());
        let grouped = grouped
            .skip(Errors::any())
            .skip_limit(99)
            .map(|group| group.len());
        TestJob::new()
            .unwrap()
            .run_step(
                grouped
                    .read(reader().group_by(|n| n / 10))
                    .write(sizes.clone()),
            )
            .unwrap();
        assert_eq!(sizes.items(), [10; 70]);

        // Without retry it fails the step, and a restart goes on from there.
        outages.lock().unwrap().push(250);
        let test = TestJob::new().unwrap();
        assert_has(
            test.run_step(step().read(reader()).write(Discard))
                .unwrap_err(),
            &["after record 250", "is away"],
        );
        assert_eq!(
            test.run_step(step().read(reader()).write(Discard))
                .unwrap()
                .read,
            700
        );

        outages.lock().unwrap().extend([5; 9]);
        let lasting = step()
            .retry(Errors::of::<Transient>())
            .read(reader())
            .write(Discard);
        assert_has(
            TestJob::new().unwrap().run_step(lasting).unwrap_err(),
            &["gave up after 3 attempts"],
        );
    }
}

#[test]
fn any_number_of_equal_errors_is_skipped_while_the_reader_moves_on() {
    let records = (0..3001).map(|n| {
        if n < 3000 {
            Err(ParseError::new("blank"))
        } else {
            Ok(n)
        }
    });
    let step = ChunkStep::new("read", pass_through())
        .skip(Errors::any())
        .skip_limit(SkipLimit::Unlimited);
    let report = TestJob::new()
        .unwrap()
        .run_step(step.read(IterReader::fallible(records)).write(Discard))
        .unwrap();
    assert_eq!((report.skipped, report.written), (3000, 1));
}

#[cfg(target_os = "linux")]
#[test]
fn large_records_end_a_chunk_early_and_a_large_group_is_refused() {
    let place = Place::sqlite();
    let line = zstd::encode_all(("x".repeat(8 << 20) + "\n").as_bytes(), 1).unwrap();
    place.write("in.zst", line.repeat(100));
    // 800 MiB of records, in 500 MiB of memory.
    let capped = |arguments: &str| {
        let mut command = std::process::Command::new("sh");
        command.args([
            "-c",
            &format!("ulimit -d 512000 -t 100; exec \"$0\" {arguments}"),
            env!("CARGO_BIN_EXE_test-app"),
        ]);
        Ran::of(
            command
                .current_dir(place.path(""))
                .env("BATCH_DATABASE", &place.url),
        )
    };
    let step = capped("run lengths --input in.zst --json").exits(0).json()["steps"][0].take();
    assert_eq!((&step["read"], &step["commits"]), (&100.into(), &25.into()));
    capped("run lengths --input in.zst --grouped")
        .exits(1)
        .says(&["more than 134217728 bytes", ".max_group_size("]);
}

#[test]
fn an_iterator_that_cannot_be_the_same_is_refused_at_a_restart() {
    fn run(
        test: &TestJob,
        items: impl Iterator<Item = u32> + Send,
        fails: bool,
    ) -> Result<StepReport> {
        let check = by_ref(|_: &u32, context| {
            if fails && context.record_number() == 25 {
                Err("no".into())
            } else {
                Ok(Some(()))
            }
        });
        test.run_step(
            ChunkStep::new("send", check)
                .chunk(10)
                .read(IterReader::new(items))
                .write(Discard),
        )
    }
    let test = TestJob::new().unwrap();
    run(&test, 0..100, true).unwrap_err();
    assert_has(
        run(&test, 20..100, false).unwrap_err(),
        &["had 100 items", "earlier step"],
    );
    let unordered: std::collections::HashSet<u32> = (0..100).collect();
    assert_has(
        run(&test, unordered.into_iter(), false).unwrap_err(),
        &["another order"],
    );
    assert_eq!(run(&test, 0..100, false).unwrap().written, 100);
}

#[test]
fn a_file_that_one_step_has_checked_is_the_file_that_the_next_reads() {
    for is_changed_by_a_step in [false, true] {
        let place = Place::sqlite();
        let job = JobDefinition::new("post", move |job| {
            let input: std::path::PathBuf = job.parameter("input")?;
            let read = |name| {
                ChunkStep::new(name, pass_through())
                    .read(LineReader::new(&input))
                    .write(Discard)
            };
            job.run(read("check"))?;
            job.run(Tasklet::new("prepare", |_, _| {
                Ok(is_changed_by_a_step
                    .then(|| fs::write(&input, "a\nb\n"))
                    .transpose()?)
            }))?;
            job.pause("approval")?;
            job.run(read("post")).map(drop)
        });
        let job = job.param(batch_runtime::Param::new::<std::path::PathBuf>("input"));
        let request = JobRequest::of(job).path("input", place.write("in.txt", "a\n"));
        let test = place.test();
        test.launch(request.clone()).unwrap_err();
        if is_changed_by_a_step {
            assert_eq!(test.launch(request).unwrap().step("post").unwrap().read, 2);
            continue;
        }
        place.write("in.txt", "a\nunchecked\n");
        for _ in 0..2 {
            assert_has(
                test.launch(request.clone()).unwrap_err(),
                &["has changed since step `check` read it"],
            );
        }
        assert_eq!(
            test.launch(request.set("post.resume=record"))
                .unwrap()
                .step("post")
                .unwrap()
                .read,
            2
        );
    }
}

/// Gives the numbers below 70, in pages of seven or one by one. Then an outage moves it past a
/// number.
struct Pages<'a> {
    next: u32,
    outages: Vec<u32>,
    calls: &'a Mutex<Vec<&'static str>>,
    by_chunk: bool,
}

impl Reader for Pages<'_> {
    type Item = u32;
    type Checkpoint = u32;

    fn open(&mut self, checkpoint: Option<u32>, _: &mut ReadSetup) -> Result<()> {
        self.calls.lock().unwrap().push("open");
        self.next = checkpoint.unwrap_or(0);
        Ok(())
    }

    fn read(&mut self) -> Result<Option<u32>> {
        self.next += 1;
        match self.outages.pop_if(|at| *at < self.next) {
            Some(_) => Err(Transient::outage("the connection is gone").into()),
            None => Ok((self.next <= 70).then(|| self.next - 1)),
        }
    }

    fn read_chunk(&mut self, chunk: &mut batch_runtime::ReadChunk<u32>) -> Result<()> {
        if !self.by_chunk {
            return chunk.read_each(self);
        }
        while !chunk.is_full() {
            if self.outages.pop_if(|at| *at <= self.next).is_some() {
                return Err(Transient::outage("the connection is gone").into());
            }
            (self.next..self.next + 7).for_each(|n| chunk.push(Ok(n), Default::default()));
            self.next += 7;
            if self.next == 70 {
                chunk.end_input();
            }
        }
        Ok(())
    }

    fn checkpoint(&mut self) -> u32 {
        self.next
    }

    fn close(&mut self) -> Result<()> {
        self.calls.lock().unwrap().push("close");
        if self.outages.is_empty() {
            Ok(())
        } else {
            Err("a page was never asked for".into())
        }
    }
}

#[test]
fn a_reader_is_opened_again_after_an_outage_and_closed_at_the_end() {
    for by_chunk in [false, true] {
        let run = |outages| {
            let calls = Mutex::default();
            let numbers = Collector::new();
            let step = ChunkStep::new("read", pass_through())
                .chunk(10)
                .retry(Errors::of::<Transient>());
            TestJob::new()?.run_step(
                step.read(Pages {
                    next: 0,
                    outages,
                    calls: &calls,
                    by_chunk,
                })
                .write(numbers.clone()),
            )?;
            Ok::<_, Error>((numbers.items(), calls.into_inner().unwrap()))
        };
        assert_eq!(
            run(vec![49, 7]).unwrap(),
            (Vec::from_iter(0..70), vec!["open", "open", "open", "close"])
        );
        assert_has(run(vec![999]).unwrap_err(), &["cannot close the reader"]);
    }
}
