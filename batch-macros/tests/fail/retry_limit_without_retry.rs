use batch_runtime::prelude::*;

#[step(chunk = 10, retry_limit = 3)]
fn double(n: u32) -> u32 {
    n * 2
}

fn main() {}

//~ 3:20
//~ `retry_limit` needs the errors to retry; add them, as in `retry = Transient`
