mod reader;
mod sample;
mod split;
mod writer;

pub use reader::{Csv, CsvReader};
pub use writer::{CsvOut, CsvWriter};
