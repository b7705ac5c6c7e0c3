use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use rusqlite::Connection;

use crate::data::{COLUMNS, Shape, Total};
use crate::harness::{Bench, Contender, own};

pub fn books_table() -> String {
    format!("CREATE TABLE books (id INTEGER PRIMARY KEY, {COLUMNS})")
}

/// Every contender finds the same empty table, in a database with SQLite's default page size.
pub fn race(
    bench: &Bench,
    title: &str,
    schema: &str,
    contenders: &[Contender],
) -> Result<Vec<f64>> {
    let prepare = || {
        bench
            .clear()
            .and_then(|()| Ok(Connection::open("run/batch.db")?.execute_batch(schema)?))
    };
    let total = |_: &str| {
        Ok(Connection::open("run/batch.db")?.query_row(
            "SELECT count(*), sum(ratings) FROM books",
            [],
            |row| Total::try_from(row),
        )?)
    };
    bench.race(title, contenders, prepare, total)
}

fn ours(name: &str, input: &str, way: &str, chunk: &str, total: Total) -> Contender {
    own(
        name,
        &format!("run load --input {input} --way {way} --set import.chunk={chunk}"),
        total,
    )
}

pub fn main_job(bench: &Bench) -> Result<()> {
    let peer = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/peer");
    ensure!(
        Command::new(env!("CARGO"))
            .args(["build", "--release", "--quiet", "--target-dir", "target"])
            .current_dir(&peer)
            .status()?
            .success()
    );
    for rows in [bench.rows, bench.rows / 100] {
        let total = bench.input("in.csv", Shape::Clean, rows)?;
        for chunk in ["100", "1000"] {
            let peer = Contender {
                program: peer.join("target/release/peer"),
                ..own("spring-batch-rs", &format!("in.csv {chunk}"), total)
            };
            let contenders = [
                ours("ours", "in.csv", "plain", chunk, total),
                own(
                    "the plain loop",
                    &format!("loop plain in.csv {chunk}"),
                    total,
                ),
                peer,
            ];
            race(
                bench,
                &format!("CSV to SQLite, {rows} rows, chunk {chunk}"),
                &books_table(),
                &contenders,
            )?;
        }
        let contenders = [
            own("the bulk load", "loop bulk in.csv", total),
            ours("ours", "in.csv", "plain", "auto", total),
        ];
        race(
            bench,
            &format!("CSV to SQLite, {rows} rows, chunk auto"),
            &books_table(),
            &contenders,
        )?;
    }
    Ok(())
}

