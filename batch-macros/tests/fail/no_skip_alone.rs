use batch_runtime::prelude::*;

#[step(chunk = 10, no_skip = ParseError)]
fn double(n: u32) -> u32 {
    n * 2
}

fn main() {}

//~ 3:20
//~ `no_skip` makes exceptions to `skip`; add `skip = ..`, or remove `no_skip`
