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

//~ 11:61
//~ `Collector<String>` cannot write the `u32` that this step gives
//~ return what the writer takes, or convert it with `.map(..)` before `.write(..)`
//~ `TableWriter` and the file writers take any item that has `#[derive(Serialize)]`
