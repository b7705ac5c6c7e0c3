//! Draws inputs, chunk sizes, limits, faults and restarts, and compares each launch with a plain
//! model.

use std::collections::HashMap;
use std::sync::Mutex;

use batch_runtime::testing::TestJob;
use batch_runtime::{Chunk, Effects, Processor, by_ref, prelude::*, stateful_by_ref};
use fastrand::Rng;
use serde::Serialize;

use crate::support::{Place, tests_on};

tests_on!(memory, sqlite, postgres: every_launch_agrees_with_the_model);

#[derive(Debug, Clone, Copy, PartialEq)]
enum Fate {
    Good,
    Filtered,
    /// Fails in this phase with an error that is skipped.
    Bad(Phase),
    /// Fails once in this phase with an error that is retried.
    Flaky(Phase),
    /// Fails the step, until the launch after that.
    Fatal(Phase),
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Function {
    Plain,
    Stateful,
    Threads,
    #[cfg(feature = "async")]
    Async,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Target {
    Table,
    Naming,
    Silent,
    TableAndFile,
    Outside,
}

#[derive(Debug)]
struct Case {
    /// Each record's fate, and how many outputs it has.
    records: Vec<(Fate, u32)>,
    chunk: usize,
    limit: u64,
    function: Function,
    target: Target,
    partitioned: bool,
    failures: Mutex<HashMap<u32, u32>>,
    sent: Mutex<Vec<(u32, u32)>>,
}

#[derive(Serialize)]
struct Row {
    record: u32,
    part: u32,
    good: bool,
}

impl Case {
    fn draw(rng: &mut Rng) -> Self {
        let target = rng
            .choice([
                Target::Table,
                Target::Naming,
                Target::Silent,
                Target::TableAndFile,
                Target::Outside,
            ])
            .unwrap();
        let trouble = rng.choice([5, 20, 70]).unwrap();
        let fans_out = rng.bool() && target != Target::Outside;
        let count = rng.usize(..90);
        let chunk = rng.choice([1, 2, 5, 13, 100]).unwrap();
        let mut flaky_writes = 0;
        let record = |_| {
            let phase = rng
                .choice([Phase::Read, Phase::Process, Phase::Write])
                .unwrap();
            let user_fails =
                phase != Phase::Write || !matches!(target, Target::Table | Target::TableAndFile);
            let fate = match (rng.u32(..100) < trouble).then(|| rng.u32(..10)) {
                Some(0..2) => Fate::Filtered,
                Some(2..7) => Fate::Bad(phase),
                // A write's attempts are counted for its chunk, so only so many can be survived.
                Some(7..9) if phase != Phase::Read && user_fails && flaky_writes < 2 => {
                    Fate::Flaky(phase)
                }
                Some(9) if user_fails => Fate::Fatal(phase),
                _ => Fate::Good,
            };
            flaky_writes += u32::from(fate == Fate::Flaky(Phase::Write));
            (fate, if fans_out { rng.u32(1..4) } else { 1 })
        };
        let records = (0..count).map(record).collect();
        let functions = [
            Function::Plain,
            Function::Stateful,
            Function::Threads,
            #[cfg(feature = "async")]
            Function::Async,
        ];
        let function = rng.choice(functions).unwrap();
        let limit = rng.u64(..30);
        let partitioned = rng.u32(..5) == 0;
        Self {
            records,
            chunk,
            limit,
            function,
            target,
            partitioned,
            failures: Mutex::default(),
            sent: Mutex::default(),
        }
    }

    fn strike(&self, record: u32, phase: Phase) -> Result<()> {
        let is_first_time = || self.failures.lock().unwrap().insert(record, 0).is_none();
        match self.records[record as usize - 1].0 {
            Fate::Bad(own) if own == phase => Err(ParseError::new("bad").into()),
            Fate::Flaky(own) if own == phase && is_first_time() => {
                Err(Transient::new("flaky").into())
            }
            Fate::Fatal(own) if own == phase => Err("fatal".into()),
            _ => Ok(()),
        }
    }

    fn process(&self, record: u32) -> Result<Option<Vec<Row>>> {
        self.strike(record, Phase::Process)?;
        let (fate, outputs) = self.records[record as usize - 1];
        let row = |part| Row {
            record,
            part,
            good: fate != Fate::Bad(Phase::Write) || part + 1 < outputs,
        };
        Ok((fate != Fate::Filtered).then(|| (0..outputs).map(row).collect()))
    }

    fn launch(&self, test: &TestJob) -> Result<u64> {
        let plain = || by_ref(|record: &u32, _| self.process(*record));
        let counting = || {
            stateful_by_ref(|record: &u32, _, db, sum: &mut u64| {
                *sum += u64::from(*record);
                db.execute("INSERT INTO calls VALUES (?)", record)?;
                self.process(*record)
            })
        };
        match self.function {
            Function::Plain => self
                .launch_with(test, || ChunkStep::new("step", plain()))
                .map(|_| 0),
            Function::Stateful => self
                .launch_with(test, || ChunkStep::new("step", counting()))
                .map(|sums| sums.iter().sum()),
            Function::Threads => self
                .launch_with(test, || ChunkStep::new("step", plain()).threads(3))
                .map(|_| 0),
            #[cfg(feature = "async")]
            Function::Async => {
                let function = async |record: &u32, _: &StepContext| {
                    for _ in 0..record % 3 {
                        tokio::task::yield_now().await;
                    }
                    self.process(*record)
                };
                self.launch_with(test, || {
                    ChunkStep::new("step", batch_runtime::async_by_ref(function)).concurrency(4)
                })
                .map(|_| 0)
            }
        }
    }

    fn launch_with<'a, P>(
        &'a self,
        test: &TestJob,
        start: impl Fn() -> ChunkStep<'a, P> + Sync,
    ) -> Result<Vec<P::State>>
    where
        P: Processor<In = u32, Out = Vec<Row>>,
    {
        let step = |(first, last): (u32, u32)| {
            let reader = IterReader::fallible(
                (first..=last).map(|record| self.strike(record, Phase::Read).map(|()| record)),
            );
            let skipped = Errors::of::<ParseError>().or(Errors::of::<ConstraintViolation>());
            start()
                .flatten()
                .chunk(self.chunk)
                .skip(skipped)
                .skip_limit(self.limit)
                .retry(Errors::of::<Transient>())
                .read(reader)
        };
        macro_rules! run {
            ($writer:expr) => {{
                let writer = $writer;
                match self.partitioned {
                    true => test
                        .run_step(Partitioned::new(
                            "step",
                            Plan::of(self.parts().into_iter().enumerate()),
                            |(index, part)| step(part).write(writer(index)),
                        ))
                        .map(|report| report.state),
                    false => test
                        .run_step(step(self.parts()[0]).write(writer(0)))
                        .map(|report| vec![report.state]),
                }
            }};
        }
        match self.target {
            Target::Table => run!(|_| TableWriter::new("results")),
            Target::TableAndFile => run!(|index| Tee::new(
                CsvWriter::new(test.path(&format!("{index}.csv"))).no_header(),
                TableWriter::new("results")
            )),
            _ => run!(|_| Own(self)),
        }
    }

    fn parts(&self) -> Vec<(u32, u32)> {
        let count = self.records.len() as u32;
        if self.partitioned {
            vec![
                (1, count / 3),
                (count / 3 + 1, count / 2),
                (count / 2 + 1, count),
            ]
        } else {
            vec![(1, count)]
        }
    }

    /// How far one launch of an unpartitioned step gets.
    fn expected_end(&self) -> usize {
        let mut skips = 0;
        let passes = |chunk: &&[(Fate, u32)]| {
            skips += chunk
                .iter()
                .filter(|(fate, _)| matches!(fate, Fate::Bad(_)))
                .count() as u64;
            skips <= self.limit && !chunk.iter().any(|(fate, _)| matches!(fate, Fate::Fatal(_)))
        };
        self.records
            .chunks(self.chunk)
            .take_while(passes)
            .map(<[_]>::len)
            .sum()
    }

    /// Checks all that is stored against the records that the repository says are committed.
    fn check(&self, test: &TestJob, state: Option<u64>) {
        let steps = test.execution().unwrap().steps;
        let db = test.db().unwrap();
        let read = |index: usize| {
            steps
                .iter()
                .find(|step| !self.partitioned || step.name == format!("step#{index}"))
                .unwrap()
                .read as u32
        };
        let committed: Vec<u32> = self
            .parts()
            .iter()
            .enumerate()
            .flat_map(|(index, (first, _))| *first..first + read(index))
            .collect();
        if !self.partitioned {
            assert_eq!(committed.len(), self.expected_end());
        }
        let fate = |record: &u32| self.records[*record as usize - 1].0;
        let (skipped, kept): (Vec<u32>, Vec<u32>) = committed
            .iter()
            .partition(|record| matches!(fate(record), Fate::Bad(_)));
        let (filtered, written): (Vec<u32>, Vec<u32>) = kept
            .iter()
            .partition(|record| fate(record) == Fate::Filtered);
        let rows: Vec<(u32, u32)> = written
            .iter()
            .flat_map(|record| {
                (0..self.records[*record as usize - 1].1).map(|part| (*record, part))
            })
            .collect();

        assert!(skipped.len() as u64 <= self.limit);
        assert_eq!(
            [
                steps[0].read,
                steps[0].written,
                steps[0].filtered,
                steps[0].skipped
            ],
            [&committed, &written, &filtered, &skipped].map(|list| list.len() as u64)
        );
        let phases: Vec<Fate> = test
            .skips()
            .unwrap()
            .iter()
            .map(|skip| Fate::Bad(skip.phase))
            .collect();
        assert_eq!(phases, skipped.iter().map(fate).collect::<Vec<_>>());
        if self.target == Target::Outside {
            // Within a launch nothing is sent twice. What a failed chunk sent is sent again by the
            // next.
            let mut sent = std::mem::take(&mut *self.sent.lock().unwrap());
            sent.sort();
            assert!(sent.windows(2).all(|pair| pair[0] != pair[1]), "{sent:?}");
            sent.retain(|row| committed.contains(&row.0));
            for row in sent {
                db.execute("INSERT INTO results VALUES (?, ?, TRUE)", row)
                    .unwrap();
            }
        }
        assert_eq!(
            db.query::<(u32, u32)>("SELECT record, part FROM results ORDER BY 1, 2", ())
                .unwrap(),
            rows
        );
        if self.function == Function::Stateful {
            assert_eq!(
                db.query::<u32>("SELECT record FROM calls ORDER BY 1", ())
                    .unwrap(),
                kept
            );
            assert!(
                state.is_none_or(
                    |sum| sum == kept.iter().map(|record| u64::from(*record)).sum::<u64>()
                )
            );
        }
        if self.target == Target::TableAndFile && state.is_some() {
            let text: String = (0..self.parts().len())
                .map(|index| std::fs::read_to_string(test.path(&format!("{index}.csv"))).unwrap())
                .collect();
            assert_eq!(
                text,
                rows.iter()
                    .map(|(record, part)| format!("{record},{part},true\n"))
                    .collect::<String>()
            );
        }
    }

    /// Mends one cause of failure.
    fn mend(&mut self) {
        match self
            .records
            .iter_mut()
            .find(|(fate, _)| matches!(fate, Fate::Fatal(_)))
        {
            Some((fate, _)) => *fate = Fate::Good,
            None => self.limit += 9,
        }
    }
}

struct Own<'a>(&'a Case);

