use batch_runtime::prelude::*;

#[step(chunk = 10, retry_limit = 3)]
fn double(n: u32) -> u32 {
    n * 2
}

fn main() {}
