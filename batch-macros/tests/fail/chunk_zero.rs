use batch_runtime::prelude::*;

#[step(chunk = 0)]
fn double(n: u32) -> u32 {
    n * 2
}

fn main() {}

//~ 3:16
//~ `chunk` must be at least 1, or `auto`
