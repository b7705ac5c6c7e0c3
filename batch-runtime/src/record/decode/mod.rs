//! Builds a `Deserialize` item from named values.

mod json;
mod markup;
mod typed;
mod value;

use std::fmt::Display;
use std::sync::{Arc, OnceLock};

use serde::de::{self, DeserializeOwned, DeserializeSeed, IntoDeserializer, Visitor};

use super::{DataType, Fields, ParseOptions, Row, Rows, RustType, Schema, Value, Values, row};
use crate::error::{Error, ParseError, Result};
#[cfg(feature = "xml")]
pub(crate) use markup::TEXT_KEY;
pub(super) use value::ValueDecoder;

#[derive(Debug, thiserror::Error)]
pub(super) enum DecodeError {
    /// A fault of this record.
    #[error("{0}")]
    Invalid(String),
    /// The value has two readings, and the same doubt hangs over the whole input.
    #[error("{0}")]
    Ambiguous(String),
    /// One of those two, with the outermost column that it is in.
    #[error("{1}")]
    InColumn(String, Box<DecodeError>),
    #[error("there is no column `{0}`")]
    Missing(&'static str),
    #[error("two columns fill the field `{0}`")]
    Twice(&'static str),
    #[error("lists and objects nest more than {0} deep; raise .max_nesting(..) if that is right")]
    TooDeep(u16),
}

impl de::Error for DecodeError {
    fn custom<T: Display>(message: T) -> Self {
        Self::Invalid(message.to_string())
    }

    fn missing_field(field: &'static str) -> Self {
        Self::Missing(field)
    }

    fn duplicate_field(field: &'static str) -> Self {
        Self::Twice(field)
    }
}

impl DecodeError {
    /// `of_record` makes the error of one that is not in a column.
    fn into_error(self, of_record: impl FnOnce(Self) -> Error) -> Error {
        match self {
            Self::InColumn(column, error) => error.into_error(of_record).in_column(&column),
            Self::Invalid(message) => ParseError::new(message).into(),
            Self::Ambiguous(_) => Error::from(self)
                .fatal()
                .located("about a value with two readings".to_owned()),
            other => of_record(other),
        }
    }

    /// The error of a record that has its own keys, so that a missing one is that record's fault.
    fn of_own_keys(self) -> Error {
        self.into_error(|error| match error {
            Self::Missing(field) => {
                Error::from(ParseError::new(format!("the record has no `{field}`")))
                    .in_column(field)
            }
            other => ParseError::new(other.to_string()).into(),
        })
    }
}

type Decoded<T> = Result<T, DecodeError>;

/// Where one field of the item comes from.
#[derive(Debug, Clone)]
pub(crate) struct Column {
    pub field: String,
    pub index: usize,
}

/// Makes items of the records of one source: which column fills which field, and how values are
/// written there.
#[derive(Debug, Clone, Default)]
pub struct Decoder {
    pub(crate) columns: Vec<Column>,
    pub(crate) options: ParseOptions,
    /// The variant that these rows are, if the item is an enum.
    pub(crate) variant: Option<String>,
    /// The types of the source's columns, if it has any.
    types: Vec<DataType>,
    /// The depth that its values are decoded at.
    depth: u16,
    /// Shared by all items that are a [`Row`].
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
#[cfg(feature = "xml")]
pub(crate) fn decode_value<T: DeserializeOwned>(
    value: Value<'_>,
    options: &ParseOptions,
) -> Result<T> {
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
    /// JSON.
    #[cfg(feature = "parquet")]
    pub(crate) fn strict(self) -> Self {
        Self { depth: 2, ..self }
    }

    pub(crate) fn new(columns: Vec<Column>, options: ParseOptions) -> Self {
        Self {
            columns,
            options,
            ..Self::default()
        }
    }

    /// Takes the types of the source's columns.
    pub(crate) fn typed(self, types: &[DataType]) -> Self {
        Self {
            types: types.to_vec(),
            ..self
        }
    }

    fn schema(&self) -> Arc<Schema> {
        let typed = |column: &Column| {
            (
                column.field.clone(),
                self.types.get(column.index).copied().unwrap_or_default(),
            )
        };
        Arc::clone(
            self.schema
                .get_or_init(|| Arc::new(self.columns.iter().map(typed).collect())),
        )
    }

    /// For records that are one text each, and name their own fields.
    pub fn of_text(options: ParseOptions) -> Arc<Self> {
        Arc::new(Self::new(Vec::new(), options))
    }

    /// Gives each column to the field of the same name.
    pub(crate) fn by_name(names: &[String], options: ParseOptions) -> Self {
        let columns = names
            .iter()
            .cloned()
            .zip(0..)
            .map(|(field, index)| Column { field, index })
            .collect();
        Self::new(columns, options)
    }

    pub(crate) fn decode_all<T: DeserializeOwned>(self, rows: &Rows) -> Result<Vec<T>> {
        let decoder = self.typed(rows.schema().types());
        let decode =
            |row| decoder.decode_in_order(|place| rows.get(row, decoder.columns[place].index));
        (0..rows.len()).map(decode).collect()
    }

    /// Decodes one row, given the value for each of `columns`. A bad value is a [`ParseError`]; a
    /// missing column or a doubtful spelling is fatal.
    #[inline]
    pub(crate) fn decode_in_order<'v, T: DeserializeOwned>(
        &self,
        value_at: impl Fn(usize) -> Value<'v>,
    ) -> Result<T> {
        T::deserialize(RowDecoder {
            decoder: self,
            value_at,
            next: 0,
            is_map: false,
        })
        .map_err(|error| error.into_error(|error| Error::without_values(error.to_string()).fatal()))
    }
}

struct RowDecoder<'d, F> {
    decoder: &'d Decoder,
    value_at: F,
    next: usize,
    is_map: bool,
}

impl<'d, 'v, F: Fn(usize) -> Value<'v>> RowDecoder<'d, F> {
    #[inline]
    fn next_with<T>(
        &mut self,
        decode: impl FnOnce(ValueDecoder<'v, 'd>) -> Decoded<T>,
    ) -> Decoded<T> {
        let Some(column) = self.decoder.columns.get(self.next) else {
            return Err(de::Error::custom("the row has no columns"));
        };
        self.next += 1;
        let mut value = (self.value_at)(self.next - 1);
        let mut options = &self.decoder.options;
        let depth = self.decoder.depth;
        if RustType::of::<T>().is_json() && !self.is_map && depth == 0 {
            match value {
                // SQLite and CSV keep JSON as text.
                Value::Text(json) if serde_json::from_str::<de::IgnoredAny>(json).is_ok() => {
                    value = Value::Json(json)
                }
                Value::Bool(_) | Value::Int(_) | Value::Float(_) => options = ParseOptions::exact(),
                _ => {}
            }
        }
        decode(ValueDecoder {
            value,
            options,
            depth,
        })
        .map_err(|error| locate(error, &column.field, value))
    }

