use batch_runtime::prelude::*;

#[step(chunk = 10, skip_limit = 5)]
fn double(n: u32) -> u32 {
    n * 2
}

fn main() {}

//~ 3:20
//~ `skip_limit` needs the errors to skip; add them, as in `skip = ParseError`
