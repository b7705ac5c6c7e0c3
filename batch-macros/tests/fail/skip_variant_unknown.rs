use batch_runtime::prelude::*;

#[step(chunk = 10, skip = std::env::VarError::Absent, skip_limit = 5)]
fn double(n: u32) -> u32 {
    n * 2
}

fn main() {}

//~ 3:47
//~ no variant named `Absent` found for enum `VarError`
//~ variant not found in `VarError`