    fn into_row(self) -> Row {
        let all = || (0..self.decoder.columns.len()).map(&self.value_at);
        let text_size = all()
            .map(|value| {
                if let Value::Text(text) = value {
                    text.len()
                } else {
                    0
                }
            })
            .sum();
        let mut values = Values::default();
        values.reserve(all().len(), text_size);
        all().for_each(|value| values.push(self.decoder.options.or_null(value)));
        Row::from_parts(self.decoder.schema(), values)
    }
}

#[cold]
fn locate(error: DecodeError, column: &str, value: Value<'_>) -> DecodeError {
    const SHOWN: usize = 80;
    let error = if let DecodeError::InColumn(_, inner) = error {
        *inner
    } else {
        error
    };
    let text = value.to_string();
    let shown = match (value, text.char_indices().nth(SHOWN)) {
        (Value::Null, _) => "NULL".to_owned(),
        (_, Some((cut, _))) => format!("{:?}...", &text[..cut]),
        (_, None) => format!("{text:?}"),
    };
    let is_nested = match value {
        Value::Json(json) => json.starts_with(['{', '[']),
        other => matches!(other, Value::List(_) | Value::Map(_)),
    };
    let message = match column {
        _ if matches!(error, DecodeError::TooDeep(_)) => return error,
        // The message names the value that is further in.
        _ if is_nested && error.to_string().contains(" holds ") => match column {
            "" => return error,
            _ => format!("in `{column}`, {error}"),
        },
        "" => format!("an element holds {shown}: {error}"),
        _ => format!("column `{column}` holds {shown}: {error}"),
    };
    let error = match error {
        DecodeError::Ambiguous(_) => DecodeError::Ambiguous(message),
        _ => DecodeError::Invalid(message),
    };
    if column.is_empty() {
        error
    } else {
        DecodeError::InColumn(column.to_owned(), Box::new(error))
    }
}

/// An item that is a single value takes the first column.
macro_rules! first_column {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(mut self, visitor: V) -> Decoded<V::Value> {
            self.next_with(|value| value.$method(visitor))
        }
    )*};
}

