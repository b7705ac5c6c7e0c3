//! Every way to take an item and to return a value.

use batch_runtime::prelude::*;
use batch_runtime::testing::{Collector, TestJob};
use serde::{Deserialize, Serialize};

type Parsed = Result<Option<u32>, std::num::ParseIntError>;

#[step(chunk = 2)]
fn plain(n: u32) -> u32 {
    n + 1
}

#[step(chunk = auto)]
fn optional((n, keep): (u32, bool)) -> Option<u32> {
    keep.then_some(n)
}

#[step(chunk = 2)]
fn aliased(text: &str) -> Parsed {
    text.parse().map(Some)
}

#[step(chunk = 2)]
fn boxed(numbers: &[u32]) -> Result<u32, Box<dyn std::error::Error + Send + Sync>> {
    Ok(*numbers.first().ok_or("empty")?)
}

#[step(chunk = 2)]
fn given(mut n: u32, table: &[u32], suffix: String, change: &dyn Fn(u32) -> u32, label: Option<&str>) -> String {
    n += table[0];
    format!("{}{}{suffix}", label.unwrap_or_default(), change(n))
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Total(u64);

#[step(chunk = 2)]
fn total(n: u64, context: &StepContext, #[state] sum: &mut Total, db: &Db) -> Result<()> {
    sum.0 += n * context.record_number();
    db.execute_batch("SELECT 1")
}

#[step(chunk = 2, threads = 2)]
fn threaded(n: u32, table: &[u32]) -> u32 {
    n + table[0]
}

#[step]
fn tasklet(names: Vec<String>, log: &mut Vec<usize>) -> Option<String> {
    log.push(names.len());
    names.into_iter().next()
}

#[step(repeat)]
fn rounds(#[state] count: &mut u32, until: u32) -> Repeat {
    *count += 1;
    if *count < until { Repeat::Continue } else { Repeat::Finished }
}

macro_rules! outputs {
    ($step:expr, $items:expr) => {{
        let outputs = Collector::new();
        TestJob::new()?.run_step($step.read(IterReader::new($items)).write(outputs.clone()))?;
        outputs.items()
    }};
}

fn main() -> Result<()> {
    assert_eq!(plain(1), 2);
    assert_eq!(outputs!(plain::step(), [1, 2]), [2, 3]);
    assert_eq!(outputs!(optional::step(), [(1, false), (2, true)]), [2]);
    assert_eq!(outputs!(aliased::step(), ["7".to_owned()]), [7]);
    assert_eq!(outputs!(boxed::step(), [vec![4, 5]]), [4]);
    let table = vec![10];
    let factor = 2;
    let scale = |n| n * factor;
    assert_eq!(outputs!(given::step(&table, "!".into(), &scale, Some("#")), [1, 2]), ["#22!", "#24!"]);
    assert_eq!(outputs!(threaded::step(&table), [1, 2, 3]), [11, 12, 13]);
    assert_eq!(TestJob::new()?.run_step(total::step().read(IterReader::new([5, 7])).write(Discard))?.state.0, 19);
    let mut log = Vec::new();
    assert_eq!(TestJob::new()?.run_step(tasklet::step(vec!["a".into()], &mut log))?.as_deref(), Some("a"));
    assert_eq!(log, [1]);
    assert_eq!(TestJob::new()?.run_step(rounds::step(3))?, 3);
    Ok(())
}
