use batch_runtime::prelude::*;

#[job]
fn nightly(job: &Job, day: u32, _day: u32) -> Result<()> {
    job.pause(&day.to_string())
}

fn main() {}

//~ 4:33
//~ another parameter is `--day` too; give this one another name
