use batch_runtime::prelude::*;

#[job]
async fn nightly(job: &Job) -> Result<()> {
    job.pause("approval")
}

fn main() {}
