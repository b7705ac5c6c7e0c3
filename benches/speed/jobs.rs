//! Our side of each race, written as a user would write it.

use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use batch_runtime::{CommandLine, Slice, by_value, pass_through, prelude::*};

use crate::data::{Book, Total};
use crate::strict::StrictCsv;

pub fn launch() -> ExitCode {
    let command_line = CommandLine::new();
    #[cfg(feature = "xml")]
    let command_line = command_line.components(crate::groups::xml_components());
    command_line.run()
}

#[step(chunk = 100, skip = [ParseError, ConstraintViolation], skip_limit = unlimited)]
fn import(book: Book) -> Book {
    book
}

fn checked(book: Book) -> Result<Book, ParseError> {
    if book.ratings < 0 {
        Err(ParseError::new("the count is negative"))
    } else {
        Ok(book)
    }
}

#[step(name = "import", chunk = 100, skip = ParseError, skip_limit = unlimited)]
fn validate(book: Book) -> Result<Book, ParseError> {
    checked(book)
}

#[step(name = "import", chunk = 100, retry = Transient, backoff = none)]
fn flaky(book: Book, context: &StepContext) -> Result<Book, Transient> {
    if book.id % 100 == 0 && context.attempt() == 1 {
        Err(Transient::new("busy"))
    } else {
        Ok(book)
    }
}

#[step(name = "import", chunk = 100, skip = ParseError, skip_limit = unlimited)]
fn totalling(book: Book, #[state] ratings: &mut i64) -> Result<Book, ParseError> {
    *ratings += book.ratings;
    checked(book)
}

#[step(name = "import", chunk = 100)]
fn looking_up(book: Book, db: &Db) -> Result<Option<Book>> {
    let known: Option<i64> = db.query_optional("SELECT id FROM books WHERE id = ?", book.id)?;
    Ok(known.is_none().then_some(book))
}

#[step(name = "import", chunk = 1000, threads = 1)]
fn hashing(book: Book) -> Book {
    black_box((0..20_000).fold(book.id as u64, |hash, round| {
        black_box(hash.rotate_left(5) ^ round).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    }));
    book
}

#[cfg(feature = "async")]
#[step(name = "import", chunk = 1024, concurrency = 64)]
async fn calling(book: Book) -> Book {
    tokio::time::sleep(Duration::from_millis(10)).await;
    book
}

#[step(name = "import", chunk = 100)]
fn waiting(book: Book) -> Book {
    std::thread::sleep(Duration::from_millis(2));
    book
}

/// CSV into the table `books`, in one of several ways.
#[job]
fn load(
    job: &Job,
    input: PathBuf,
    #[param(default = "plain")] way: String,
    #[param(default = 2)] parts: usize,
) -> Result<()> {
    let csv = || CsvReader::<Book>::new(&input);
    let table = || TableWriter::new("books");
    let slices = || Plan::slices(csv(), parts);
    match way.as_str() {
        "plain" => job.run(import::step().read(csv()).write(table())).map(drop),
        "builder" => job
            .run(
                ChunkStep::new("import", by_value(|book: Book, _| Ok(Some(book))))
                    .read(csv())
                    .write(table()),
            )
            .map(drop),
        "strict" => job
            .run(import::step().read(StrictCsv::new(&input)?).write(table()))
            .map(drop),
        "validate" => job
            .run(validate::step().read(csv()).write(table()))
            .map(drop),
        "retry" => job.run(flaky::step().read(csv()).write(table())).map(drop),
        "state" => job
            .run(totalling::step().read(csv()).write(table()))
            .map(drop),
        "db" => job
            .run(looking_up::step().read(csv()).write(table()))
            .map(drop),
        "upsert" => job
            .run(import::step().read(csv()).write(table().upsert("id")))
            .map(drop),
        "sql" => job
            .run(import::step().read(csv()).write(SqlWriter::new(
                "INSERT INTO books VALUES (:id, :isbn, :title, :authors, :year, :ratings)",
            )))
            .map(drop),
        "cpu" => job
            .run(hashing::step().read(csv()).write(table()))
            .map(drop),
        #[cfg(feature = "async")]
        "async" => job
            .run(calling::step().read(csv()).write(table()))
            .map(drop),
        "slices" => job
            .run(Partitioned::new("import", slices(), |slice: Slice| {
                import::step().read(csv().slice(slice)).write(table())
            }))
            .map(drop),
        "waiting" => job
            .run(Partitioned::new("import", slices(), |slice| {
                waiting::step().read(csv().slice(slice)).write(table())
            }))
            .map(drop),
        _ => job
            .run(
                ChunkStep::new("import", pass_through::<crate::loops::Wide>())
                    .read(CsvReader::new(&input))
                    .write(table()),
            )
            .map(drop),
    }
}

