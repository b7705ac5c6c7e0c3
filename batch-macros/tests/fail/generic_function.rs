use batch_runtime::prelude::*;

#[step(chunk = 10)]
fn show<T: ToString>(item: T) -> String {
    item.to_string()
}

fn main() {}
