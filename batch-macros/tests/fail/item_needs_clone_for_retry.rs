use batch_runtime::prelude::*;

struct Book(u32);

#[step(chunk = 10, retry = Transient)]
fn id(book: Book) -> Result<u32> {
    Ok(book.0)
}

fn main() {}

//~ 6:13
//~ `Book` must be `Clone`, because the step may need it for more than one call
//~ taken by value here
//~ take it by reference, as `&Book`, or add `#[derive(Clone)]`
