use batch_runtime::prelude::*;

#[step]
fn greet() {}

#[deny(unused_must_use)]
fn main() {
    greet::step();
}
