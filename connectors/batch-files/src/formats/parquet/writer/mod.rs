//! Parquet files. Rows are spooled while the step runs, and become columns when it has completed.

mod column;
mod convert;
mod fit;
mod infer;
mod schema;
mod types;

use std::path::Path;

use batch_core::error::{Result, fail};
use batch_core::file::{Converter, Encode, Framing};
use batch_core::record::Value;
use batch_core::store::ObjectReader;
use convert::FinalColumn;
use fit::fit;
use schema::{OutputSchema, State};
use serde::Serialize;
pub use types::ParquetType;

use crate::FileWriter;
use crate::formats::spool::items::{ItemColumns, fields_of, require};
use crate::formats::spool::{append_row, append_value};

/// Writes structs or maps as Parquet, compressed with Snappy.
///
/// A column's type is the declared one, or else that of its field: `DECIMAL(38,18)` for a
/// `Decimal`, microseconds for times, JSON for a list, map or struct. All are nullable. A value
/// that its column cannot hold exactly is a [`ConstraintViolation`](batch_core::error::ConstraintViolation).
///
/// ```
/// use batch_runtime::prelude::*;
///
/// let sales = ParquetWriter::new("sales.parquet")
///     .column_type("price", ParquetType::Decimal(12, 2))
///     .column_type("loaded_at", ParquetType::TimestampNanos);
/// ```
pub type ParquetWriter = FileWriter<ParquetOut>;

/// The format of a [`ParquetWriter`].
#[derive(Default)]
pub struct ParquetOut {
    items: ItemColumns,
    schema: OutputSchema,
    /// Empty until the step has ended.
    layout: Vec<FinalColumn>,
}

impl ParquetWriter {
    /// Writes this file.
    pub fn new(path: impl AsRef<Path>) -> Self {
        Self::with_format(path, ParquetOut::default())
    }

    /// Declares the type of one column.
    pub fn column_type(mut self, name: &str, column_type: ParquetType) -> Self {
        self.format
            .schema
            .declared
            .push((name.to_owned(), column_type));
        self
    }

    /// Declares all columns, in their order. Other fields are left out, and a file without items
    /// has these columns too.
    ///
    /// ```
    /// use batch_runtime::prelude::*;
    ///
    /// let columns = [("id", ParquetType::Int64), ("sold", ParquetType::Date)];
    /// let sales = ParquetWriter::new("sales.parquet").columns(columns);
    /// ```
    pub fn columns<N: Into<String>>(
        mut self,
        columns: impl IntoIterator<Item = (N, ParquetType)>,
    ) -> Self {
        let columns: Vec<_> = columns
            .into_iter()
            .map(|(name, own)| (name.into(), own))
            .collect();
        self.format.items.chosen = columns.iter().map(|(name, _)| name.clone()).collect();
        self.format.schema.declared.splice(..0, columns);
        self
    }
}

impl ParquetOut {
    #[cold]
    fn begin<T: Serialize>(&mut self, first: &T) -> Result<()> {
        let fields = fields_of(first)?;
        require(&fields, self.schema.declared.iter().map(|(name, _)| name))?;
        self.schema.begin(self.items.names_for(&fields)?, &fields);
        self.items.set_names(self.schema.names());
        Ok(())
    }
}

impl Framing for ParquetOut {
    fn options(&self) -> String {
        let declared = self.schema.declared.iter();
        let declared: String = declared
            .map(|(name, own)| format!(", `{name}` as {own}"))
            .collect();
        let others = if self.items.chosen.is_empty() {
            ""
        } else {
            ", no other columns"
        };
        format!("Parquet{declared}{others}")
    }

    fn opening(&mut self, _: &str, _: bool) -> Result<String> {
        self.items.check()?;
        if let Some((name, own)) = self.schema.declared.iter().find(|(_, own)| !own.is_valid()) {
            fail!(
                "column `{name}` cannot be {own}: a decimal has 1 to 76 digits, which include \
                 those after the point"
            );
        }
        Ok(String::new())
    }

    fn columns(&mut self) -> Option<&mut Vec<String>> {
        Some(&mut self.schema.columns)
    }

    fn converter(&self) -> Option<Converter<'_>> {
        Some(Box::new(|spooled, out| {
            convert::convert(&self.layout, spooled, out)
        }))
    }

    fn resume(&mut self, last_run: &[String]) {
        self.schema.resume(last_run);
        self.items.set_names(self.schema.names());
    }

    fn survey(&mut self, files: &mut dyn Iterator<Item = Result<ObjectReader>>) -> Result<()> {
        self.schema.survey(files)
    }

    fn settle(&mut self, last_run: &[String]) -> Vec<String> {
        if self.schema.columns.is_empty() {
            self.layout = self
                .schema
                .without_items(last_run, !self.items.chosen.is_empty());
            return last_run.to_vec();
        }
        let (layout, remembered) = self.schema.settle(last_run);
        self.layout = layout;
        remembered
    }
}

impl<T: Serialize> Encode<T> for ParquetOut {
    fn encode(&mut self, item: &T, _: bool, out: &mut Vec<u8>) -> Result<()> {
        if self.schema.columns.is_empty() {
            self.begin(item)?;
        }
        let schema = &mut self.schema;
        let values = self.items.values_of(item)?;
        append_row(out, |out| {
            for (index, (name, value)) in values.enumerate() {
                if matches!(schema.states[index], State::AllNull) && value != Value::Null {
                    schema.take_first_value(index, name, &fields_of(item)?);
                }
                match schema.states[index] {
                    State::Fixed(own) => fit(value, own, name, |stored| append_value(stored, out))?,
                    _ => append_value(value, out),
                }
            }
            Ok(())
        })
    }

    fn preview(&self, item: &T) -> Option<String> {
        batch_core::item::preview_as_json(item)
    }
}
