use batch_runtime::prelude::*;

#[step(chunk = 10)]
fn double(n: u32) -> u32 {
    n * 2
}

#[job]
fn nightly(job: &Job) -> Result<()> {
    job.run(double::step().read(CsvReader::<String>::new("in.csv")).write(Discard))?;
    Ok(())
}

fn main() {}
