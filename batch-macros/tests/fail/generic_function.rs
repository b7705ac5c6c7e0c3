use batch_runtime::prelude::*;

#[step(chunk = 10)]
fn show<T: ToString>(item: T) -> String {
    item.to_string()
}

fn main() {}

//~ 4:9
//~ a generic function cannot be a step; write a step with concrete types that calls it
