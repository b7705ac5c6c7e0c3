use batch_runtime::prelude::*;

#[step(chunk = 10, retry = Transient, retry_limit = 0)]
fn double(n: u32) -> u32 {
    n * 2
}

fn main() {}

//~ 3:53
//~ `retry_limit` must be at least 1: it counts attempts in all, the first included
