use batch_runtime::prelude::*;

struct Factor(u32);

#[step(chunk = 10)]
fn scale(n: u32, factor: Factor) -> u32 {
    n * factor.0
}

fn main() {}
