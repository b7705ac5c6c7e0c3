mod header;
mod reader;
mod split;
pub(crate) mod writer;

pub use reader::CsvReader;
#[cfg(feature = "xlsx")]
pub(super) use reader::{Csv, table_options};
pub use writer::CsvWriter;
