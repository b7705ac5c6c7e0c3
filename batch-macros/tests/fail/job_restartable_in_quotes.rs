use batch_runtime::prelude::*;

#[job(restartable = "no")]
fn nightly(job: &Job) -> Result<()> {
    job.pause("approval")
}

fn main() {}

//~ 3:21
//~ mismatched types
