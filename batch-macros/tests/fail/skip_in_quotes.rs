use batch_runtime::prelude::*;

#[step(chunk = 10, skip = "ParseError", skip_limit = 5)]
fn double(n: u32) -> u32 {
    n * 2
}

fn main() {}

//~ 3:27
//~ expected an error type such as `ParseError`, or a variant such as `MyError::Busy(..)`
