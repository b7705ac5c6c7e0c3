use batch_runtime::prelude::*;

#[step]
fn greet() {}

#[deny(unused_must_use)]
fn main() {
    greet::step();
}

//~ 8:5
//~ unused `Tasklet` that must be used
//~ a step does nothing until it is given to `job.run(..)`
