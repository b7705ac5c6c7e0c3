//! Reading queries and writing tables, on SQLite and PostgreSQL alike.

mod key;
mod order_by;
mod pages;
mod query_reader;
mod sql_writer;
mod table_writer;
mod views;

use std::ops::Range;

use serde::Serialize;

use crate::error::{ConstraintViolation, Result};
use crate::item::Chunk;
use crate::record::Rows;
pub use query_reader::QueryReader;
pub use sql_writer::SqlWriter;
pub use table_writer::TableWriter;

/// One column's name, or an array of several.
pub trait Columns {
    /// The names.
    fn names(self) -> Vec<String>;
}

impl Columns for &str {
    fn names(self) -> Vec<String> {
        vec![self.to_owned()]
    }
}

impl<const N: usize> Columns for [&str; N] {
    fn names(self) -> Vec<String> {
        self.map(str::to_owned).into()
    }
}

impl Columns for Vec<String> {
    fn names(self) -> Vec<String> {
        self
    }
}

/// Turns items into rows, and hands over each run of consecutive items that have the same fields.
fn for_each_run<T: Serialize>(
    items: &[T],
    rows: &mut Rows,
    max_bytes: usize,
    chunk: &mut Chunk<'_>,
    mut write: impl FnMut(&Rows, Range<usize>, &mut Chunk<'_>) -> Result<()>,
) -> Result<()> {
    let mut flush = |rows: &mut Rows, end: usize, chunk: &mut Chunk<'_>| {
        let written = if rows.is_empty() { Ok(()) } else { write(rows, end - rows.len()..end, chunk) };
        rows.clear();
        written
    };
    rows.clear();
    for (index, item) in items.iter().enumerate() {
        let mut pushed = rows.push(item);
        if let Ok(false) = pushed {
            flush(rows, index, chunk)?;
            rows.reset(Vec::new());
            pushed = rows.push(item);
        }
        if let Err(error) = pushed {
            flush(rows, index, chunk)?;
            chunk.omit(index, ConstraintViolation::new(error.into_std()));
        } else if rows.size() >= max_bytes {
            flush(rows, index + 1, chunk)?;
        }
    }
    flush(rows, items.len(), chunk)
}
