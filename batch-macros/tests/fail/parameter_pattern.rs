use batch_runtime::prelude::*;

#[job]
fn nightly(job: &Job, (_from, _to): (u32, u32)) -> Result<()> {
    job.pause("approval")
}

fn main() {}

//~ 4:23
//~ a job parameter needs a plain name, which becomes its flag
