use batch_runtime::prelude::*;

#[step(chunk = 10)]
async fn double(n: u32) -> u32 {
    n * 2
}

fn main() {}

//~ 4:1
//~ an async step needs the `async` feature; in Cargo.toml, give batch-runtime `features = ["async"]`
