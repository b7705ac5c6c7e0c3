use anyhow::Result;
use rusqlite::Connection;
use serde::de::DeserializeOwned;

use super::{Bind, books};
use crate::data::Book;

/// WAL, a flush at each commit, and a table for the checkpoint.
pub fn durable() -> Result<Connection> {
    let db = Connection::open("run/batch.db")?;
    db.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE checkpoint (rows INT); INSERT INTO checkpoint VALUES (0)")?;
    Ok(db)
}

/// csv and serde, a cached one-row INSERT, and a checkpoint UPDATE in each chunk's transaction.
pub fn plain<T: DeserializeOwned + Bind>(input: &str, chunk: usize) -> Result<()> {
    let db = durable()?;
    let mut items = csv::Reader::from_path(input)?
        .into_deserialize::<T>()
        .peekable();
    let mut insert = db.prepare(&format!(
        "INSERT INTO books VALUES ({})",
        vec!["?"; T::COLUMNS].join(",")
    ))?;
    let mut checkpoint = db.prepare("UPDATE checkpoint SET rows = ?")?;
    let mut rows = 0;
    while items.peek().is_some() {
        db.execute_batch("BEGIN")?;
        for item in items.by_ref().take(chunk) {
            item?.bind(&mut insert, 1)?;
            rows += insert.raw_execute()? as i64;
        }
        checkpoint.execute([rows])?;
        db.execute_batch("COMMIT")?;
    }
    Ok(())
}

/// Parsing on a second thread, 50-row inserts, one transaction, 16 KB pages and no checkpoint.
pub fn bulk(input: &str) -> Result<()> {
    let db = Connection::open("run/batch.db")?;
    db.execute_batch("PRAGMA page_size = 16384; VACUUM; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; BEGIN")?;
    let (send, receive) = std::sync::mpsc::sync_channel::<Vec<Book>>(4);
    let (give_back, spent) = std::sync::mpsc::channel::<Vec<Book>>();
    let mut items = books(input)?.peekable();
    let parser = std::thread::spawn(move || -> Result<()> {
        while items.peek().is_some() {
            let mut batch = spent.try_recv().unwrap_or_default();
            batch.clear();
            items
                .by_ref()
                .take(1000)
                .try_for_each(|book| book.map(|book| batch.push(book)))?;
            send.send(batch)?;
        }
        Ok(())
    });
    let statement = |rows: usize| {
        db.prepare(&format!(
            "INSERT OR FAIL INTO books VALUES {}",
            vec!["(?,?,?,?,?,?)"; rows].join(",")
        ))
    };
    let mut fifty = statement(50)?;
    for batch in receive {
        for books in batch.chunks(50) {
            let insert = if books.len() == 50 {
                &mut fifty
            } else {
                &mut statement(books.len())?
            };
            books
                .iter()
                .enumerate()
                .try_for_each(|(row, book)| book.bind(insert, row * 6 + 1))?;
            insert.raw_execute()?;
        }
        let _ = give_back.send(batch);
    }
    db.execute_batch("COMMIT")?;
    parser.join().expect("the parser does not panic")
}
