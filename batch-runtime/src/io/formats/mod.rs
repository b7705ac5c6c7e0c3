//! The file formats. Each only finds, decodes and encodes records; `file/` does the rest.

pub(crate) mod csv;
mod fixed_width;
mod json;
mod lines;
#[cfg(feature = "parquet")]
mod parquet;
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

/// An item that a format cannot hold.
fn unfit(why: impl std::fmt::Display) -> Error {
    ConstraintViolation::new(why.to_string()).into()
}
