use batch_runtime::prelude::*;

#[step(chunk = 10)]
fn double(_db: &Db, n: u32) -> u32 {
    n * 2
}

fn main() {}

//~ 4:16
//~ a step with `chunk` takes one item as its first parameter; add it, or remove `chunk` for a step that runs once
