use batch_runtime::prelude::*;

#[step(chunk = 10)]
fn show(item: impl ToString) -> String {
    item.to_string()
}

fn main() {}

//~ 4:15
//~ a generic function cannot be a step; write a step with concrete types that calls it
