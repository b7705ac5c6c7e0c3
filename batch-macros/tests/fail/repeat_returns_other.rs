use batch_runtime::prelude::*;

#[step(repeat)]
fn poll() -> bool {
    true
}

fn main() {}

//~ 4:14
//~ a repeating tasklet must return `Repeat` or `Result<Repeat>`, not `bool`
//~ return `Repeat::Continue` for another round, and `Repeat::Finished` after the last
