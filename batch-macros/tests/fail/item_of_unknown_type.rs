use batch_runtime::prelude::*;

#[step(chunk = 10)]
fn id(book: Book) -> u32 {
    book.id
}

fn main() {}

//~ 4:13
//~ cannot find type `Book` in this scope
//~ not found in this scope
