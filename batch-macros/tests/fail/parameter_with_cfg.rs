use batch_runtime::prelude::*;

#[step(chunk = 10)]
fn double(n: u32, #[cfg(any())] factor: u32) -> u32 {
    n * 2
}

fn main() {}

//~ 4:19
//~ a parameter of a step cannot have #[cfg]; put it on the whole function
