//! Parquet files, read a batch of columns at a time.

mod arrays;
mod cursor;
mod file;
mod footer;
mod pages;
mod schema;
mod text;

use std::path::Path;
use std::sync::Arc;

use batch_core::error::{Failure, Result};
use batch_core::file::{Format, InputFile};
use batch_core::item::Frame;
use batch_core::record::{Decoder, Fields, Found, Undecoded};
pub use cursor::RowCursor;
use serde::de::DeserializeOwned;

use crate::FileReader;

/// Reads the rows of a Parquet file, and only the columns that the item has fields for. Lines are
/// row numbers, and skipped rows are kept as JSON Lines.
pub type ParquetReader<T> = FileReader<ParquetRows, T, RowCursor>;

/// The format of a [`ParquetReader`].
pub struct ParquetRows {
    max_page_size: u64,
    decoder: Arc<Decoder>,
}

impl<T> ParquetReader<T> {
    /// Reads this file.
    pub fn new(path: impl AsRef<Path>) -> Self {
        Self::with_format(
            path,
            ParquetRows {
                max_page_size: 256 << 20,
                decoder: Arc::default(),
            },
        )
    }

    /// The most memory that one page of a column may need, in bytes. Default 256 MiB. A file with a
    /// larger page fails the step before any row is read.
    pub fn max_page_size(mut self, bytes: usize) -> Self {
        self.format.max_page_size = bytes as u64;
        self
    }
}

impl<T: DeserializeOwned> Format<T> for ParquetRows {
    type Cursor = RowCursor;

    fn open(&mut self, file: &mut InputFile<'_>) -> Result<(RowCursor, Frame)> {
        let (cursor, decoder) =
            Failure::catch(|| RowCursor::open(file, Fields::of::<T>(), self.max_page_size))?;
        self.decoder = Arc::new(decoder);
        Ok((cursor, Frame::default()))
    }

    fn find(&mut self, cursor: &mut RowCursor, found: &mut Undecoded) -> Result<bool> {
        let has_row = cursor.has_row()?;
        if has_row {
            found.push_values(&self.decoder, |values| cursor.take_row(values))?;
        }
        Ok(has_row)
    }

    fn decode(record: Found<'_>) -> Result<T> {
        record.decode_row()
    }
}
