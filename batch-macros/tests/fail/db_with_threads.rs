use batch_runtime::prelude::*;

#[step(chunk = 10, threads = 4)]
fn double(n: u32, _db: &Db) -> u32 {
    n * 2
}

fn main() {}
