use batch_runtime::prelude::*;

struct Book(u32);

#[step(chunk = 10, skip = ParseError, skip_limit = 5)]
fn id(book: Book, _db: &Db) -> Result<u32> {
    Ok(book.0)
}

fn main() {}
