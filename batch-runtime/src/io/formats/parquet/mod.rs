mod reader;
mod spool;
mod writer;

pub use reader::ParquetReader;
pub use writer::ParquetWriter;
