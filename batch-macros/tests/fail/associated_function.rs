use batch_runtime::prelude::*;

struct Book;

impl Book {
    #[step(chunk = 10)]
    fn parse(_line: String) -> Self {
        Self
    }
}

fn main() {
    Book::parse(String::new());
}
