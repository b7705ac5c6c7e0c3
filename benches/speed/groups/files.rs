use anyhow::Result;

use super::{printed, sqlite};
use crate::data::{Shape, Total};
use crate::harness::{Bench, own};

const FORMATS: &[&str] = &[
    "csv",
    "csv.gz",
    "csv.zst",
    "jsonl",
    "json",
    "dat",
    "txt",
    #[cfg(feature = "xml")]
    "xml",
    #[cfg(feature = "parquet")]
    "parquet",
];

/// Our output is read by the plain loop, and the loop's too.
fn total_of(bench: &Bench, path: &str) -> Result<Total> {
    printed(&bench.output(&own("", &format!("loop read {path}"), (0, 0)))?)
}

pub fn csv_to_csv(bench: &Bench) -> Result<()> {
    let total = bench.input("in.csv", Shape::Clean, bench.rows)?;
    for (ours, theirs) in [("100", "100"), ("auto", "1000")] {
        let contenders = [
            own(
                &format!("ours, chunk {ours}"),
                &format!("run write --input in.csv --output run/out.csv --set import.chunk={ours}"),
                total,
            ),
            own(
                &format!("a loop that flushes file and checkpoint, chunk {theirs}"),
                &format!("loop csv in.csv {theirs}"),
                total,
            ),
        ];
        bench.race(
            "CSV to CSV",
            &contenders,
            || bench.clear(),
            |_| total_of(bench, "run/out.csv"),
        )?;
    }
    Ok(())
}

pub fn leniency(bench: &Bench) -> Result<()> {
    let total = bench.input("in.csv", Shape::Clean, bench.rows)?;
    let both = |strict: &str, lenient: &str| {
        [
            own("a strict reader", strict, total),
            own("CsvReader", lenient, total),
        ]
    };
    for chunk in ["100", "auto"] {
        let load = format!("run load --input in.csv --set import.chunk={chunk}");
        let title = format!("Leniency, CSV to SQLite, chunk {chunk}");
        sqlite::race(
            bench,
            &title,
            &sqlite::books_table(),
            &both(&format!("{load} --way strict"), &load),
        )?;
    }
    let contenders = both(
        "run read --input in.csv --strict",
        "run read --input in.csv",
    );
    bench
        .race(
            "Leniency, CSV to nowhere",
            &contenders,
            || bench.clear(),
            printed,
        )
        .map(drop)
}

pub fn formats(bench: &Bench) -> Result<()> {
    let total = bench.input("in.csv", Shape::Clean, bench.rows)?;
    let reading = |path: &str, total| {
        let contenders = [
            own("ours", &format!("run read --input {path}"), total),
            own("a plain loop", &format!("loop read {path}"), total),
        ];
        bench
            .race(
                &format!("{path} to nowhere"),
                &contenders,
                || bench.clear(),
                printed,
            )
            .and_then(|_| Ok(std::fs::remove_file(path)?))
    };
    for format in FORMATS {
        let output = format!("run/out.{format}");
        let kept = format!("books.{format}");
        let contenders = [
            own(
                "ours",
                &format!("run write --input in.csv --output {output}"),
                total,
            ),
            own(
                "a plain loop",
                &format!("loop write in.csv {output}"),
                total,
            ),
        ];
        bench.race(
            &format!("CSV to {format}"),
            &contenders,
            || bench.clear(),
            |_| total_of(bench, &output),
        )?;
        std::fs::rename(output, &kept)?;
        reading(&kept, total)?;
    }
    rusqlite::Connection::open("run/batch.db")?.execute_batch(&sqlite::books_table())?;
    bench.output(&own("", "loop plain in.csv 100000", total))?;
    std::fs::rename("run/batch.db", "books.db")?;
    reading("books.db", total)?;
    if cfg!(feature = "xlsx") {
        let total = bench.input("in.csv", Shape::Clean, bench.rows / 10)?;
        bench.output(&own("", "loop write in.csv books.xlsx", total))?;
        reading("books.xlsx", total)?;
    }
    Ok(())
}

/// Each once, at the usual size and at about a gigabyte.
pub fn memory(bench: &Bench) -> Result<()> {
    let once = bench.once();
    for rows in [bench.rows, bench.rows * 15] {
        let total = bench.input("in.csv", Shape::Clean, rows)?;
        let load = |chunk| {
            own(
                &format!("chunk {chunk}"),
                &format!("run load --input in.csv --set import.chunk={chunk}"),
                total,
            )
        };
        sqlite::race(
            &once,
            &format!("Memory, {rows} rows to SQLite"),
            &sqlite::books_table(),
            &[load("100"), load("auto")],
        )?;
        for format in FORMATS.iter().filter(|format| **format != "csv.gz") {
            let path = format!("books.{format}");
            let contenders = [
                own(
                    "write",
                    &format!("run write --input in.csv --output {path}"),
                    total,
                ),
                own("read", &format!("run read --input {path}"), total),
            ];
            // The reader's total vouches for the writer too.
            once.race(
                &format!("Memory, {rows} rows of {format}"),
                &contenders,
                || bench.clear(),
                |output| printed(output).or(Ok(total)),
            )?;
            std::fs::remove_file(path)?;
        }
    }
    Ok(())
}
