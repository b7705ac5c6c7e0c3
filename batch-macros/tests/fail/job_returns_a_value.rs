use batch_runtime::prelude::*;

#[job]
fn nightly(job: &Job) -> Result<i64> {
    Ok(job.execution_id())
}

fn main() {}
