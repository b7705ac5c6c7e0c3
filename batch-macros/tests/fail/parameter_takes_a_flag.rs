use batch_runtime::prelude::*;

#[job]
fn nightly(job: &Job, dry_run: bool) -> Result<()> {
    job.pause(&dry_run.to_string())
}

fn main() {}
