use batch_runtime::prelude::*;

#[step(chunk = 10)]
fn trim(text: &str) -> &str {
    text.trim()
}

fn main() {}

//~ 4:24
//~ a step's output outlives the call, so it cannot borrow; return an owned value, such as `String` for `&str`
