use batch_runtime::prelude::*;

#[step(chunk = 10)]
fn double(_db: &Db, n: u32) -> u32 {
    n * 2
}

fn main() {}
