//! Builds a `Deserialize` item from named values.

mod columns;
mod error;
mod json;
mod markup;
mod text;
mod typed;
mod value;
mod variant;

use std::sync::{Arc, OnceLock};

use columns::RowDecoder;
pub(super) use error::DecodeError;
use error::{Decoded, locate};
pub use markup::{LEAF_KEY, TEXT_KEY};
use serde::de::DeserializeOwned;
pub(super) use value::ValueDecoder;

use super::{DataType, Fields, ParseOptions, Precision, Rows, Schema, Value};
use crate::error::{Error, Result};

/// Where one field of the item comes from.
#[derive(Debug, Clone)]
pub struct Column {
    /// The field's name.
    pub field: String,
    /// The place of its column in the source, from 0.
    pub index: usize,
}

/// Makes items of the records of one source: which column fills which field, and how values are
/// written there.
#[derive(Debug, Clone, Default)]
pub struct Decoder {
    pub(crate) columns: Vec<Column>,
    pub(crate) options: ParseOptions,
    /// The variant that these rows are, if the item is an enum.
    pub variant: Option<String>,
    /// The types of the source's columns, if it has any.
    types: Vec<DataType>,
    precisions: Vec<Option<Precision>>,
    /// The depth that its values are decoded at.
    depth: u16,
    /// Shared by all items that are a [`Row`](super::Row).
    schema: OnceLock<Arc<Schema>>,
}

/// Decodes a record that is JSON.
#[inline]
pub(crate) fn decode_json<T: DeserializeOwned>(json: &str, options: &ParseOptions) -> Result<T> {
    ValueDecoder {
        value: Value::Null,
        options,
        depth: 0,
    }
    .record(json)
    .map_err(DecodeError::of_own_keys)
}

/// As `decode_json`, for a record that is one value.
pub fn decode_value<T: DeserializeOwned>(value: Value<'_>, options: &ParseOptions) -> Result<T> {
    let decoded = match value {
        Value::Map(_) => T::deserialize(ValueDecoder {
            value,
            options,
            depth: 1,
        }),
        _ => ValueDecoder {
            value,
            options,
            depth: 0,
        }
        .part(value, "", |value| T::deserialize(value)),
    };
    decoded.map_err(DecodeError::of_own_keys)
}

impl Decoder {
    /// For rows with these columns. They fill the fields of `T` by name, in any letter case and
    /// spacing.
    ///
    /// # Errors
    ///
    /// If a field has no column, or two.
    pub fn for_item<T: DeserializeOwned>(
        schema: &Schema,
        options: &ParseOptions,
    ) -> Result<Arc<Self>> {
        let columns = Fields::of::<T>().columns(schema.names(), &[], None)?;
        Ok(Arc::new(
            Self::new(columns, options.clone()).typed(schema.types()),
        ))
    }

    /// Decodes values as those inside JSON are: a number is no string, and text is not read as
    /// JSON. A column of JSON fills a string or a nested type.
    pub fn strict(self) -> Self {
        Self { depth: 2, ..self }
    }

    /// Fills these fields from these columns, as [`Fields::columns`] finds them.
    pub fn new(columns: Vec<Column>, options: ParseOptions) -> Self {
        Self {
            columns,
            options,
            ..Self::default()
        }
    }

    /// Takes the types of the source's columns.
    pub fn typed(self, types: &[DataType]) -> Self {
        Self {
            types: types.to_vec(),
            ..self
        }
    }

    /// Takes the digits that the source declares for its columns.
    pub fn with_precisions(self, precisions: Vec<Option<Precision>>) -> Self {
        Self { precisions, ..self }
    }

    fn schema(&self) -> Arc<Schema> {
        let typed = |column: &Column| {
            (
                column.field.clone(),
                self.types.get(column.index).copied().unwrap_or_default(),
            )
        };
        let precision = |column: &Column| self.precisions.get(column.index).copied().flatten();
        Arc::clone(self.schema.get_or_init(|| {
            let schema: Schema = self.columns.iter().map(typed).collect();
            Arc::new(schema.with_precisions(self.columns.iter().map(precision)))
        }))
    }

    /// For records that are one text each, and name their own fields.
    pub fn of_text(options: ParseOptions) -> Arc<Self> {
        Arc::new(Self::new(Vec::new(), options))
    }

    /// Gives each column to the field of the same name.
    pub fn by_name(names: &[String], options: ParseOptions) -> Self {
        let columns = names
            .iter()
            .cloned()
            .zip(0..)
            .map(|(field, index)| Column { field, index })
            .collect();
        Self::new(columns, options)
    }

    /// Makes an item of each row.
    pub fn decode_all<T: DeserializeOwned>(self, rows: &Rows) -> Result<Vec<T>> {
        let decoder = self.typed(rows.schema().types());
        let decode =
            |row| decoder.decode_in_order(|place| rows.get(row, decoder.columns[place].index));
        (0..rows.len()).map(decode).collect()
    }

    /// Decodes one row, given the value for each of `columns`. A bad value is a
    /// [`ParseError`](crate::error::ParseError); a missing column or a doubtful spelling is fatal.
    #[inline]
    pub(crate) fn decode_in_order<'v, T: DeserializeOwned>(
        &self,
        value_at: impl Fn(usize) -> Value<'v> + Copy,
    ) -> Result<T> {
        let decoded = T::deserialize(RowDecoder {
            decoder: self,
            value_at,
            next: 0,
            is_map: false,
        });
        let fatal = |error: DecodeError| {
            error.into_error(|error| Error::without_values(error.to_string()).fatal())
        };
        if self.options.tells_currencies_apart() {
            self.check_currencies(value_at).map_err(fatal)?;
        }
        decoded.map_err(fatal)
    }

    #[cold]
    fn check_currencies<'v>(&self, value_at: impl Fn(usize) -> Value<'v>) -> Decoded<()> {
        for (place, Column { field, .. }) in self.columns.iter().enumerate() {
            if let value @ Value::Text(text) = value_at(place) {
                let checked = self.options.check_currency(field, text);
                checked.map_err(|error| locate(error, field, value))?;
            }
        }
        Ok(())
    }
}
