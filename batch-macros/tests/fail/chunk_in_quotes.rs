use batch_runtime::prelude::*;

#[step(chunk = "100")]
fn double(n: u32) -> u32 {
    n * 2
}

fn main() {}

//~ 3:16
//~ `chunk` takes a whole number, or `auto`, without quotes
