use std::cell::Cell;
use std::fmt::Debug;
use std::path::Path;

use super::{PLANNED, expect_equal, expect_planned};
use crate::testing::{Sweep, TestJob};
use crate::{
    Chunk, ChunkStep, ConstraintViolation, Context, Effects, Error, Errors, IterReader, Result,
    Summary, Transient, WriteSetup, Writer, by_ref,
};

/// Checks that a writer delivers `items` as its [`Effects`] promise: through a failure at each item
/// and each commit, and when a write that it has made is retried or skipped. It does so bare and
/// behind a wrapper. A writer that can undo must deliver each item once, and any other at least
/// once.
///
/// `make` is called for each run. Its `TestJob` is the same for a restart and new for each trial,
/// so it should create its target there unless it exists. `observe` gives what the target holds, in
/// order. The items must differ from each other; five or so are enough.
///
/// ```
/// use batch_runtime::{prelude::*, testing::check_writer};
///
/// check_writer(
///     |test| Ok(LineWriter::new(test.path("out.txt"))),
///     &[1, 2, 3],
///     |test| std::fs::read_to_string(test.path("out.txt"))?.lines().map(|line| Ok(line.parse()?)).collect(),
/// )?;
/// # Ok::<(), Error>(())
/// ```
///
/// # Errors
///
/// The first trial that the writer fails, with what was expected and what was found.
pub fn check_writer<T, W>(
    make: impl Fn(&TestJob) -> Result<W>,
    items: &[T],
    observe: impl Fn(&TestJob) -> Result<Vec<T>>,
) -> Result<()>
where
    T: Clone + PartialEq + Debug + Send + Sync + 'static,
    W: Writer<T>,
{
    let effects = make(&TestJob::new()?)?.effects();
    let holds = |test: &TestJob, expected: &[T]| {
        let mut found = observe(test)?;
        if !effects.can_undo() {
            found = (0..found.len())
                .filter(|at| !found[..*at].contains(&found[*at]))
                .map(|at| found[at].clone())
                .collect();
        }
        expect_equal(&found[..], expected)
    };
    check_restarts(&make, items, &holds)?;
    let wrapped = |test: &TestJob, refuses| {
        Ok(Wrapper {
            inner: make(test)?,
            refuses,
        })
    };
    check_restarts(&|test| wrapped(test, None), items, &holds).context("behind a wrapper")?;

    for item in items {
        let test = TestJob::new()?;
        run(
            &test,
            wrapped(&test, Some((item.clone(), Refusal::Once)))?,
            items,
            None,
        )
        .and_then(|()| holds(&test, items))
        .with_context(|| format!("when the write of {item:?} is retried"))?;
        if effects.can_undo() {
            let test = TestJob::new()?;
            let others: Vec<T> = items
                .iter()
                .filter(|other| *other != item)
                .cloned()
                .collect();
            run(
                &test,
                wrapped(&test, Some((item.clone(), Refusal::Always)))?,
                items,
                None,
            )
            .and_then(|()| holds(&test, &others))
            .with_context(|| format!("when {item:?} is skipped after it was written"))?;
        }
    }
    let test = TestJob::new()?;
    run(&test, make(&test)?, &[], None)
        .and_then(|()| holds(&test, &[]))
        .context("without items")
}

fn check_restarts<T: Clone + Send + Sync + 'static, W: Writer<T>>(
    make: &dyn Fn(&TestJob) -> Result<W>,
    items: &[T],
    holds: &dyn Fn(&TestJob, &[T]) -> Result<()>,
) -> Result<()> {
    for at in 0..items.len() {
        let test = TestJob::new()?;
        expect_planned(run(&test, make(&test)?, items, Some(at)))
            .and_then(|()| run(&test, make(&test)?, items, None))
            .and_then(|()| holds(&test, items))
            .with_context(|| format!("with a failure at item {at}"))?;
    }
    Sweep::new(|test| run(test, make(test)?, items, None))
        .check(|test| holds(test, items))
        .map(drop)
}

fn run<T: Clone + Send + Sync + 'static>(
    test: &TestJob,
    writer: impl Writer<T>,
    items: &[T],
    fails_at: Option<usize>,
) -> Result<()> {
    let seen = Cell::new(0);
    let function = by_ref(
        |item: &T, _| match Some(seen.replace(seen.get() + 1)) == fails_at {
            true => Err(PLANNED.into()),
            false => Ok(Some(item.clone())),
        },
    );
    let step = ChunkStep::new("write", function)
        .chunk(2)
        .retry(Errors::of::<Transient>());
    let step = step.skip(Errors::of::<ConstraintViolation>()).skip_limit(1);
    test.run_step(step.read(IterReader::new(items.to_vec())).write(writer))
        .map(drop)
}

#[derive(Clone, Copy, PartialEq)]
enum Refusal {
    Once,
    Always,
}

/// Passes everything on, and fails a call that has a chosen item in it after the inner writer has
/// taken it.
struct Wrapper<T, W> {
    inner: W,
    refuses: Option<(T, Refusal)>,
}

impl<T: PartialEq, W: Writer<T>> Writer<T> for Wrapper<T, W> {
    type Checkpoint = W::Checkpoint;

    fn effects(&self) -> Effects {
        self.inner.effects()
    }

    fn write(&mut self, items: &[T], chunk: &mut Chunk<'_>) -> Result<()> {
        self.inner.write(items, chunk)?;
        match self
            .refuses
            .as_ref()
            .filter(|(item, _)| items.contains(item))
            .map(|(_, refusal)| *refusal)
        {
            None => Ok(()),
            Some(Refusal::Always) => Err(ConstraintViolation::new(PLANNED).into()),
            Some(Refusal::Once) => {
                self.refuses = None;
                Err(Error::from(Transient::new(PLANNED)))
            }
        }
    }

    fn checkpoint(&mut self, flush: bool) -> Result<W::Checkpoint> {
        self.inner.checkpoint(flush)
    }

    fn open(&mut self, checkpoint: Option<W::Checkpoint>, setup: &WriteSetup<'_>) -> Result<()> {
        self.inner.open(checkpoint, setup)
    }

    fn mark(&mut self) {
        self.inner.mark();
    }

    fn undo(&mut self) {
        self.inner.undo();
    }

    fn finish(&mut self, summary: &Summary<'_>) -> Result<()> {
        self.inner.finish(summary)
    }

    fn publish(&mut self) -> Result<()> {
        self.inner.publish()
    }

    fn database(&self) -> Result<Option<&Path>> {
        self.inner.database()
    }
}
