use batch_runtime::prelude::*;

#[step(chunk = 10)]
fn one() -> u32 {
    1
}

fn main() {}