pub fn faults(bench: &Bench) -> Result<()> {
    let [clean, refused, twice, unreadable] = [
        ("in.csv", Shape::Clean),
        ("refused.csv", Shape::Refused),
        ("twice.csv", Shape::Duplicates),
        ("bad.csv", Shape::Unreadable),
    ]
    .map(|(name, shape)| {
        bench
            .input(name, shape, bench.rows)
            .map(|total| (name, total))
    });
    let clean = clean?;
    let refused = refused?;
    let twice = twice?;
    let unreadable = unreadable?;
    for chunk in ["100", "10000", "auto"] {
        let contenders = [
            ("clean", clean, "plain"),
            ("1% refused by a check", refused, "plain"),
            ("1% refused by the key", twice, "plain"),
            ("1% unreadable", unreadable, "plain"),
            ("1% skipped by the function", refused, "validate"),
            ("1% retried", clean, "retry"),
            ("#[state], clean", clean, "state"),
            ("#[state], 1% skipped by the function", refused, "state"),
        ];
        let contenders =
            contenders.map(|(name, (input, total), way)| ours(name, input, way, chunk, total));
        race(
            bench,
            &format!("Faults on SQLite, chunk {chunk}"),
            &books_table(),
            &contenders,
        )?;
    }
    let with_key = format!("CREATE TABLE years (year INTEGER PRIMARY KEY); WITH RECURSIVE y (n) AS (SELECT 1800 UNION SELECT n + 1 FROM y WHERE n < 2027)
        INSERT INTO years SELECT n FROM y; {}", books_table().replace("year INTEGER", "year INTEGER REFERENCES years"));
    let contenders = [
        ours("clean", clean.0, "plain", "100", clean.1),
        ours("1% refused", refused.0, "plain", "100", refused.1),
    ];
    race(
        bench,
        "Faults on a table with a foreign key, chunk 100",
        &with_key,
        &contenders,
    )
    .map(drop)
}

#[cfg(feature = "xml")]
pub fn xml_components() -> batch_runtime::xml::Components {
    use batch_runtime::prelude::*;

    use crate::data::Book;
    let csv = |_: &Job| Ok(CsvReader::<Book>::new("in.csv"));
    batch_runtime::xml::Components::new()
        .reader("csv", csv)
        .writer::<Book, _>("table", |_| Ok(TableWriter::new("books")))
}

pub fn interfaces(bench: &Bench) -> Result<()> {
    let total = bench.input("in.csv", Shape::Clean, bench.rows)?;
    let chunk = r#"<chunk reader="csv" writer="table" commit-interval="1000"/>"#;
    std::fs::write(
        "jobs.xml",
        format!(
            r#"<job id="wired" xmlns="http://www.springframework.org/schema/batch"><step id="import"><tasklet>{chunk}</tasklet></step></job>"#
        ),
    )?;
    let ways = [
        ("#[step]", "plain"),
        ("the builder", "builder"),
        ("upsert", "upsert"),
        ("SqlWriter", "sql"),
        ("&Db, a query for each item", "db"),
        ("two slices", "slices"),
    ];
    let mut contenders: Vec<Contender> = ways
        .map(|(name, way)| ours(name, "in.csv", way, "1000", total))
        .into();
    contenders
        .extend(cfg!(feature = "xml").then(|| own("XML", "run wired --jobs jobs.xml", total)));
    contenders.push(own("the plain loop", "loop plain in.csv 1000", total));
    race(
        bench,
        "Ways to write the job, chunk 1000",
        &books_table(),
        &contenders,
    )
    .map(drop)
}

pub fn shapes(bench: &Bench) -> Result<()> {
    let wide = books_table().replace(
        "0))",
        &format!(
            "0){})",
            (0..54)
                .map(|column| format!(", c{column} INT"))
                .collect::<String>()
        ),
    );
    let indexed = format!("{}; CREATE INDEX by_isbn ON books (isbn)", books_table());
    for (title, shape, schema) in [
        ("60 columns", Shape::Wide, wide),
        ("1 KB of quoted text", Shape::LongText, books_table()),
        ("Random keys and an index", Shape::RandomKeys, indexed),
    ] {
        let (rows, way, plain) = if shape == Shape::Wide {
            (bench.rows / 5, "wide", "plain-wide")
        } else {
            (bench.rows / 5, "plain", "plain")
        };
        let total = bench.input("in.csv", shape, rows)?;
        let contenders = [
            ours("ours, chunk 100", "in.csv", way, "100", total),
            own(
                "the plain loop, chunk 100",
                &format!("loop {plain} in.csv 100"),
                total,
            ),
            ours("ours, chunk auto", "in.csv", way, "auto", total),
            own(
                "the plain loop, chunk 10000",
                &format!("loop {plain} in.csv 10000"),
                total,
            ),
        ];
        race(
            bench,
            &format!("{title}, {rows} rows"),
            &schema,
            &contenders,
        )?;
    }
    Ok(())
}

pub fn parallel(bench: &Bench) -> Result<()> {
    let total = bench.input("in.csv", Shape::Clean, 40_960)?;
    let threads = |count: u32| {
        own(
            &format!("threads = {count}"),
            &format!("run load --input in.csv --way cpu --set import.threads={count}"),
            total,
        )
    };
    race(
        bench,
        "A CPU-heavy function",
        &books_table(),
        &[threads(2), threads(1)],
    )?;
    if cfg!(feature = "async") {
        let total = bench.input("in.csv", Shape::Clean, 20_480)?;
        let seconds = race(
            bench,
            "A 10 ms async call, chunk 1024",
            &books_table(),
            &[own(
                "concurrency = 64",
                "run load --input in.csv --way async",
                total,
            )],
        )?;
        println!(
            "  {:.0}% of the ideal rate",
            20_480.0 / 64.0 * 0.01 / seconds[0] * 100.0
        );
    }
    Ok(())
}
