use batch_runtime::prelude::*;

#[step(chunk = 10)]
fn trim(text: &str) -> &str {
    text.trim()
}

fn main() {}
