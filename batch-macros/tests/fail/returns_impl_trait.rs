use batch_runtime::prelude::*;

#[step(chunk = 10)]
fn show(n: u32) -> Result<impl ToString> {
    Ok(n)
}

fn main() {}

//~ 4:20
//~ a step cannot return `impl Trait`; name the type
