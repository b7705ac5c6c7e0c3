//! The inputs, which are the same on every machine.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub struct Book {
    pub id: i64,
    pub isbn: String,
    pub title: String,
    pub authors: String,
    pub year: i32,
    pub ratings: i64,
}

pub const COLUMNS: &str =
    "isbn TEXT, title TEXT, authors TEXT, year INTEGER, ratings BIGINT CHECK (ratings >= 0)";

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Clean,
    /// One row in a hundred has a count that the table refuses.
    Refused,
    /// One row in a hundred repeats a key.
    Duplicates,
    /// One row in a hundred cannot be read.
    Unreadable,
    RandomKeys,
    LongText,
    Wide,
}

/// The number of good rows and the sum of their ratings, which every contender must arrive at.
pub type Total = (i64, i64);

pub fn write(path: &Path, shape: Shape, rows: i64) -> std::io::Result<Total> {
    const WORDS: [&str; 12] = [
        "Night", "River", "Glass", "Winter", "House", "Letters", "Of", "The", "Iron", "Garden",
        "Café", "Silent",
    ];
    let mut rng = fastrand::Rng::with_seed(1);
    let mut out = BufWriter::new(File::create(path)?);
    let mut total = (0, 0);
    let extra = if shape == Shape::Wide { 54 } else { 0 };
    writeln!(
        out,
        "id,isbn,title,authors,year,ratings{}",
        (0..extra)
            .map(|column| format!(",c{column}"))
            .collect::<String>()
    )?;
    for row in 1..=rows {
        let mut words = |count: usize| {
            (0..count)
                .map(|_| WORDS[rng.usize(..12)])
                .collect::<Vec<_>>()
                .join(" ")
        };
        let (title, authors) = match shape {
            Shape::LongText => (
                format!("\"{}, \"\"{}\"\"\n{}\"", words(60), words(3), words(90)),
                words(2),
            ),
            _ if row % 10 == 0 => (format!("\"{}, {}\"", words(2), words(2)), words(2)),
            _ => (words(4), words(2)),
        };
        let is_bad = rng.u32(..100) == 0 && row > 1;
        let ratings = rng.i64(0..1_000_000);
        let (id, shown) = match shape {
            Shape::Refused if is_bad => (row, "-1".to_owned()),
            Shape::Unreadable if is_bad => (row, "n/a".to_owned()),
            Shape::Duplicates if is_bad => (1, ratings.to_string()),
            _ => {
                total = (total.0 + 1, total.1 + ratings);
                (
                    if shape == Shape::RandomKeys {
                        row * 2_654_435_761 % (1 << 32)
                    } else {
                        row
                    },
                    ratings.to_string(),
                )
            }
        };
        let mut line = format!(
            "{id},{:013},{title},{authors},{},{shown}",
            rng.u64(..10u64.pow(13)),
            rng.i32(1800..2027)
        );
        line.extend((0..extra).map(|_| format!(",{}", rng.u16(..))));
        writeln!(out, "{line}")?;
    }
    out.flush().map(|()| total)
}
