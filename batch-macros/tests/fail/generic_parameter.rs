use batch_runtime::prelude::*;

#[step(chunk = 10)]
fn show(item: impl ToString) -> String {
    item.to_string()
}

fn main() {}
