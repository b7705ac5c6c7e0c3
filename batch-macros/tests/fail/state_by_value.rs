use batch_runtime::prelude::*;

#[step(chunk = 10)]
fn add(n: u32, #[state] total: u32) -> u32 {
    total + n
}

fn main() {}
