use std::fmt::Debug;

use super::{PLANNED, expect, expect_equal, expect_planned};
use crate::testing::{Collector, Sweep, TestJob};
use crate::{
    Access, ChunkStep, Context, Db, Errors, ParseError, ReadSetup, Reader, Result, SkipLimit,
    Transient, by_ref, pass_through,
};

/// Checks that a reader gives `expected`, each item once, in chunks of any size, through a failure
/// at each record and each commit, and after an outage. It does so bare and behind a wrapper.
///
/// A `ParseError` is skipped, so put a bad record among the good ones: the reader must go on after
/// it, and give it once.
///
/// `make` is called for each run. Its `TestJob` is the same for a restart and new for each trial,
/// so it should create its input there unless it exists. Keep the input to a dozen records or so.
///
/// ```
/// use batch_runtime::{prelude::*, testing::check_reader};
///
/// check_reader(|_| Ok(IterReader::new(1..=3)), &[1, 2, 3])?;
/// # Ok::<(), Error>(())
/// ```
///
/// # Errors
///
/// The first trial that the reader fails, with what was expected and what was found.
pub fn check_reader<R>(make: impl Fn(&TestJob) -> Result<R>, expected: &[R::Item]) -> Result<()>
where
    R: Reader<Item: Clone + PartialEq + Debug>,
{
    check_restarts(&make, expected)?;
    let wrapped = |test: &TestJob, outage_at| {
        Ok(Wrapper {
            inner: make(test)?,
            outage_at,
            calls: 0,
        })
    };
    check_restarts(&|test| wrapped(test, None), expected).context("behind a wrapper")?;
    for at in 0..=expected.len() {
        let test = TestJob::new()?;
        let items = Collector::new();
        let step = ChunkStep::new("read", pass_through())
            .chunk(3)
            .skip(Errors::of::<ParseError>())
            .skip_limit(SkipLimit::Unlimited)
            .retry(Errors::of::<Transient>());
        test.run_step(step.read(wrapped(&test, Some(at))?).write(items.clone()))
            .and_then(|_| expect_equal(&items.items()[..], expected))
            .with_context(|| format!("when opened again after item {at}"))?;
    }
    Ok(())
}

fn check_restarts<R>(make: &dyn Fn(&TestJob) -> Result<R>, expected: &[R::Item]) -> Result<()>
where
    R: Reader<Item: Clone + PartialEq + Debug>,
{
    let run =
        |test: &TestJob, items: &Collector<R::Item>, chunk: usize, fails_at: Option<usize>| {
            let seen = std::cell::Cell::new(0);
            let function =
                by_ref(
                    |item: &R::Item, _| match Some(seen.replace(seen.get() + 1)) == fails_at {
                        true => Err(PLANNED.into()),
                        false => Ok(Some(item.clone())),
                    },
                );
            test.run_step(
                ChunkStep::new("read", function)
                    .chunk(chunk)
                    .skip(Errors::of::<ParseError>())
                    .skip_limit(SkipLimit::Unlimited)
                    .read(make(test)?)
                    .write(items.clone()),
            )
        };
    let mut skipped = None;
    for chunk in [1, 3, 1000] {
        for fails_at in (0..expected.len()).map(Some).chain([None]) {
            let test = TestJob::new()?;
            let items = Collector::new();
            fails_at
                .map_or(Ok(()), |_| {
                    expect_planned(run(&test, &items, chunk, fails_at))
                })
                .and_then(|()| run(&test, &items, chunk, None))
                .and_then(|report| {
                    expect_equal(&items.items()[..], expected)?;
                    expect_equal(&report.skipped, skipped.get_or_insert(report.skipped))
                        .context("in the number of bad records")
                })
                .with_context(|| {
                    format!("in chunks of {chunk}, with a failure at item {fails_at:?}")
                })?;
        }
    }
    let items = Collector::new();
    Sweep::new(|test| run(test, &items, 3, None))
        .check(|_| expect_equal(&items.items()[..], expected))
        .map(drop)
}

/// Passes on only what it must, has an outage before one of its reads, and checks what a step takes
/// on trust.
struct Wrapper<R> {
    inner: R,
    outage_at: Option<usize>,
    calls: usize,
}

impl<R: Reader> Reader for Wrapper<R> {
    type Item = R::Item;
    type Checkpoint = R::Checkpoint;

    fn open(&mut self, checkpoint: Option<R::Checkpoint>, setup: &mut ReadSetup<'_>) -> Result<()> {
        self.inner.open(checkpoint, setup)
    }

    fn read(&mut self) -> Result<Option<R::Item>> {
        if self.outage_at.take_if(|at| *at == self.calls).is_some() {
            return Err(Transient::outage(PLANNED).into());
        }
        self.calls += 1;
        let item = self.inner.read()?;
        let progress = self.inner.progress();
        expect(
            progress.is_none_or(|part| part.is_nan() || (0.0..=1.0).contains(&part)),
            "its progress is not from 0 to 1",
        )?;
        Ok(item)
    }

    fn checkpoint(&mut self) -> R::Checkpoint {
        self.inner.checkpoint()
    }

    fn access(&self) -> Access {
        self.inner.access()
    }

    fn fetch(&mut self, db: &Db, count: usize) -> Result<()> {
        self.inner.fetch(db, count)
    }
}
