use batch_runtime::prelude::*;

#[job]
fn nightly(job: &Job, #[param(defualt = 1)] _day: u32) -> Result<()> {
    job.pause("approval")
}

fn main() {}

//~ 4:31
//~ unknown argument `defualt`; did you mean `default`?
