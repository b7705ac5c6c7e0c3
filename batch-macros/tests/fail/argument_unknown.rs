use batch_runtime::prelude::*;

#[step(size = 10)]
fn double(n: u32) -> u32 {
    n * 2
}

fn main() {}

//~ 3:8
//~ unknown argument `size`; the arguments are chunk, skip, no_skip, skip_policy, skip_limit, retry, no_retry, retry_policy, retry_limit, backoff, rate_limit, threads, concurrency, timeout, name, start_limit, rerun, repeat, sensitive
