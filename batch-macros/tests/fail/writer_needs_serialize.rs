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

//~ 12:59
//~ `batch_runtime::TableWriter` cannot write the `Book` that this step gives
//~ return what the writer takes, or convert it with `.map(..)` before `.write(..)`
//~ `TableWriter` and the file writers take any item that has `#[derive(Serialize)]`
