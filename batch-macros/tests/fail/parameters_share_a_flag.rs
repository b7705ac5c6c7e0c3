use batch_runtime::prelude::*;

#[job]
fn nightly(job: &Job, day: u32, _day: u32) -> Result<()> {
    job.pause(&day.to_string())
}

fn main() {}
