use batch_runtime::prelude::*;

#[step(chunk = 10, skip = ParseError, skip_limit = unlimted)]
fn double(n: u32) -> u32 {
    n * 2
}

fn main() {}

//~ 3:52
//~ unknown value `unlimted`; did you mean `unlimited`?
