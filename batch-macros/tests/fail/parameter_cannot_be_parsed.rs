use batch_runtime::prelude::*;

struct Region;

#[job]
fn nightly(job: &Job, _region: Region) -> Result<()> {
    job.pause("approval")
}

fn main() {}

//~ 6:32
//~ `Region` cannot be a job parameter, because it cannot be parsed from the command line
//~ expected an owned type that implements `FromStr`
//~ implement `std::str::FromStr` for `Region`, or take a `String` and convert it in the job
