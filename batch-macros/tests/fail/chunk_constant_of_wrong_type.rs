use batch_runtime::prelude::*;

const SIZE: &str = "ten";

#[step(chunk = SIZE)]
fn double(n: u32) -> u32 {
    n * 2
}

fn main() {}

//~ 5:16
//~ mismatched types
