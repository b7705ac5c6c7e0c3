use batch_runtime::prelude::*;

#[step(chunk = 10, repeat)]
fn double(n: u32) -> u32 {
    n * 2
}

fn main() {}

//~ 3:20
//~ `repeat` is for a tasklet; a step with `chunk` already runs until its reader ends
