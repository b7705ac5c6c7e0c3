use std::cell::Cell;
use std::fmt::Debug;
use std::path::{Path, PathBuf};

use batch_runtime::prelude::*;
use batch_runtime::testing::{Collector, TestJob};
use batch_runtime::{Skip, StepExecution, by_value};

/// Of a longer input, only about this many records have a restart after them.
const MAX_RESTARTS: usize = 6;

/// A file in `tests/cases`.
pub fn case(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/cases")
        .join(name)
}

/// A new file in a test's directory.
pub fn file_in(test: &TestJob, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
    let path = test.path(name);
    std::fs::write(&path, bytes).unwrap();
    path
}

/// What a step that skips every `ParseError` made of an input.
#[derive(Debug)]
pub struct Outcome<T> {
    pub items: Vec<T>,
    pub skips: Vec<Skip>,
    pub step: StepExecution,
}

impl<T> Outcome<T> {
    /// Each reason with its count, in the order of the reasons.
    pub fn ignored(&self) -> Vec<(&str, u64)> {
        let counts = self.step.ignored.iter();
        counts.map(|(reason, rows)| (&**reason, *rows)).collect()
    }
}

/// Reads to the end, and checks that no chunk size and no place of a restart changes the outcome.
#[track_caller]
pub fn read<R>(reader: impl Fn() -> R) -> Outcome<R::Item>
where
    R: Reader<Item: Clone + Debug + PartialEq>,
{
    let whole = run(&TestJob::new().unwrap(), reader(), 1000, None).unwrap();
    let count = whole.items.len();
    for fail_at in (0..count).step_by(count.div_ceil(MAX_RESTARTS).max(1)) {
        let test = TestJob::new().unwrap();
        let mut items = whole.items[..fail_at].to_vec();
        run(&test, reader(), 1, Some(fail_at)).unwrap_err();
        let resumed = run(&test, reader(), 2, None).unwrap();
        items.extend(resumed.items);
        assert_eq!(items, whole.items, "resumed at item {fail_at}");
        let counts = |step: &StepExecution| {
            let ignored = (step.ignored.clone(), step.absent_fields.clone());
            (step.read, step.skipped, ignored)
        };
        assert_eq!(
            counts(&resumed.step),
            counts(&whole.step),
            "resumed at item {fail_at}"
        );
    }
    whole
}

/// The error of a step that must fail, and fail again when it is restarted, at any chunk size.
#[track_caller]
pub fn refusal<R>(reader: impl Fn() -> R) -> String
where
    R: Reader<Item: Clone + Debug>,
{
    let errors = [1, 1000].map(|chunk| {
        let test = TestJob::new().unwrap();
        run(&test, reader(), chunk, None).unwrap_err();
        run(&test, reader(), chunk, None).unwrap_err()
    });
    errors[0].to_string()
}

fn run<R>(
    test: &TestJob,
    reader: R,
    chunk: usize,
    fail_at: Option<usize>,
) -> Result<Outcome<R::Item>>
where
    R: Reader<Item: Clone>,
{
    let items = Collector::new();
    let calls = Cell::new(0);
    let function = by_value(
        |item, _| match Some(calls.replace(calls.get() + 1)) == fail_at {
            true => Err(Error::msg("planned failure")),
            false => Ok(Some(item)),
        },
    );
    test.run_step(
        ChunkStep::new("read", function)
            .chunk(chunk)
            .skip(Errors::of::<ParseError>())
            .skip_limit(SkipLimit::Unlimited)
            .read(reader)
            .write(items.clone()),
    )?;
    Ok(Outcome {
        items: items.items(),
        skips: test.skips()?,
        step: test.execution()?.steps.remove(0),
    })
}

#[track_caller]
pub fn assert_has(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    for part in parts {
        assert!(text.contains(part), "expected {part:?} in:\n{text}");
    }
}
