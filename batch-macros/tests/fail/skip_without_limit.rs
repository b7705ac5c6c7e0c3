use batch_runtime::prelude::*;

#[step(chunk = 10, skip = ParseError)]
fn double(n: u32) -> u32 {
    n * 2
}

fn main() {}

//~ 3:20
//~ `skip` needs a limit; add `skip_limit = 50`, or `skip_limit = unlimited`
