use batch_runtime::prelude::*;

struct Book(u32);

#[step(chunk = 10, retry = Transient)]
fn id(book: Book) -> Result<u32> {
    Ok(book.0)
}

fn main() {}
