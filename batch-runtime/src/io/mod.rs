//! The readers and writers that are of no one format or database.

mod adapters;
mod database;
mod plans;

pub use adapters::Grouped;
pub use database::KeyBounds;
pub use plans::KeyRange;

/// The ones that the prelude has.
pub(crate) mod everyday {
    pub use batch_files::formats::{
        CsvReader, CsvWriter, FixedWidthReader, FixedWidthWriter, JsonLinesReader, JsonLinesWriter,
        JsonReader, JsonWriter, Layout, LineReader, LineWriter,
    };
    #[cfg(feature = "parquet")]
    pub use batch_files::formats::{ParquetReader, ParquetType, ParquetWriter};
    #[cfg(feature = "xlsx")]
    pub use batch_files::formats::{XlsxReader, XlsxWriter};
    #[cfg(feature = "xml")]
    pub use batch_files::formats::{XmlReader, XmlWriter};

    #[cfg(feature = "async")]
    pub use super::adapters::AsyncWriter;
    pub use super::adapters::{DbWriter, Discard, FnWriter, IterReader, ReaderExt, Route, Tee};
    pub use super::database::{QueryReader, SqlWriter, TableWriter};
}
