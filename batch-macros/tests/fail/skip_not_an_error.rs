use batch_runtime::prelude::*;

#[step(chunk = 10, skip = String, skip_limit = 5)]
fn double(n: u32) -> u32 {
    n * 2
}

fn main() {}

//~ 3:27
//~ `String` is not an error type that a step can skip or retry
//~ expected a type that implements `std::error::Error`, or one of its variants
//~ name the error that is inside an `anyhow::Error` or a `batch_runtime::Error`, such as `ParseError`; it is found there
