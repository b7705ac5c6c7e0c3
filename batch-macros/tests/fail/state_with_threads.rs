use batch_runtime::prelude::*;

#[step(chunk = 10, threads = 4)]
fn sum(n: u32, #[state] total: &mut u32) {
    *total += n;
}

fn main() {}
