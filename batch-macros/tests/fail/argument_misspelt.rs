use batch_runtime::prelude::*;

#[step(chunk = 10, skip = ParseError, skip_limt = 5)]
fn double(n: u32) -> u32 {
    n * 2
}

fn main() {}

//~ 3:39
//~ unknown argument `skip_limt`; did you mean `skip_limit`?
