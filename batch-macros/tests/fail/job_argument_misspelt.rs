use batch_runtime::prelude::*;

#[job(restartible = false)]
fn nightly(job: &Job) -> Result<()> {
    job.pause("approval")
}

fn main() {}
