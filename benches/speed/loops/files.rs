//! Apart from `checkpointed`, these keep no checkpoint and flush nothing.

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Read, Write};

use anyhow::{Context, Result};
use serde::de::{Deserializer, SeqAccess, Visitor};

use super::books;
use crate::data::Book;

/// CSV to CSV, flushing the file and a checkpoint for each chunk.
pub fn checkpointed(input: &str, chunk: usize) -> Result<()> {
    let db = super::sqlite::durable()?;
    let mut items = books(input)?.peekable();
    let mut out = csv::Writer::from_path("run/out.csv")?;
    let mut checkpoint = db.prepare("UPDATE checkpoint SET rows = rows + 1")?;
    while items.peek().is_some() {
        items
            .by_ref()
            .take(chunk)
            .try_for_each(|book| out.serialize(book?))?;
        out.flush()?;
        out.get_ref().sync_data()?;
        checkpoint.execute([])?;
    }
    Ok(())
}

pub fn read(path: &str) -> Result<()> {
    let mut total = (0, 0);
    let mut add = |book: Book| total = (total.0 + 1, total.1 + std::hint::black_box(book).ratings);
    let file = || File::open(path).map(|file| BufReader::with_capacity(1 << 16, file));
    let mut csv = |bytes: Box<dyn Read>| {
        csv::Reader::from_reader(bytes)
            .into_deserialize()
            .try_for_each(|book| book.map(&mut add))
    };
    let lines = |each: &mut dyn FnMut(&str) -> Result<()>| -> Result<()> {
        let mut file = file()?;
        let mut line = String::new();
        while file.read_line(&mut line)? > 0 {
            each(line.trim_end_matches('\n'))?;
            line.clear();
        }
        Ok(())
    };
    match path.rsplit('.').next().unwrap_or_default() {
        "csv" => csv(Box::new(File::open(path)?))?,
        "gz" => csv(Box::new(flate2::bufread::MultiGzDecoder::new(file()?)))?,
        "zst" => csv(Box::new(zstd::Decoder::with_buffer(file()?)?))?,
        "jsonl" => lines(&mut |line| Ok(serde_json::from_str(line).map(&mut add)?))?,
        "json" => serde_json::Deserializer::from_reader(file()?).deserialize_seq(Each(add))?,
        "dat" => lines(&mut |line| fixed_width(line).map(&mut add))?,
        "txt" => {
            for line in file()?.lines() {
                total = (
                    total.0 + 1,
                    total.1
                        + line?
                            .rsplit(' ')
                            .next()
                            .unwrap_or_default()
                            .parse::<i64>()?,
                );
            }
        }
        #[cfg(feature = "xml")]
        "xml" => {
            #[derive(serde::Deserialize)]
            struct Books {
                book: Vec<Book>,
            }
            quick_xml::de::from_reader::<_, Books>(file()?)?
                .book
                .into_iter()
                .for_each(add);
        }
        #[cfg(feature = "xlsx")]
        "xlsx" => {
            use calamine::Reader;
            let sheet =
                calamine::open_workbook::<calamine::Xlsx<_>, _>(path)?.worksheet_range("Sheet1")?;
            sheet
                .deserialize()?
                .try_for_each(|book| book.map(&mut add))?;
        }
        #[cfg(feature = "parquet")]
        "parquet" => {
            use parquet::record::RowAccessor;
            for row in parquet::file::reader::SerializedFileReader::new(File::open(path)?)? {
                let row = row?;
                let text = |column| row.get_string(column).cloned();
                add(Book {
                    id: row.get_long(0)?,
                    isbn: text(1)?,
                    title: text(2)?,
                    authors: text(3)?,
                    year: row.get_long(4)? as i32,
                    ratings: row.get_long(5)?,
                });
            }
        }
        _ => {
            let book = |row: &rusqlite::Row| {
                Ok(Book {
                    id: row.get(0)?,
                    isbn: row.get(1)?,
                    title: row.get(2)?,
                    authors: row.get(3)?,
                    year: row.get(4)?,
                    ratings: row.get(5)?,
                })
            };
            rusqlite::Connection::open(path)?
                .prepare("SELECT * FROM books ORDER BY id")?
                .query_map([], book)?
                .try_for_each(|book| book.map(&mut add))?;
        }
    }
    println!("{} {}", total.0, total.1);
    Ok(())
}

struct Each<F>(F);

impl<'de, F: FnMut(Book)> Visitor<'de> for Each<F> {
    type Value = ();

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("an array")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut books: A) -> Result<(), A::Error> {
        std::iter::from_fn(|| books.next_element().transpose())
            .try_for_each(|book| book.map(&mut self.0))
    }
}

