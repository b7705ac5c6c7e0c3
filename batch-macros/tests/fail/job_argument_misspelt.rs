use batch_runtime::prelude::*;

#[job(restartible = false)]
fn nightly(job: &Job) -> Result<()> {
    job.pause("approval")
}

fn main() {}

//~ 3:7
//~ unknown argument `restartible`; did you mean `restartable`?
