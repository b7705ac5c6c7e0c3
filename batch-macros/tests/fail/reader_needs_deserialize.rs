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
