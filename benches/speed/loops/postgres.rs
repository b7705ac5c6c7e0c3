use anyhow::Result;
use postgres::fallible_iterator::FallibleIterator;
use postgres::{Client, NoTls};

use super::books;
use crate::data::Book;

/// One UNNEST insert and one checkpoint update in each chunk's transaction.
pub fn unnest(url: &str, input: &str, chunk: usize) -> Result<()> {
    let mut client = Client::connect(url, NoTls)?;
    let mut items = books(input)?.peekable();
    let mut rows = 0i64;
    client.batch_execute(
        "CREATE TABLE checkpoint (rows BIGINT); INSERT INTO checkpoint VALUES (0)",
    )?;
    let insert = client.prepare("INSERT INTO books SELECT * FROM unnest($1::int8[], $2::text[], $3::text[], $4::text[], $5::int4[], $6::int8[])")?;
    let checkpoint = client.prepare("UPDATE checkpoint SET rows = $1")?;
    while items.peek().is_some() {
        let books: Vec<Book> = items.by_ref().take(chunk).collect::<Result<_, _>>()?;
        macro_rules! columns {
            ($($field:ident)*) => { &[$(&books.iter().map(|book| &book.$field).collect::<Vec<_>>()),*] };
        }
        let mut transaction = client.transaction()?;
        rows += transaction.execute(&insert, columns!(id isbn title authors year ratings))? as i64;
        transaction.execute(&checkpoint, &[&rows])?;
        transaction.commit()?;
    }
    Ok(())
}

/// One streamed query.
pub fn query(url: &str) -> Result<()> {
    let mut client = Client::connect(url, NoTls)?;
    let mut rows = client.query_raw("SELECT * FROM books ORDER BY id", [""; 0])?;
    let mut total = (0, 0);
    while let Some(row) = rows.next()? {
        let book = Book {
            id: row.get(0),
            isbn: row.get(1),
            title: row.get(2),
            authors: row.get(3),
            year: row.get(4),
            ratings: row.get(5),
        };
        total = (total.0 + 1, total.1 + std::hint::black_box(book).ratings);
    }
    println!("{} {}", total.0, total.1);
    Ok(())
}
