use batch_runtime::prelude::*;

#[step(name = "")]
fn double(n: u32) -> u32 {
    n * 2
}

fn main() {}

//~ 3:15
//~ the name is empty; write one, or remove `name` to use the function's
