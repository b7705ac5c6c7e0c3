use batch_runtime::prelude::*;

#[step(chunk)]
fn double(n: u32) -> u32 {
    n * 2
}

fn main() {}

//~ 3:8
//~ `chunk` needs a value; write `chunk = 100`
