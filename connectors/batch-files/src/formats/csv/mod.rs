//! Delimited text: CSV and its relatives.

mod dialect;
mod escape;
mod open;
mod options;
mod reader;
mod sample;
mod split;
mod writer;

pub use options::{Csv, CsvReader};
pub use writer::{CsvOut, CsvWriter};
