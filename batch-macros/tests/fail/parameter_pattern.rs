use batch_runtime::prelude::*;

#[job]
fn nightly(job: &Job, (_from, _to): (u32, u32)) -> Result<()> {
    job.pause("approval")
}

fn main() {}
