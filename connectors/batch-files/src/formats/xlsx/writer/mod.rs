//! Rows are spooled while the step runs, and become a workbook when it has completed.

mod cell;
mod convert;

use std::path::Path;

use batch_core::error::{Context, Error, Result};
use batch_core::file::{Converter, Encode, Framing};
use batch_core::record::{Columns, DataType, Value};
use serde::Serialize;

use super::MAX_COLUMNS;
use crate::FileWriter;
use crate::formats::spool::items::{ItemColumns, fields_of};
use crate::formats::spool::{append_row, append_value};

/// A sheet's rows, less the header.
const MAX_ITEMS: u64 = (1 << 20) - 1;

/// Writes structs or maps as one sheet of an Excel workbook, under a bold, frozen header.
///
/// Numbers, booleans, dates and times get cells of their own types, and text stays text. A value
/// that Excel would change is written as text too: a number of more than 15 digits, a day before
/// March 1900, a time finer than a millisecond, and a `Timestamp`, since cells have no zone.
///
/// A sheet holds 1,048,575 items; use [`rollover`](FileWriter::rollover) for more.
///
/// ```
/// use batch_runtime::prelude::*;
///
/// let report = XlsxWriter::new("report.xlsx").sheet("Payments").columns(["payee", "amount"]);
/// ```
pub type XlsxWriter = FileWriter<XlsxOut>;

/// The format of an [`XlsxWriter`].
pub struct XlsxOut {
    sheet: String,
    columns: Vec<String>,
    items: ItemColumns,
    /// For each column that has had text, the type of its field.
    field_types: Vec<Option<DataType>>,
}

impl XlsxWriter {
    /// Writes this workbook.
    pub fn new(path: impl AsRef<Path>) -> Self {
        let format = XlsxOut {
            sheet: "Sheet1".to_owned(),
            columns: Vec::new(),
            items: ItemColumns::default(),
            field_types: Vec::new(),
        };
        Self::with_format(path, format)
    }

    /// The name of the sheet. Default `Sheet1`.
    pub fn sheet(mut self, name: &str) -> Self {
        self.format.sheet = name.to_owned();
        self
    }

    /// Writes only these fields, in this order. A workbook without items has this header too.
    pub fn columns(mut self, names: impl Columns) -> Self {
        self.format.items.chosen = names.names();
        self
    }
}

impl XlsxOut {
    #[cold]
    fn begin<T: Serialize>(&mut self, first: &T) -> Result<()> {
        let names = self.items.names_for(&fields_of(first)?)?;
        if names.len() > MAX_COLUMNS as usize {
            let message =
                format!("the item has more than the {MAX_COLUMNS} fields that a sheet can hold");
            return Err(Error::msg(message).fatal());
        }
        self.columns = names;
        self.resume(&[]);
        Ok(())
    }
}

/// Serde hands a date or a decimal over as text, so only the field tells what text is.
#[cold]
fn field_type<T: Serialize>(item: &T, name: &str) -> Result<DataType> {
    let fields = fields_of(item)?;
    let schema = fields.schema();
    let index = schema
        .index_of(name)
        .filter(|index| schema.rust_type(*index).is_known());
    Ok(index.map_or(DataType::Text, |index| schema.types()[index]))
}

impl Framing for XlsxOut {
    fn options(&self) -> String {
        match &self.items.chosen[..] {
            [] => format!("xlsx, sheet {:?}", self.sheet),
            chosen => format!("xlsx, sheet {:?}, columns {chosen:?}", self.sheet),
        }
    }

    fn opening(&mut self, _: &str, _: bool) -> Result<String> {
        self.items.check()?;
        rust_xlsxwriter::utility::check_sheet_name(&self.sheet)
            .context("Excel refuses the name of its sheet")?;
        Ok(String::new())
    }

    fn columns(&mut self) -> Option<&mut Vec<String>> {
        Some(&mut self.columns)
    }

    fn converter(&self) -> Option<Converter<'_>> {
        Some(Box::new(|spooled, out| {
            convert::convert(&self.sheet, self.items.names(), spooled, out)
        }))
    }

    fn max_items(&self) -> Option<u64> {
        Some(MAX_ITEMS)
    }

    fn resume(&mut self, _: &[String]) {
        self.items.set_names(self.columns.clone());
        self.field_types = vec![None; self.columns.len()];
    }

    fn settle(&mut self, last_run: &[String]) -> Vec<String> {
        // As for Parquet, a name follows a label, since a job may write either from night to night.
        let last_run = last_run.iter().filter_map(|column| column.split_once(' '));
        let last_run: Vec<String> = last_run.map(|(_, name)| name.to_owned()).collect();
        let known = [&self.columns, &self.items.chosen, &last_run];
        let names = known.into_iter().find(|names| !names.is_empty());
        self.items.set_names(names.cloned().unwrap_or_default());
        self.items
            .names()
            .iter()
            .map(|name| format!("cell {name}"))
            .collect()
    }
}

impl<T: Serialize> Encode<T> for XlsxOut {
    fn encode(&mut self, item: &T, _: bool, out: &mut Vec<u8>) -> Result<()> {
        if self.columns.is_empty() {
            self.begin(item)?;
        }
        let values = self.items.values_of(item)?.zip(&mut self.field_types);
        append_row(out, |out| {
            for ((name, mut value), known) in values {
                if let Value::Text(text) = value {
                    let own = known.map_or_else(|| field_type(item, name), Ok)?;
                    value = cell::typed(text, *known.insert(own));
                }
                cell::check(value, name)?;
                append_value(value, out);
            }
            Ok(())
        })
    }

    fn preview(&self, item: &T) -> Option<String> {
        batch_core::item::preview_as_json(item)
    }
}
