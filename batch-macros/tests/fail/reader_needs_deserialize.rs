use batch_runtime::prelude::*;

struct Book;

#[step(chunk = 10)]
fn check(_: Book) {}

#[job]
fn nightly(job: &Job) -> Result<()> {
    job.run(check::step().read(CsvReader::new("in.csv")).write(Discard))?;
    Ok(())
}

fn main() {}

//~ 10:32
//~ `FileReader<Csv, _>` is not a reader of the `Book` that this step takes
//~ the reader's items must have the type of the step function's first parameter; change one of them
//~ files and queries give any item that has `#[derive(Deserialize)]`; a collection needs `IterReader::new(items)`
