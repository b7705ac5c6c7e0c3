use batch_runtime::prelude::*;

#[step(chunk = 10)]
fn sum(n: u32, total: &mut u32) {
    *total += n;
}

fn main() {}

//~ 4:23
//~ this parameter cannot be `&mut`; mark it #[state], so that it is undone with a failure and survives a restart
