//! Parquet files. Rows are spooled while the step runs, and become columns when it has completed.

mod column;
mod kind;
mod spool;

use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{Field, Schema};
use batch_core::error::{Context, Result, fail};
use batch_core::file::{Converter, Encode, Framing};
use batch_core::record::{Mismatch, Rows};
use batch_core::store::ObjectReader;
use column::Column;
use kind::ColumnType;
use parquet::arrow::arrow_writer::{ArrowWriter, ArrowWriterOptions};
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use serde::Serialize;

use crate::FileWriter;
use crate::formats::unfit;

const ROW_GROUP_BYTES: usize = 6 << 20;

/// Writes structs or maps as Parquet, compressed with Snappy.
///
/// Numbers, booleans, text, bytes, `Decimal`, `Date`, `DateTime` and `Timestamp` get columns of
/// their own types, all nullable, and so does a time in a [`Row`](batch_core::record::Row).
/// A list, map or struct in a field is stored as JSON text.
pub type ParquetWriter = FileWriter<ParquetOut>;

/// The format of a [`ParquetWriter`].
pub struct ParquetOut {
    /// Each column as the label of its type, a space and its name.
    columns: Vec<String>,
    row: Rows,
}

impl ParquetWriter {
    /// Writes this file.
    pub fn new(path: impl AsRef<Path>) -> Self {
        Self::with_format(
            path,
            ParquetOut {
                columns: Vec::new(),
                row: Rows::new(Mismatch::FillWithNull),
            },
        )
    }
}

impl ParquetOut {
    fn labels_and_names(&self) -> impl Iterator<Item = (&str, &str)> {
        self.columns
            .iter()
            .filter_map(|column| column.split_once(' '))
    }

    /// The columns' types, from a first pass over the values if any depends on them.
    fn column_types(&self, spooled: ObjectReader) -> Result<Vec<ColumnType>> {
        let mut types: Vec<ColumnType> = self
            .labels_and_names()
            .map(|(label, _)| ColumnType::of(label))
            .collect();
        if types.iter().any(ColumnType::depends_on_values) {
            spool::scan(spooled, |value| {
                value
                    .into_iter()
                    .for_each(|(index, value)| types[index].widen(value));
                Ok(())
            })?;
        }
        Ok(types)
    }

    fn convert(&self, spooled: ObjectReader, out: &mut (dyn Write + Send)) -> Result<()> {
        let mut columns: Vec<Column> = self
            .column_types(spooled.clone())?
            .into_iter()
            .map(Column::new)
            .collect();
        let field =
            |(column, (_, name)): (&Column, _)| Field::new(name, column.arrow_type.clone(), true);
        let schema = Arc::new(Schema::new(
            columns
                .iter()
                .zip(self.labels_and_names())
                .map(field)
                .collect::<Vec<_>>(),
        ));
        let options = ArrowWriterOptions::new()
            .with_properties(
                WriterProperties::builder()
                    .set_compression(Compression::SNAPPY)
                    .build(),
            )
            .with_schema_root("schema".to_owned())
            .with_skip_arrow_metadata(true);
        let mut file = ArrowWriter::try_new_with_options(out, Arc::clone(&schema), options)?;
        let mut write_group = |columns: &mut [Column]| -> Result<()> {
            let arrays = columns
                .iter_mut()
                .map(Column::finish)
                .collect::<Result<_>>()?;
            file.write(&RecordBatch::try_new(Arc::clone(&schema), arrays)?)?;
            Ok(file.flush()?)
        };
        let mut size = 0;
        spool::scan(spooled, |value| match value {
            Some((index, value)) => {
                size += columns[index]
                    .push(value)
                    .with_context(|| format!("column `{}`", schema.field(index).name()))?;
                Ok(())
            }
            None if size >= ROW_GROUP_BYTES => write_group(&mut columns).map(|()| size = 0),
            None => Ok(()),
        })?;
        if size > 0 {
            write_group(&mut columns)?;
        }
        Ok(file.close().map(drop)?)
    }
}

impl Framing for ParquetOut {
    fn options(&self) -> String {
        "Parquet".to_owned()
    }

    fn columns(&mut self) -> Option<&mut Vec<String>> {
        Some(&mut self.columns)
    }

    fn converter(&self) -> Option<Converter<'_>> {
        Some(Box::new(|spooled, out| self.convert(spooled, out)))
    }
}

impl<T: Serialize> Encode<T> for ParquetOut {
    fn encode(&mut self, item: &T, _: bool, out: &mut Vec<u8>) -> Result<()> {
        if self.row.names().is_empty() {
            self.row.reset(
                self.labels_and_names()
                    .map(|(_, name)| name.to_owned())
                    .collect(),
            );
        }
        self.row.clear();
        if !self.row.push(item).map_err(unfit)? || self.row.names().iter().any(String::is_empty) {
            fail!("the items of a Parquet file must be structs or maps with the same fields");
        }
        if self.columns.is_empty() {
            let column =
                |(index, name)| format!("{} {name}", kind::label(self.row.schema(), index));
            self.columns = self.row.names().iter().enumerate().map(column).collect();
        }
        spool::append(self.row.row(0), out);
        Ok(())
    }

    fn preview(&self, item: &T) -> Option<String> {
        batch_core::item::preview_as_json(item)
    }
}
