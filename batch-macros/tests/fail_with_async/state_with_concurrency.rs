use batch_runtime::prelude::*;

#[step(chunk = 10, concurrency = 4)]
async fn sum(n: u32, #[state] total: &mut u32) {
    *total += n;
}

fn main() {}
