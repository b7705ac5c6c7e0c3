use batch_runtime::prelude::*;

enum Mood {
    Bad,
}

#[step(chunk = 10, skip = Mood::Bad, skip_limit = 5)]
fn double(n: u32) -> u32 {
    n * 2
}

fn main() {}
