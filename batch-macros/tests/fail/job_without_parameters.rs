use batch_runtime::prelude::*;

#[job]
fn nightly() {
    println!("nothing");
}

fn main() {}

//~ 4:11
//~ a job's first parameter is `job: &Job`, through which it runs its steps
