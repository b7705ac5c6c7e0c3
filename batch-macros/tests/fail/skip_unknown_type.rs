use batch_runtime::prelude::*;

#[step(chunk = 10, skip = Missing, skip_limit = 5)]
fn double(n: u32) -> u32 {
    n * 2
}

fn main() {}

//~ 3:27
//~ cannot find type `Missing` in this scope
//~ not found in this scope
