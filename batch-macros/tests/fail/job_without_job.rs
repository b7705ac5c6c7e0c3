use batch_runtime::prelude::*;

#[job]
fn nightly(day: u32) {
    println!("{day}");
}

fn main() {
    let _ = (nightly::definition(), nightly::request(1));
}

//~ 4:12
//~ a job's first parameter is `job: &Job`, through which it runs its steps
