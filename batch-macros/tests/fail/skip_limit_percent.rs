use batch_runtime::prelude::*;

#[step(chunk = 10, skip = ParseError, skip_limit = 120%)]
fn double(n: u32) -> u32 {
    n * 2
}

fn main() {}

//~ 3:52
//~ `skip_limit` takes a count such as `50`, a percentage from `0%` to `100%`, or `unlimited`
