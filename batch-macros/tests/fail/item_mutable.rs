use batch_runtime::prelude::*;

#[step(chunk = 10)]
fn double(n: &mut u32) {
    *n *= 2;
}

fn main() {}
