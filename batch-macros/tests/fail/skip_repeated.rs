use batch_runtime::prelude::*;

#[step(chunk = 10, skip = ParseError, skip = Transient, skip_limit = 5)]
fn double(n: u32) -> u32 {
    n * 2
}

fn main() {}

//~ 3:39
//~ `skip` is given twice; list the errors in one: `skip = [A, B]`