impl Writer<Row> for Own<'_> {
    type Checkpoint = ();

    fn effects(&self) -> Effects {
        if self.0.target == Target::Outside {
            Effects::External
        } else {
            Effects::Database
        }
    }

    fn write(&mut self, rows: &[Row], chunk: &mut Chunk) -> Result<()> {
        for (index, row) in rows.iter().enumerate() {
            if self.0.target != Target::Outside {
                chunk.db().execute(
                    "INSERT INTO results VALUES (?, ?, TRUE)",
                    (row.record, row.part),
                )?;
            }
            match self.0.strike(row.record, Phase::Write) {
                Err(error) if self.0.target == Target::Naming => {
                    return Err(chunk.blame(index, error));
                }
                struck => struck?,
            }
            self.0.sent.lock().unwrap().push((row.record, row.part));
        }
        Ok(())
    }

    fn checkpoint(&mut self, _: bool) -> Result<()> {
        Ok(())
    }
}

fn every_launch_agrees_with_the_model(kind: &Place) {
    for seed in 0..if kind.url == ":memory:" { 400 } else { 60 } {
        let mut case = Case::draw(&mut Rng::with_seed(seed));
        let place = kind.another();
        place.execute(
            "CREATE TABLE results (record INT, part INT, good BOOLEAN CHECK (good)); CREATE TABLE \
             calls (record INT)",
        );
        let test = place.test();
        for launch in 0.. {
            let result = case.launch(&test);
            println!("seed {seed}, launch {launch}: {result:?}");
            case.check(&test, result.as_ref().ok().copied());
            if result.is_ok() {
                break;
            }
            assert!(launch < 40, "{case:?}");
            case.mend();
        }
    }
}
