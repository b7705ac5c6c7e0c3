//! Every way to say which errors a step survives.

use std::fmt;

use batch_runtime::{prelude::*, testing::TestJob};

#[derive(Debug)]
enum Fault {
    Blank,
    Status(u32),
    Late { days: u32 },
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self:?}")
    }
}

impl std::error::Error for Fault {}

fn check(n: u32) -> Result<u32, Fault> {
    match n {
        0 => Err(Fault::Blank),
        1..100 => Ok(n),
        100..600 => Err(Fault::Status(n)),
        _ => Err(Fault::Late { days: n }),
    }
}

const SIZE: usize = 2;

#[step(chunk = SIZE * 2, skip = [ParseError, Fault::Blank, Fault::Status(400..500)], skip_limit = 2)]
fn listed(n: u32) -> Result<u32, Fault> {
    check(n)
}

#[step(chunk = 2, skip = Fault, no_skip = Fault::Late { days } if *days > 700, skip_limit = unlimited, sensitive)]
fn guarded(n: u32) -> Result<u32, Fault> {
    check(n)
}

#[step(chunk = 2, skip_policy = |_: &Error, phase| phase == Phase::Process, skip_limit = 50%)]
fn by_policy(n: u32) -> Result<u32, Fault> {
    check(n)
}

#[step(chunk = 2, retry = Transient, retry_limit = 4, backoff = exponential("1ms", max = "2ms"), rate_limit = "600/s")]
fn flaky(text: String, context: &StepContext) -> Result<String, Transient> {
    if context.attempt() < 4 { Err(Transient::new("busy")) } else { Ok(text) }
}

#[step(retry = Fault::Blank | Fault::Status(_), backoff = fixed("1ms"), name = "other", start_limit = 2, rerun)]
fn flaky_tasklet(context: &StepContext) -> Result<String, Fault> {
    check(context.attempt() - 1).map(|_| context.step_name().to_owned())
}

macro_rules! skipped {
    ($name:ident, $items:expr) => {
        TestJob::new()?.run_step($name::step().read(IterReader::new($items)).write(Discard)).ok().map(|r| r.skipped)
    };
}

fn main() -> Result<()> {
    assert_eq!(skipped!(listed, [0, 1, 404]), Some(2));
    assert_eq!(skipped!(listed, [500]), None);
    assert_eq!(skipped!(listed, [0, 0, 0]), None);
    assert_eq!(skipped!(guarded, [0, 500, 700]), Some(3));
    assert_eq!(skipped!(guarded, [701]), None);
    assert_eq!(skipped!(by_policy, [1, 2, 3, 0]), Some(1));
    assert_eq!(skipped!(flaky, [String::new()]), Some(0));
    assert_eq!(TestJob::new()?.run_step(flaky_tasklet::step())?, "other");
    Ok(())
}
