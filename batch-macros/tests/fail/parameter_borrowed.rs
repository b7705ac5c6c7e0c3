use batch_runtime::prelude::*;

#[job]
fn nightly(job: &Job, _region: &str) -> Result<()> {
    job.pause("approval")
}

fn main() {}
