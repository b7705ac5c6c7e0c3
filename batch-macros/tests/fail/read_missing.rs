use batch_runtime::prelude::*;

#[step(chunk = 10)]
fn double(n: u32) -> u32 {
    n * 2
}

#[job]
fn nightly(job: &Job) -> Result<()> {
    job.run(double::step().write(Discard))?;
    Ok(())
}

fn main() {}

//~ 10:9
//~ this step has no reader
//~ add `.read(..)`, as in `.read(CsvReader::new(path))`
