use batch_runtime::prelude::*;

#[step(chunk = 10)]
fn sum(n: u32, #[state] total: &mut u32, #[state] count: &mut u32) {
    (*total, *count) = (*total + n, *count + 1);
}

fn main() {}

//~ 4:63
//~ a step has one #[state]; put both values in one struct
