use batch_runtime::prelude::*;

#[step(chunk = 10)]
fn double(n: u32) -> u32 {
    n * 2
}

#[job]
fn nightly(job: &Job) -> Result<()> {
    job.run(double::step().read(IterReader::new([1])))?;
    Ok(())
}

fn main() {}

//~ 10:9
//~ this step has no writer
//~ add `.write(..)`, as in `.write(TableWriter::new("books"))`
//~ a step that only checks or totals its input ends in `.write(Discard)`