impl<'de, 'v, F: Fn(usize) -> Value<'v>> de::Deserializer<'de> for RowDecoder<'_, F> {
    type Error = DecodeError;

    first_column! {
        deserialize_bool deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128 deserialize_f32 deserialize_f64
        deserialize_char deserialize_str deserialize_string deserialize_bytes deserialize_byte_buf deserialize_option
    }

    serde::forward_to_deserialize_any!(identifier ignored_any unit_struct);

    fn deserialize_any<V: Visitor<'de>>(mut self, visitor: V) -> Decoded<V::Value> {
        if RustType::of::<V::Value>().is_decimal() {
            return self.next_with(|value| value.deserialize_any(visitor));
        }
        self.deserialize_map(visitor)
    }

    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        visitor.visit_unit()
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        visitor.visit_map(Self {
            is_map: true,
            ..self
        })
    }

    #[inline]
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Decoded<V::Value> {
        visitor.visit_map(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        visitor.visit_seq(self)
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> Decoded<V::Value> {
        visitor.visit_seq(self)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: usize,
        visitor: V,
    ) -> Decoded<V::Value> {
        visitor.visit_seq(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Decoded<V::Value> {
        if name == row::NAME {
            row::hand_over(self.into_row(), visitor)
        } else {
            visitor.visit_newtype_struct(self)
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        mut self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Decoded<V::Value> {
        match &self.decoder.variant {
            Some(variant) if !variants.contains(&variant.as_str()) => Err(DecodeError::Ambiguous(
                format!("`{name}` has no variant `{variant}`"),
            )),
            Some(_) => visitor.visit_enum(self),
            None => self.next_with(|value| value.deserialize_enum(name, variants, visitor)),
        }
    }
}

impl<'de, 'v, F: Fn(usize) -> Value<'v>> de::EnumAccess<'de> for RowDecoder<'_, F> {
    type Error = DecodeError;
    type Variant = Self;

    fn variant_seed<V: DeserializeSeed<'de>>(self, seed: V) -> Decoded<(V::Value, Self)> {
        let name = self.decoder.variant.as_deref().unwrap_or_default();
        seed.deserialize(name.into_deserializer())
            .map(|variant| (variant, self))
    }
}

impl<'de, 'v, F: Fn(usize) -> Value<'v>> de::VariantAccess<'de> for RowDecoder<'_, F> {
    type Error = DecodeError;

    fn unit_variant(self) -> Decoded<()> {
        Ok(())
    }

    fn newtype_variant_seed<T: DeserializeSeed<'de>>(self, seed: T) -> Decoded<T::Value> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, visitor: V) -> Decoded<V::Value> {
        visitor.visit_seq(self)
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        _: &'static [&'static str],
        visitor: V,
    ) -> Decoded<V::Value> {
        visitor.visit_map(self)
    }
}

impl<'de, 'v, F: Fn(usize) -> Value<'v>> de::MapAccess<'de> for RowDecoder<'_, F> {
    type Error = DecodeError;

    #[inline]
    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Decoded<Option<K::Value>> {
        let column = self.decoder.columns.get(self.next);
        column
            .map(|column| seed.deserialize(column.field.as_str().into_deserializer()))
            .transpose()
    }

    #[inline]
    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Decoded<V::Value> {
        self.next_with(|value| seed.deserialize(value))
    }
}

impl<'de, 'v, F: Fn(usize) -> Value<'v>> de::SeqAccess<'de> for RowDecoder<'_, F> {
    type Error = DecodeError;

    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Decoded<Option<T::Value>> {
        let more = self.next < self.decoder.columns.len();
        more.then(|| self.next_with(|value| seed.deserialize(value)))
            .transpose()
    }
}
