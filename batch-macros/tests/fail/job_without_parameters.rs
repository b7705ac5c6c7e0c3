use batch_runtime::prelude::*;

#[job]
fn nightly() {
    println!("nothing");
}

fn main() {}
