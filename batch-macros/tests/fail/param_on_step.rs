use batch_runtime::prelude::*;

#[step]
fn double(#[param(default = 1)] n: u32) -> u32 {
    n * 2
}

fn main() {}

//~ 4:11
//~ #[param] is for the parameters of a #[job]; a step's are given to `step(..)`
