mod reader;
mod writer;

pub use reader::{ParquetReader, ParquetRows, RowCursor};
pub use writer::{ParquetOut, ParquetWriter};

/// What Parquet counts days and time from.
const EPOCH: jiff::civil::DateTime = jiff::civil::DateTime::constant(1970, 1, 1, 0, 0, 0, 0);
