use batch_runtime::prelude::*;

#[step(chunk = 10, chunk = 20)]
fn double(n: u32) -> u32 {
    n * 2
}

fn main() {}

//~ 3:20
//~ `chunk` is given twice; keep one
