use batch_runtime::prelude::*;

#[job]
fn nightly(job: &Job, _region: &str) -> Result<()> {
    job.pause("approval")
}

fn main() {}

//~ 4:32
//~ a job parameter is parsed from text, so it must be owned, such as `String` or `PathBuf`
