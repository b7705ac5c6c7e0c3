use batch_runtime::prelude::*;

struct Factor(u32);

#[step(chunk = 10)]
fn scale(n: u32, factor: Factor) -> u32 {
    n * factor.0
}

fn main() {}

//~ 6:26
//~ `Factor` must be `Clone`, because the step may need it for more than one call
//~ taken by value here
//~ take it by reference, as `&Factor`, or add `#[derive(Clone)]`
