use batch_runtime::prelude::*;

#[step]
struct Import;

fn main() {
    let _ = Import;
}
