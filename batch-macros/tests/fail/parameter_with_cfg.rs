use batch_runtime::prelude::*;

#[step(chunk = 10)]
fn double(n: u32, #[cfg(any())] factor: u32) -> u32 {
    n * 2
}

fn main() {}
