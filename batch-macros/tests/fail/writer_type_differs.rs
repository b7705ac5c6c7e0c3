use batch_runtime::prelude::*;

#[step(chunk = 10)]
fn double(n: u32) -> u32 {
    n * 2
}

#[job]
fn nightly(job: &Job) -> Result<()> {
    let texts = batch_runtime::testing::Collector::<String>::new();
    job.run(double::step().read(IterReader::new([1])).write(texts))?;
    Ok(())
}

fn main() {}
