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

//~ 7:32
//~ a method cannot be a step; make it a free function, and take what it needs as a parameter
