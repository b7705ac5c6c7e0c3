use batch_runtime::prelude::*;

#[job]
fn nightly(job: &Job, #[param(default = 1)] _day: Option<u32>) -> Result<()> {
    job.pause("approval")
}

fn main() {}
