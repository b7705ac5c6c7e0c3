//! `peer INPUT CHUNK` loads a CSV file into the table `books`, in WAL mode with a flush at each
//! commit.

use spring_batch_rs::core::job::{Job, JobBuilder};
use spring_batch_rs::core::step::StepBuilder;
use spring_batch_rs::item::csv::csv_reader::CsvItemReaderBuilder;
use spring_batch_rs::item::rdbc::RdbcItemWriterBuilder;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePool, SqliteSynchronous};

#[derive(Clone, serde::Serialize, serde::Deserialize)]
struct Book {
    id: i64,
    isbn: String,
    title: String,
    authors: String,
    year: i32,
    ratings: i64,
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().collect();
    let options = SqliteConnectOptions::new()
        .filename("run/batch.db")
        .journal_mode(SqliteJournalMode::Wal);
    let pool = SqlitePool::connect_with(options.synchronous(SqliteSynchronous::Full)).await?;
    let reader = CsvItemReaderBuilder::<Book>::new()
        .has_headers(true)
        .from_path(&arguments[1]);
    let writer = RdbcItemWriterBuilder::<Book>::new()
        .sqlite(&pool)
        .table("books")
        .column("id", |book| book.id.into())
        .column("isbn", |book| book.isbn.clone().into())
        .column("title", |book| book.title.clone().into())
        .column("authors", |book| book.authors.clone().into())
        .column("year", |book| book.year.into())
        .column("ratings", |book| book.ratings.into())
        .build_sqlite();
    let step = StepBuilder::new("import")
        .chunk::<Book, Book>(arguments[2].parse()?)
        .reader(&reader)
        .writer(&writer)
        .build();
    JobBuilder::new().start(&step).build().run()?;
    pool.close().await;
    Ok(())
}
