//! Readers and writers.

mod adapters;
mod database;
pub(crate) mod file;
mod formats;
mod plans;

pub use adapters::Grouped;
pub use database::Columns;
pub use everyday::*;
pub use file::{FileReader, FileWriter, Footer, Slice};
pub use plans::KeyRange;
#[cfg(feature = "dashboard")]
pub(crate) use {
    file::{Encode, Framing},
    formats::csv::writer::CsvOut,
};

/// The ones that the prelude has.
pub(crate) mod everyday {
    #[cfg(feature = "async")]
    pub use super::adapters::AsyncWriter;
    pub use super::adapters::{DbWriter, Discard, FnWriter, IterReader, ReaderExt, Route, Tee};
    pub use super::database::{QueryReader, SqlWriter, TableWriter};
    pub use super::formats::*;
}

/// An item as a dry run shows it.
fn as_json<T: serde::Serialize>(item: &T) -> Option<String> {
    serde_json::to_string(item).ok()
}
