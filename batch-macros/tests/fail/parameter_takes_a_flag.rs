use batch_runtime::prelude::*;

#[job]
fn nightly(job: &Job, dry_run: bool) -> Result<()> {
    job.pause(&dry_run.to_string())
}

fn main() {}

//~ 4:23
//~ the launcher has its own `--dry-run`; give this parameter another name
