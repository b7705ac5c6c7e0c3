use batch_runtime::prelude::*;

#[job]
async fn nightly(job: &Job) -> Result<()> {
    job.pause("approval")
}

fn main() {}

//~ 4:1
//~ a job's body is not async; remove `async`, and put the awaiting in an `async fn` step
