//! The file formats. Each only finds, decodes and encodes records; `file/` does the rest.

pub(crate) mod csv;
mod fixed_width;
mod json;
mod lines;
#[cfg(feature = "parquet")]
mod parquet;
mod table;
#[cfg(feature = "xlsx")]
mod xlsx;
#[cfg(feature = "xml")]
mod xml;

pub use csv::{CsvReader, CsvWriter};
pub use fixed_width::{FixedWidthReader, FixedWidthWriter, Layout};
pub use json::{JsonLinesReader, JsonLinesWriter, JsonReader, JsonWriter};
pub use lines::{LineReader, LineWriter};
#[cfg(feature = "parquet")]
pub use parquet::{ParquetReader, ParquetWriter};
#[cfg(feature = "xlsx")]
pub use xlsx::XlsxReader;
#[cfg(feature = "xml")]
pub use xml::{XmlReader, XmlWriter};

use crate::error::{ConstraintViolation, Error};

/// A record of a format that is not text is past the limit.
#[cfg(any(feature = "parquet", feature = "xlsx"))]
fn too_long(line: u64, max_record_size: usize) -> Error {
    Error::msg(format_args!(
        "the record on line {line} is longer than {max_record_size} bytes; if that is right, raise \
         .max_record_size(..)"
    ))
    .fatal()
}

/// An item that a format cannot hold.
fn unfit(why: impl std::fmt::Display) -> Error {
    ConstraintViolation::new(why.to_string()).into()
}
