use batch_runtime::prelude::*;

#[step(chunk = 10, skip = [], skip_limit = 5)]
fn double(n: u32) -> u32 {
    n * 2
}

fn main() {}

//~ 3:27
//~ the list is empty; name an error type in it, or remove the argument
