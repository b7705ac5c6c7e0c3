use batch_runtime::prelude::*;

#[step(100)]
fn double(n: u32) -> u32 {
    n * 2
}

fn main() {}

//~ 3:8
//~ expected an argument, such as `chunk = 100`
