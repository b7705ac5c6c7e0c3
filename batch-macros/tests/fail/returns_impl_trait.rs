use batch_runtime::prelude::*;

#[step(chunk = 10)]
fn show(n: u32) -> Result<impl ToString> {
    Ok(n)
}

fn main() {}
