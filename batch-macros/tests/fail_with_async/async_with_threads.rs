use batch_runtime::prelude::*;

#[step(chunk = 10, threads = 4)]
async fn double(n: u32) -> u32 {
    n * 2
}

fn main() {}

//~ 3:20
//~ `threads` is for a plain function; for an `async fn`, write `concurrency`
