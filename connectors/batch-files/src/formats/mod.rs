//! The file formats, each with its reader and writer.

mod absent_fields;
mod csv;
mod fixed_width;
mod json;
mod lines;
#[cfg(feature = "parquet")]
mod parquet;
#[cfg(any(feature = "parquet", feature = "xlsx"))]
mod spool;
mod table;
#[cfg(feature = "xlsx")]
mod xlsx;
#[cfg(feature = "xml")]
mod xml;

use batch_core::error::{ConstraintViolation, Error};
pub use csv::{Csv, CsvOut, CsvReader, CsvWriter};
pub use fixed_width::{FixedWidth, FixedWidthReader, FixedWidthWriter, Layout};
pub use json::{JsonArray, JsonLines, JsonLinesReader, JsonLinesWriter, JsonReader, JsonWriter};
pub use lines::{LineReader, LineWriter, Lines};
#[cfg(feature = "parquet")]
pub use parquet::{ParquetOut, ParquetReader, ParquetRows, ParquetType, ParquetWriter, RowCursor};
#[cfg(feature = "xlsx")]
pub use xlsx::{Sheet, SheetCursor, XlsxOut, XlsxReader, XlsxWriter};
#[cfg(feature = "xml")]
pub use xml::{Document, Elements, XmlReader, XmlWriter};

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
