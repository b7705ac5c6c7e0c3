use batch_runtime::prelude::*;

#[step(skip = ParseError, skip_limit = 5)]
fn double(n: u32) -> u32 {
    n * 2
}

fn main() {}

//~ 3:8
//~ `skip` is for a step that works on items; add `chunk = 100` to make it one, or remove `skip`
