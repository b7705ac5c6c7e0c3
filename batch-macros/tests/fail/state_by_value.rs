use batch_runtime::prelude::*;

#[step(chunk = 10)]
fn add(n: u32, #[state] total: u32) -> u32 {
    total + n
}

fn main() {}

//~ 4:32
//~ a #[state] parameter must be `&mut`, as in `#[state] total: &mut Total`
