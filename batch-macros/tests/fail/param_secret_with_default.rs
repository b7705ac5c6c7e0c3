use batch_runtime::prelude::*;

#[job]
fn nightly(job: &Job, #[param(secret, default = "x")] _token: String) -> Result<()> {
    job.pause("approval")
}

fn main() {}
