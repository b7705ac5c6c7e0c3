use batch_runtime::prelude::*;

#[step]
struct Import;

fn main() {
    let _ = Import;
}

//~ 3:1
//~ #[step] goes on a function
