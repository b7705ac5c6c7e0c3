use batch_runtime::prelude::*;

#[step(chunk = 10, rerun = true)]
fn double(n: u32) -> u32 {
    n * 2
}

fn main() {}

//~ 3:20
//~ `rerun` takes no value; write `rerun`
