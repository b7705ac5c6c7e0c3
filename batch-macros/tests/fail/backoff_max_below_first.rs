use batch_runtime::prelude::*;

#[step(chunk = 10, retry = Transient, backoff = exponential("1m", max = "1s"))]
fn double(n: u32) -> u32 {
    n * 2
}

fn main() {}

//~ 3:73
//~ `max` is shorter than the first wait; raise it, or swap the two
