use batch_runtime::prelude::*;

struct Book;

#[step(chunk = 10)]
fn wrap(_: u32) -> Book {
    Book
}

#[job]
fn nightly(job: &Job) -> Result<()> {
    job.run(wrap::step().read(IterReader::new([1])).write(TableWriter::new("books")))?;
    Ok(())
}

fn main() {}
