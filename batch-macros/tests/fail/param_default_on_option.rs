use batch_runtime::prelude::*;

#[job]
fn nightly(job: &Job, #[param(default = 1)] _day: Option<u32>) -> Result<()> {
    job.pause("approval")
}

fn main() {}

//~ 4:31
//~ a parameter with a default always has one value; take it out of the `Option` or `Vec`
