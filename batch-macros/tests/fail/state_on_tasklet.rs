use batch_runtime::prelude::*;

#[step]
fn count(#[state] total: &mut u32) {
    *total += 1;
}

fn main() {}
