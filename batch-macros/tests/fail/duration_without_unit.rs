use batch_runtime::prelude::*;

#[step(chunk = 10, retry = Transient, backoff = fixed("5"))]
fn double(n: u32) -> u32 {
    n * 2
}

fn main() {}

//~ 3:55
//~ "5" is not a duration; write a duration in quotes, with its unit, such as "250ms", "2s" or "1m 30s"
