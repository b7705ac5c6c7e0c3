use batch_runtime::prelude::*;

struct Total(u32);

#[step(chunk = 10)]
fn sum(n: u32, #[state] total: &mut Total) {
    total.0 += n;
}

fn main() {}
