use batch_runtime::prelude::*;

#[step(chunk = 10, threads = 4)]
fn sum(n: u32, #[state] total: &mut u32) {
    *total += n;
}

fn main() {}

//~ 3:20
//~ a step that takes #[state] handles one item at a time; remove `threads`, or total in a later step
