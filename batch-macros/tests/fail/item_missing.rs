use batch_runtime::prelude::*;

#[step(chunk = 10)]
fn one() -> u32 {
    1
}

fn main() {}

//~ 4:7
//~ a step with `chunk` takes one item as its first parameter; add it, or remove `chunk` for a step that runs once
