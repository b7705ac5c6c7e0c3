use batch_runtime::prelude::*;

#[step(chunk = 10, retry = Transient, backoff = linear("1s"))]
fn double(n: u32) -> u32 {
    n * 2
}

fn main() {}

//~ 3:49
//~ `backoff` is `none`, `fixed("1s")` or `exponential("100ms", max = "30s")`
