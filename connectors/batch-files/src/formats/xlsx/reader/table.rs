//! Makes records of the rows under a header.

use std::sync::Arc;

use batch_core::error::{Error, ParseError, Result, fail};
use batch_core::file::Tally;
use batch_core::record::{Column, Decoder, Undecoded, Value};

use super::row::SheetRow;
use crate::formats::table::header::unnamed_value;
use crate::formats::table::repeated::{Header, Likeness};

/// The table of an open sheet.
pub(super) struct Table {
    pub header: SheetRow,
    /// Absent if a row like the header is a record.
    pub repeated: Option<Header>,
    /// In the order of the sheet.
    pub columns: Vec<Column>,
    /// Whether the item takes every column, so that a value outside them would be lost.
    pub takes_all: bool,
    pub decoder: Arc<Decoder>,
    pub nulls: Vec<String>,
    pub tally: Tally,
}

impl Table {
    /// Tables that were joined end to end repeat their header.
    pub fn is_header(&self, row: &SheetRow) -> Result<bool> {
        let Some(header) = &self.repeated else {
            return Ok(false);
        };
        let may_be_name = |(column, value): &(u32, Value<'_>)| match value {
            Value::Text(text) => text.trim().is_empty() || header.has_ends(text.trim().as_bytes()),
            other => *other == self.header.get(*column as usize),
        };
        if row.cells().take(3).filter(may_be_name).count() < self.header.columns.len().min(2) {
            return Ok(false);
        }
        match header.compare(row.texts()) {
            Likeness::Same => Ok(true),
            Likeness::Data => Ok(false),
            Likeness::Reordered => fail!(
                "row {} is a header with its columns in another order; give each table a sheet of \
                 its own, or say .keep_repeated_headers() if it is data",
                row.number
            ),
        }
    }

    /// Adds a row, unless a cell that the item reads has no value.
    pub fn push(&self, row: &SheetRow, found: &mut Undecoded) -> Result<()> {
        let is_unnamed = |(column, value): &(u32, Value<'_>)| {
            self.columns
                .binary_search_by_key(&(*column as usize), |own| own.index)
                .is_err()
                && value.with_text(|text| !text.trim().is_empty())
        };
        if self.takes_all
            && let Some((column, _)) = row.cells().find(is_unnamed)
        {
            return Err(unnamed_value(column as usize));
        }
        if row.faults.is_empty() {
            found.push_row(&self.decoder, |column| row.get(column));
            return Ok(());
        }
        for Column { field, index } in &self.columns {
            let text = row.get(*index).to_string();
            if let Some(fault) = row.fault(*index).filter(|_| !self.nulls.contains(&text)) {
                let message = format!(
                    "column `{field}` holds {text:.80?}: {}",
                    fault.explain(&text)
                );
                return Err(Error::from(ParseError::new(message)).in_column(field));
            }
        }
        found.push_row(&self.decoder, |column| match row.fault(column) {
            Some(_) => Value::Null,
            None => row.get(column),
        });
        Ok(())
    }
}
