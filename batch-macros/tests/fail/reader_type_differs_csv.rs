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

//~ 10:33
//~ `FileReader<Csv, String>` is not a reader of the `u32` that this step takes
//~ the reader's items must have the type of the step function's first parameter; change one of them
//~ files and queries give any item that has `#[derive(Deserialize)]`; a collection needs `IterReader::new(items)`
