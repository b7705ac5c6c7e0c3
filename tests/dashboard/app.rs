//! The program that the dashboard's tests and benchmark serve.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use batch_runtime::prelude::*;
use serde::{Deserialize, Serialize};

#[derive(Deserialize)]
struct RawBook {
    id: i64,
    title: String,
    year: String,
}

#[derive(Serialize)]
struct Book {
    id: i64,
    title: String,
    year: i32,
}

#[step]
fn create_tables(db: &Db) -> Result<()> {
    db.execute_batch(
        "CREATE TABLE IF NOT EXISTS books (id BIGINT PRIMARY KEY, title TEXT, year INT)",
    )
}

#[step(chunk = 10, skip = ParseError, skip_limit = unlimited)]
fn import(raw: RawBook, brake: Option<&Path>) -> Result<Book, ParseError> {
    if brake.is_some_and(Path::exists) {
        std::thread::sleep(Duration::from_millis(20));
    }
    match raw.year.parse() {
        Ok(year) => Ok(Book {
            id: raw.id,
            title: raw.title,
            year,
        }),
        Err(_) if raw.year.is_empty() => Err(ParseError::new("the year is blank")),
        Err(_) => Err(ParseError::new(format!("{:?} is not a year", raw.year))),
    }
}

/// Load the catalog from a CSV file.
#[job]
fn catalog(
    job: &Job,
    /// The CSV file of books.
    input: PathBuf,
    /// The import is slow while this file exists.
    #[param(identifying = false)]
    brake: Option<PathBuf>,
    /// A remark to keep with the run.
    note: Option<String>,
) -> Result<()> {
    let _ = note;
    job.run(create_tables::step())?;
    let books = TableWriter::new("books").upsert("id");
    job.run(
        import::step(brake.as_deref())
            .read(CsvReader::new(&input))
            .write(books),
    )?;
    Ok(())
}

#[step]
fn send(refusal: Option<&str>, key: &str) -> Result<()> {
    match refusal {
        Some(why) => Err(Error::msg(why)
            .context(format!("the shop refused the key {key}"))
            .context("cannot publish")),
        None => Ok(()),
    }
}

/// Send the catalog to the shops.
#[job]
fn publish(
    job: &Job,
    /// The shops to send it to.
    shops: Vec<String>,
    /// Which edition to send.
    #[param(default = 1)]
    edition: u32,
    /// Mark it as a draft.
    draft: bool,
    /// Fail with this reason.
    refusal: Option<String>,
    /// The key to the shops.
    #[param(secret)]
    shop_key: String,
) -> Result<()> {
    let _ = (shops, edition, draft);
    job.run(send::step(refusal.as_deref(), &shop_key))
}

fn main() -> ExitCode {
    batch_runtime::launch()
}
