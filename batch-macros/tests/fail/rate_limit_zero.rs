use batch_runtime::prelude::*;

#[step(chunk = 10, rate_limit = 0)]
fn double(n: u32) -> u32 {
    n * 2
}

fn main() {}

//~ 3:33
//~ `rate_limit` takes calls per second above 0, such as `100`, or text such as `"600/min"`
