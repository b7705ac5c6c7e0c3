use batch_runtime::prelude::*;

#[step(chunk = 10)]
fn double(n: u32) -> u32 {
    n * 2
}

#[deny(unused_must_use)]
#[job]
fn nightly(_job: &Job) {
    double::step().read(IterReader::new([1])).write(Discard);
}

fn main() {}

//~ 11:5
//~ unused `ChunkStep` that must be used
//~ a step does nothing until it is given to `job.run(..)`
