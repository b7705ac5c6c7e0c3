use batch_runtime::prelude::*;

#[step(chunk = 10)]
fn sum(n: u32, total: &mut u32) {
    *total += n;
}

fn main() {}
