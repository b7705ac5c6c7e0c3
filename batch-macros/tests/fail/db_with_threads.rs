use batch_runtime::prelude::*;

#[step(chunk = 10, threads = 4)]
fn double(n: u32, _db: &Db) -> u32 {
    n * 2
}

fn main() {}

//~ 3:20
//~ a step that takes `&Db` handles one item at a time; remove `threads`, or do the database work in the writer
