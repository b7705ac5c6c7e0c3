use batch_runtime::prelude::*;

struct Book(u32);

#[step(chunk = 10, skip = ParseError, skip_limit = 5)]
fn id(book: Book, _db: &Db) -> Result<u32> {
    Ok(book.0)
}

fn main() {}

//~ 6:13
//~ `Book` must be `Clone`, because the step may need it for more than one call
//~ taken by value here
//~ take it by reference, as `&Book`, or add `#[derive(Clone)]`
