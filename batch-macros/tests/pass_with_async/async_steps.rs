//! Every form of an `async fn` step.

use std::future::{pending, ready};

use batch_runtime::{prelude::*, testing::TestJob};

#[step(chunk = 2, concurrency = 4)]
async fn owned(text: String, suffix: &str) -> Option<String> {
    ready(text.strip_suffix(suffix).map(str::to_owned)).await
}

#[step(chunk = 2, concurrency = 4, timeout = "10ms", retry = Transient, backoff = none)]
async fn slow_at_first(n: u32, context: &StepContext, label: String) -> Result<String> {
    if context.attempt() == 1 {
        pending::<()>().await;
    }
    Ok(format!("{label}{n}"))
}

#[step(chunk = 2)]
async fn total(text: &str, #[state] sum: &mut usize) {
    *sum += ready(text.len()).await;
}

#[step(timeout = "1m")]
async fn tasklet(n: u32) -> u32 {
    ready(n).await
}

fn main() -> Result<()> {
    let texts = || IterReader::new(["a!", "bc"].map(str::to_owned));
    assert_eq!(TestJob::new()?.run_step(owned::step("!").read(texts()).write(Discard))?.filtered, 1);
    let slow = slow_at_first::step("#".into()).read(IterReader::new([1, 2, 3])).write(Discard);
    assert_eq!(TestJob::new()?.run_step(slow)?.written, 3);
    assert_eq!(TestJob::new()?.run_step(total::step().read(texts()).write(Discard))?.state, 4);
    assert_eq!(TestJob::new()?.run_step(tasklet::step(7))?, 7);
    Ok(())
}
