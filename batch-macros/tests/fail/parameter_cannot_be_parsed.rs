use batch_runtime::prelude::*;

struct Region;

#[job]
fn nightly(job: &Job, _region: Region) -> Result<()> {
    job.pause("approval")
}

fn main() {}
