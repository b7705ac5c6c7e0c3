use batch_runtime::prelude::*;

#[job]
fn nightly(day: u32) {
    println!("{day}");
}

fn main() {
    let _ = (nightly::definition(), nightly::request(1));
}
