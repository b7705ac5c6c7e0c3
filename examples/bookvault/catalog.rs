use std::path::PathBuf;

use batch_runtime::prelude::*;
use serde::{Deserialize, Serialize};

#[derive(Deserialize)]
struct RawBook {
    book_id: i64,
    isbn: Option<String>,
    title: String,
    authors: String,
    original_publication_year: Option<i32>,
    ratings_count: i64,
}

#[derive(Serialize)]
struct Book {
    id: i64,
    isbn: Option<String>,
    title: String,
    authors: String,
    year: i32,
    ratings_count: i64,
}

#[step]
pub fn create_books(db: &Db) -> Result<()> {
    db.execute_batch(
        "CREATE TABLE IF NOT EXISTS books (
            id BIGINT PRIMARY KEY, isbn TEXT, title TEXT NOT NULL, authors TEXT NOT NULL,
            year INTEGER NOT NULL, ratings_count BIGINT NOT NULL)",
    )
}

#[step(chunk = 100, skip = ParseError, skip_limit = 50)]
fn import(raw: RawBook) -> Result<Book, ParseError> {
    Ok(Book {
        id: raw.book_id,
        isbn: raw.isbn.filter(|isbn| !isbn.trim().is_empty()),
        title: raw.title,
        authors: raw.authors,
        year: raw
            .original_publication_year
            .ok_or_else(|| ParseError::new("original_publication_year is blank"))?,
        ratings_count: raw.ratings_count,
    })
}

/// Load the catalog from a CSV file.
#[job]
fn catalog(
    job: &Job,
    /// The CSV file of books.
    input: PathBuf,
) -> Result<()> {
    job.run(create_books::step())?;
    job.run(
        import::step()
            .read(CsvReader::new(&input))
            .write(TableWriter::new("books").upsert("id")),
    )?;
    Ok(())
}
