mod reader;
mod writer;

pub use reader::{ParquetReader, ParquetRows, RowCursor};
pub use writer::{ParquetOut, ParquetType, ParquetWriter};

/// The one column of an empty file whose columns are not known. Other programs refuse a file that
/// has none.
const PLACEHOLDER: &str = "_empty";

/// What Parquet counts days and time from.
const EPOCH: jiff::civil::DateTime = jiff::civil::DateTime::constant(1970, 1, 1, 0, 0, 0, 0);
