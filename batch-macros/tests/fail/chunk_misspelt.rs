use batch_runtime::prelude::*;

#[step(chunk = atuo)]
fn double(n: u32) -> u32 {
    n * 2
}

fn main() {}

//~ 3:16
//~ unknown value `atuo`; did you mean `auto`?
