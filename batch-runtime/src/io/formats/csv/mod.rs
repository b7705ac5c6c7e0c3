mod reader;
mod sample;
mod split;
pub(crate) mod writer;

pub use reader::CsvReader;
pub use writer::CsvWriter;
