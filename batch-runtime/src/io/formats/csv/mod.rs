mod header;
mod reader;
mod split;
mod writer;

pub use reader::CsvReader;
pub use writer::CsvWriter;
