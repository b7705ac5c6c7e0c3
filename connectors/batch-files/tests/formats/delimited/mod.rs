//! CSV and its relatives, and how values are read from text.

mod guesses;
mod round_trip;
mod rows;
mod syntax;
mod values;

use std::fmt::{Debug, Display};
use std::path::{Path, PathBuf};

use batch_runtime::prelude::*;
use batch_runtime::testing::TestJob;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::support::{Outcome, read, refusal};

trait Item: DeserializeOwned + Clone + Debug + PartialEq + Send + 'static {}

impl<T: DeserializeOwned + Clone + Debug + PartialEq + Send + 'static> Item for T {}

/// The one column that a test looks at.
#[derive(Debug, Clone, PartialEq, Deserialize)]
struct One<T> {
    #[serde(
        alias = "n",
        alias = "day",
        alias = "at",
        alias = "price",
        alias = "amount"
    )]
    #[serde(
        alias = "people",
        alias = "grade",
        alias = "s",
        alias = "email",
        alias = "text"
    )]
    v: T,
}

/// A file that is deleted with its directory.
struct Scratch {
    path: PathBuf,
    _directory: TestJob,
}

impl AsRef<Path> for Scratch {
    fn as_ref(&self) -> &Path {
        &self.path
    }
}

fn file(text: impl AsRef<[u8]>) -> Scratch {
    let directory = TestJob::new().unwrap();
    let path = directory.path("in.csv");
    std::fs::write(&path, text).unwrap();
    Scratch {
        path,
        _directory: directory,
    }
}

type Options<T> = fn(CsvReader<T>) -> CsvReader<T>;

fn plain<T>(reader: CsvReader<T>) -> CsvReader<T> {
    reader
}

#[track_caller]
fn load<T: Item>(path: impl AsRef<Path>, options: Options<T>) -> Outcome<T> {
    read(|| options(CsvReader::new(&path)))
}

#[track_caller]
fn refused<T: Item>(path: impl AsRef<Path>, options: Options<T>) -> String {
    refusal(|| options(CsvReader::new(&path)))
}

/// The column's values, and then a `!` for each skipped row.
#[track_caller]
fn column<T: Item + Display>(path: impl AsRef<Path>, options: Options<One<T>>) -> String {
    let outcome = load(path, options);
    let values = outcome.items.iter().map(|one| one.v.to_string());
    let skips = outcome.skips.iter().map(|_| "!".to_owned());
    values.chain(skips).collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn assert_items<T: Debug>(outcome: &Outcome<T>, expected: &str) {
    assert_eq!(format!("{:?}", outcome.items), expected);
    assert!(outcome.skips.is_empty(), "{:?}", outcome.skips);
}
