//! What the writer writes, the reader reads back.

use batch_runtime::pass_through;
use batch_runtime::prelude::*;
use batch_runtime::testing::{Collector, TestJob};
use fastrand::Rng;
use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use super::{Item, Options};

const PIECES: [&str; 24] = [
    "a", "b", "é", " ", "\"", "'", ",", ";", "\t", "|", "¦", "\n", "\r\n", "\r", "#", "\\", "\\N",
    "\\.", "NULL", "0,5", "\u{feff}", "\u{1a}", "\u{fffd}", "\0",
];

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
struct Typed {
    a: Option<String>,
    whole: Option<i128>,
    exact: Option<Decimal>,
    float: Option<f64>,
    truth: Option<bool>,
    day: Option<Date>,
    local: Option<DateTime>,
    instant: Option<Timestamp>,
    bytes: Option<Vec<u8>>,
    list: Option<Vec<String>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Pair {
    a: Option<String>,
    b: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Single {
    a: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
enum Line {
    Named { a: Option<String>, n: u8 },
    Wrapped(Pair),
    Tuple(u8, Option<String>),
    Bare,
}

fn maybe<T>(
    rng: &mut Rng,
    values: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
) -> Option<T> {
    rng.choice(values).filter(|_| rng.u8(..4) > 0)
}

/// Plain CSV has one spelling for `None` and the empty string.
fn text(rng: &mut Rng, may_be_empty: bool) -> Option<String> {
    let length = rng.usize(usize::from(!may_be_empty)..4);
    let text = (0..length).filter_map(|_| rng.choice(PIECES)).collect();
    maybe(rng, [text])
}

fn typed(rng: &mut Rng, may_be_empty: bool) -> Typed {
    if rng.u8(..8) == 0 {
        return Typed::default();
    }
    let list = text(rng, true).into_iter().collect();
    Typed {
        a: text(rng, may_be_empty),
        whole: maybe(rng, [0, 10_i128.pow(38) - 1, i128::MIN]),
        exact: maybe(
            rng,
            [Decimal::MAX, Decimal::new(1250, 3), Decimal::new(-1, 28)],
        ),
        float: maybe(rng, [1.234, -0.1, 1e300, 5e-324, f64::INFINITY]),
        truth: maybe(rng, [true, false]),
        day: maybe(rng, [Date::MAX, Date::ZERO]),
        local: maybe(rng, [DateTime::MAX, DateTime::ZERO]),
        instant: maybe(rng, [Timestamp::MAX, Timestamp::UNIX_EPOCH]),
        bytes: maybe(rng, [vec![], vec![0, 255]]),
        list: maybe(rng, [list]),
    }
}

fn pair(rng: &mut Rng, may_be_empty: bool) -> Pair {
    let (a, b) = match rng.u8(..8) {
        0 => (Some("a".to_owned()), Some("b".to_owned())),
        1 => (Some("b".to_owned()), Some("a".to_owned())),
        _ => (text(rng, may_be_empty), text(rng, may_be_empty)),
    };
    Pair { a, b }
}

/// Takes items through each dialect, with these further options.
fn check<T: Item + Serialize + Sync>(
    make: fn(&mut Rng, bool) -> T,
    writing: fn(CsvWriter) -> CsvWriter,
    reading: Options<T>,
) {
    type Dialect<T> = (bool, fn(CsvWriter) -> CsvWriter, Options<T>);
    let dialects: [Dialect<T>; 8] = [
        (false, |w| w, |r| r),
        (false, |w| w.separator(';').crlf(), |r| r.separator(';')),
        (
            false,
            |w| w.separator('\t').no_header(),
            |r| r.separator('\t').no_header(),
        ),
        (false, |w| w.separator("||"), |r| r.separator("||")),
        (false, |w| w.separator('¦'), |r| r.separator('¦')),
        (true, |w| w.quote_empty_text(), |r| r.quoted_as_text()),
        (
            true,
            |w| w.postgres_text().no_header(),
            |r| r.postgres_text().no_header(),
        ),
        (
            true,
            |w| w.separator(";;").postgres_text(),
            |r| r.separator(";;").postgres_text(),
        ),
    ];
    for (seed, (may_be_empty, writer, reader)) in (0..16).zip(dialects.into_iter().cycle()) {
        let mut rng = Rng::with_seed(seed);
        let count = rng.usize(1..[4, 200][seed as usize / 8 % 2]);
        let items: Vec<T> = (0..count).map(|_| make(&mut rng, may_be_empty)).collect();
        let (first, second) = (TestJob::new().unwrap(), TestJob::new().unwrap());
        let path = first.path("items.csv");
        let step = ChunkStep::new("write", pass_through()).read(IterReader::new(items.clone()));
        first
            .run_step(step.write(writing(writer(CsvWriter::new(&path)))))
            .unwrap();

        let reader = reading(reader(CsvReader::new(&path)));
        let back = Collector::new();
        let step = ChunkStep::new("read", pass_through());
        let step = step.read(reader.keep_empty_rows().keep_repeated_headers());
        second.run_step(step.write(back.clone())).unwrap();
        assert_eq!(back.items(), items, "seed {seed}");
    }
}

#[test]
fn values_of_every_type() {
    check(typed, |w| w, |r| r);
}

#[test]
fn rows_that_look_empty_or_like_the_header() {
    check(pair, |w| w, |r| r);
    check(
        |rng, empty| Single {
            a: pair(rng, empty).a,
        },
        |w| w,
        |r| r,
    );
}

#[test]
fn variants() {
    let line = |rng: &mut Rng, empty| match rng.u8(..4) {
        0 => Line::Named {
            a: text(rng, empty),
            n: rng.u8(..),
        },
        1 => Line::Wrapped(pair(rng, empty)),
        2 => Line::Tuple(rng.u8(..), text(rng, empty)),
        _ => Line::Bare,
    };
    const NAMES: [&str; 4] = ["Named", "Wrapped", "Tuple", "Bare"];
    check(
        line,
        |w| NAMES.iter().fold(w, |w, name| w.variant(&name[..1], name)),
        |r| NAMES.iter().fold(r, |r, name| r.variant(&name[..1], name)),
    );
}
