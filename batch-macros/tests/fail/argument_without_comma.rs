use batch_runtime::prelude::*;

#[step(chunk = 10 rerun)]
fn double(n: u32) -> u32 {
    n * 2
}

fn main() {}

//~ 3:19
//~ expected `,` after the value of `chunk`, which is written as in `chunk = 100`
