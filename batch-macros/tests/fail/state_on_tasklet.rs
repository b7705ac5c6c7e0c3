use batch_runtime::prelude::*;

#[step]
fn count(#[state] total: &mut u32) {
    *total += 1;
}

fn main() {}

//~ 4:31
//~ a tasklet runs once, so it has no #[state]; return the value, or add `repeat` for rounds or `chunk = 100` for items