#[step(chunk = auto)]
fn sum(book: Book, #[state] total: &mut Total) {
    *total = (total.0 + 1, total.1 + book.ratings);
}

pub fn layout() -> Layout {
    Layout::new()
        .number("id", 10)
        .text("isbn", 13)
        .text("title", 34)
        .text("authors", 16)
        .number("year", 4)
        .number("ratings", 8)
}

fn format_of(path: &Path) -> String {
    path.to_string_lossy()
        .trim_end_matches(".gz")
        .trim_end_matches(".zst")
        .rsplit('.')
        .next()
        .unwrap_or_default()
        .to_owned()
}

/// Any format to nowhere. It prints the total.
#[job]
fn read(job: &Job, input: PathBuf, source: Option<String>, strict: bool) -> Result<()> {
    let step = sum::step().write(Discard);
    let query = QueryReader::new("SELECT * FROM books").unique_key("id");
    let (rows, ratings) = match format_of(&input).as_str() {
        "csv" if strict => job.run(step.read(StrictCsv::new(&input)?)),
        "csv" => job.run(step.read(CsvReader::new(&input))),
        "jsonl" => job.run(step.read(JsonLinesReader::new(&input))),
        "json" => job.run(step.read(JsonReader::new(&input))),
        "dat" => job.run(step.read(FixedWidthReader::new(&input, layout()))),
        "txt" => job.run(
            sum_lines::step()
                .read(LineReader::new(&input))
                .write(Discard),
        ),
        #[cfg(feature = "xml")]
        "xml" => job.run(step.read(XmlReader::new(&input, "book"))),
        #[cfg(feature = "xlsx")]
        "xlsx" => job.run(step.read(XlsxReader::new(&input))),
        #[cfg(feature = "parquet")]
        "parquet" => job.run(step.read(ParquetReader::new(&input))),
        _ => job.run(step.read(query.database(source.map_or(input, PathBuf::from)))),
    }?
    .state;
    println!("{rows} {ratings}");
    Ok(())
}

#[step(chunk = auto)]
fn sum_lines(line: &str, #[state] total: &mut Total) -> Result<()> {
    *total = (
        total.0 + 1,
        total.1 + line.rsplit(' ').next().unwrap_or_default().parse::<i64>()?,
    );
    Ok(())
}

impl std::fmt::Display for Book {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "{} {} {} {}",
            self.id, self.title, self.authors, self.ratings
        )
    }
}

/// CSV to any format.
#[job]
fn write(job: &Job, input: PathBuf, output: PathBuf) -> Result<()> {
    let step = import::step()
        .chunk(ChunkSize::Auto)
        .read(CsvReader::new(&input));
    match format_of(&output).as_str() {
        "csv" => job.run(step.write(CsvWriter::new(&output))),
        "jsonl" => job.run(step.write(JsonLinesWriter::new(&output))),
        "json" => job.run(step.write(JsonWriter::new(&output))),
        "dat" => job.run(step.write(FixedWidthWriter::new(&output, layout()))),
        #[cfg(feature = "xml")]
        "xml" => job.run(step.write(XmlWriter::new(&output, "books", "book"))),
        #[cfg(feature = "parquet")]
        "parquet" => job.run(step.write(ParquetWriter::new(&output))),
        _ => job.run(step.write(LineWriter::new(&output))),
    }
    .map(drop)
}

#[step(chunk = auto)]
fn pass(n: u64) -> u64 {
    black_box(n)
}

/// Items from memory to nowhere.
#[job]
fn nowhere(job: &Job, items: u64) -> Result<()> {
    println!(
        "{} 0",
        job.run(pass::step().read(IterReader::new(0..items)).write(Discard))?
            .written
    );
    Ok(())
}

/// Stops at a record, or with `probe` ends the process at the first record that it is given.
#[job]
fn resume(
    job: &Job,
    input: PathBuf,
    #[param(identifying = false)] at: i64,
    #[param(identifying = false)] probe: bool,
) -> Result<()> {
    let watch = by_value(|book: Book, context| {
        if probe {
            println!("{} 0", i64::from(book.id > at));
            std::process::exit(0);
        }
        if book.id == at {
            context.stop_signal().raise();
        }
        Ok(Some(()))
    });
    job.run(
        ChunkStep::new("watch", watch)
            .read(CsvReader::new(&input))
            .write(Discard),
    )
    .map(drop)
}
