use batch_runtime::prelude::*;

#[step(chunks = 10)]
fn double(n: u32) -> u32 {
    n * 2
}

#[job]
fn nightly(job: &Job) -> Result<()> {
    let report = job.run(double::step().read(IterReader::new([double(1)])).write(Discard))?;
    println!("{}", report.read);
    Ok(())
}

fn main() {}

//~ 3:8
//~ unknown argument `chunks`; did you mean `chunk`?
