use batch_runtime::prelude::*;

#[step(size = 10)]
fn double(n: u32) -> u32 {
    n * 2
}

fn main() {}
