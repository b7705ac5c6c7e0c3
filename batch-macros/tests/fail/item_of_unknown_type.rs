use batch_runtime::prelude::*;

#[step(chunk = 10)]
fn id(book: Book) -> u32 {
    book.id
}

fn main() {}
