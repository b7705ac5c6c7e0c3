use batch_runtime::prelude::*;

#[job]
fn nightly(job: &Job) -> Result<i64> {
    Ok(job.execution_id())
}

fn main() {}

//~ 4:26
//~ a job must return `Result<()>` or nothing, not `std::result::Result<i64, batch_runtime::Error>`
//~ return `Result<()>`; a value that is to be kept belongs in a step
