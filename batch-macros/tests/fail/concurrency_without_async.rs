use batch_runtime::prelude::*;

#[step(chunk = 10, concurrency = 8)]
fn double(n: u32) -> u32 {
    n * 2
}

fn main() {}

//~ 3:20
//~ `concurrency` is for an `async fn`; make the function async, or write `threads`