fn fixed_width(mut rest: &str) -> Result<Book> {
    let mut next = |width: usize| {
        let field;
        (field, rest) = rest.split_at(
            rest.char_indices()
                .nth(width)
                .map_or(rest.len(), |(at, _)| at),
        );
        field.trim_end()
    };
    Ok(Book {
        id: next(10).parse()?,
        isbn: next(13).into(),
        title: next(34).into(),
        authors: next(16).into(),
        year: next(4).parse()?,
        ratings: next(8).parse()?,
    })
}

pub fn write(input: &str, path: &str) -> Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, File::create(path)?);
    let each =
        |write: &mut dyn FnMut(Book) -> Result<()>| books(input)?.try_for_each(|book| write(book?));
    let csv = |out: &mut dyn Write| {
        let mut out = csv::Writer::from_writer(out);
        each(&mut |book| Ok(out.serialize(book)?)).and_then(|()| Ok(out.flush()?))
    };
    match path.rsplit('.').next().context("no extension")? {
        "csv" => csv(&mut out)?,
        "gz" => csv(&mut flate2::write::GzEncoder::new(
            &mut out,
            Default::default(),
        ))?,
        "zst" => csv(&mut zstd::Encoder::new(&mut out, 0)?.auto_finish())?,
        "jsonl" => each(&mut |book| {
            Ok(serde_json::to_writer(&mut out, &book).map(|()| out.write_all(b"\n"))??)
        })?,
        "json" => serde::Serializer::collect_seq(
            &mut serde_json::Serializer::new(&mut out),
            books(input)?.map_while(Result::ok),
        )?,
        "dat" => each(&mut |Book {
                                id,
                                isbn,
                                title,
                                authors,
                                year,
                                ratings,
                            }| {
            Ok(writeln!(
                out,
                "{id:010}{isbn:13}{title:34}{authors:16}{year:04}{ratings:08}"
            )?)
        })?,
        #[cfg(feature = "xml")]
        "xml" => {
            let mut text = "<books>".to_owned();
            each(&mut |book| {
                quick_xml::se::to_writer_with_root(&mut text, "book", &book)?;
                writeln!(out, "{text}")
                    .map(|()| text.clear())
                    .map_err(Into::into)
            })?;
            out.write_all(b"</books>")?;
        }
        #[cfg(feature = "parquet")]
        "parquet" => parquet_file(input, &mut out)?,
        #[cfg(feature = "xlsx")]
        "xlsx" => {
            let mut workbook = rust_xlsxwriter::Workbook::new();
            let mut row = 0;
            let sheet = workbook.add_worksheet().write_row(
                0,
                0,
                ["id", "isbn", "title", "authors", "year", "ratings"],
            )?;
            each(&mut |book| {
                row += 1;
                sheet
                    .write(row, 0, book.id)?
                    .write_row(row, 1, [book.isbn, book.title, book.authors])?
                    .write(row, 4, book.year)?
                    .write(row, 5, book.ratings)?;
                Ok(())
            })?;
            out.write_all(&workbook.save_to_buffer()?)?;
        }
        _ => each(&mut |book| Ok(writeln!(out, "{book}")?))?,
    }
    Ok(out.flush()?)
}

#[cfg(feature = "parquet")]
fn parquet_file(input: &str, out: impl Write + Send) -> Result<()> {
    use parquet::data_type::{ByteArrayType, Int64Type};
    let schema = "message m { REQUIRED INT64 id; REQUIRED BYTE_ARRAY isbn (STRING); REQUIRED BYTE_ARRAY title (STRING);
                  REQUIRED BYTE_ARRAY authors (STRING); REQUIRED INT64 year; REQUIRED INT64 ratings; }";
    let properties = parquet::file::properties::WriterProperties::builder()
        .set_compression(parquet::basic::Compression::SNAPPY)
        .build();
    let mut file = parquet::file::writer::SerializedFileWriter::new(
        out,
        parquet::schema::parser::parse_message_type(schema)?.into(),
        properties.into(),
    )?;
    let mut items = books(input)?.peekable();
    while items.peek().is_some() {
        let (books, mut group): (Vec<Book>, _) = (
            items.by_ref().take(65_536).collect::<Result<_, _>>()?,
            file.next_row_group()?,
        );
        macro_rules! columns {
            ($($kind:ident: $value:expr),*) => {$(
                let mut column = group.next_column()?.context("too few columns")?;
                column.typed::<$kind>().write_batch(&books.iter().map($value).collect::<Vec<_>>(), None, None)?;
                column.close()?;
            )*};
        }
        columns!(Int64Type: |book| book.id, ByteArrayType: |book| book.isbn.as_str().into(), ByteArrayType: |book| book.title.as_str().into());
        columns!(ByteArrayType: |book| book.authors.as_str().into(), Int64Type: |book| book.year.into(), Int64Type: |book| book.ratings);
        group.close()?;
    }
    Ok(file.close().map(drop)?)
}
