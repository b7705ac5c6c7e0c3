use batch_runtime::prelude::*;

#[step(threads = 4)]
fn double(n: u32) -> u32 {
    n * 2
}

fn main() {}

//~ 3:8
//~ `threads` is for a step that works on items; add `chunk = 100` to make it one, or remove `threads`
