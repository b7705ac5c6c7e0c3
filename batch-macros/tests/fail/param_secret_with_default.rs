use batch_runtime::prelude::*;

#[job]
fn nightly(job: &Job, #[param(secret, default = "x")] _token: String) -> Result<()> {
    job.pause("approval")
}

fn main() {}

//~ 4:39
//~ a secret cannot have a default, which would be shown; make it an `Option`
