use batch_runtime::prelude::*;

#[step(repeat)]
fn poll() -> bool {
    true
}

fn main() {}
