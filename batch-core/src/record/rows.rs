//! Many rows of one schema.

use std::collections::HashMap;
use std::ops::Range;

use serde::Serialize;

use super::{DataType, RustType, Schema, Value, Values, encode, json};
use crate::error::{Error, Result, fail};

/// What to do with an item whose fields are not those of the rows before it.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Mismatch {
    /// Leave it out, so that the caller can start a new set of rows with it.
    #[default]
    Refuse,
    /// Take a missing field for null, and refuse only a new one.
    FillWithNull,
    /// Take a missing field for null, and leave a new one out.
    Select,
}

/// Rows with the same columns, in flat buffers that are reused from chunk to chunk.
///
/// A writer takes its items apart with [`push`](Self::push), and a source fills rows with
/// [`push_row`](Self::push_row).
///
/// ```
/// use batch_runtime::connector::{DataType, Rows, Value};
///
/// #[derive(serde::Serialize)]
/// struct Sale { id: i32, note: Option<String> }
///
/// let rows = Rows::of(&Sale { id: 7, note: None })?;
/// assert_eq!(rows.schema().types(), [DataType::Int, DataType::Text]);
/// assert!(rows.row(0).eq([Value::Int(7), Value::Null]));
/// # Ok::<(), batch_runtime::Error>(())
/// ```
#[derive(Debug, Default)]
pub struct Rows {
    schema: Schema,
    places: HashMap<String, usize>,
    values: Values,
    len: usize,
    /// Whether the columns are settled.
    named: bool,
    /// The fields seen of the item being added.
    seen: usize,
    /// Whether one of them had no column.
    has_extra_field: bool,
    /// The type of the field that is being added, while the columns are not settled.
    field_type: (DataType, RustType),
    mismatch: Mismatch,
    omitted: Vec<&'static str>,
    pub(super) variant: Option<&'static str>,
    pub(super) of_maps: bool,
}

impl Rows {
    /// No rows, and no columns until the first item shows them.
    pub fn new(mismatch: Mismatch) -> Self {
        Self {
            mismatch,
            ..Self::default()
        }
    }

    /// The one row of an item, such as a statement's parameters.
    ///
    /// # Errors
    ///
    /// As for [`push`](Self::push).
    pub fn of<T: Serialize + ?Sized>(item: &T) -> Result<Self> {
        let mut rows = Self::default();
        rows.push(item)?;
        Ok(rows)
    }

    /// The columns: those that were set, or else the fields of the first item.
    #[inline]
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The columns' names.
    #[inline]
    pub fn names(&self) -> &[String] {
        self.schema.names()
    }

    /// Whether a column holds exact decimals, which a struct's field presents as text.
    pub fn holds_decimals(&self, column: usize) -> bool {
        self.schema.types().get(column) == Some(&DataType::Decimal)
            || self.schema.rust_type(column).is_any_decimal()
    }

    /// The fields that `skip_serializing_if` has left out of any item so far.
    pub(crate) fn omitted(&self) -> &[&'static str] {
        &self.omitted
    }

    /// The enum variant that the last item was.
    pub fn variant(&self) -> Option<&'static str> {
        self.variant
    }

    /// Whether the items are structs, which all have the same fields.
    pub fn has_fixed_fields(&self) -> bool {
        !self.of_maps && self.variant.is_none()
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Roughly the memory in use, in bytes.
    pub fn size(&self) -> usize {
        self.values.size()
    }

    /// One value. Rows and columns count from 0.
    ///
    /// # Panics
    ///
    /// If there is no such row.
    #[inline]
    pub fn get(&self, row: usize, column: usize) -> Value<'_> {
        self.values.get(row * self.names().len() + column)
    }

    /// The values of one row.
    ///
    /// # Panics
    ///
    /// If there is no such row.
    #[inline]
    pub fn row(&self, row: usize) -> impl ExactSizeIterator<Item = Value<'_>> {
        self.values(row..row + 1)
    }

    /// The values of several rows, one row after another.
    #[inline]
    pub fn values(&self, rows: Range<usize>) -> impl ExactSizeIterator<Item = Value<'_>> {
        let width = self.names().len();
        self.values.range(rows.start * width..rows.end * width)
    }

    /// Drops the rows and keeps the columns.
    #[inline]
    pub fn clear(&mut self) {
        self.values.clear();
        self.len = 0;
    }

    /// Drops the rows and takes these columns. With none, the next item decides them.
    pub fn set_schema(&mut self, schema: Schema) {
        self.clear();
        self.places = schema.names().iter().cloned().zip(0..).collect();
        self.named = !schema.names().is_empty();
        self.field_type = Default::default();
        self.schema = schema;
    }

    /// As `set_schema`, for columns of unknown types.
    pub fn reset(&mut self, names: Vec<String>) {
        self.set_schema(Schema::untyped(names));
    }

    /// Adds an item as a row. Returns false, adding nothing, if its fields are not the columns.
    ///
    /// # Errors
    ///
    /// If the item is not a struct, a map, a tuple or a single value, or does not serialize.
    pub fn push<T: Serialize + ?Sized>(&mut self, item: &T) -> Result<bool> {
        let start = self.values.len();
        self.values.resize(start + self.names().len());
        self.seen = 0;
        self.has_extra_field = false;
        let encoded = encode::item(item, self);
        let complete = self.seen == self.names().len() || self.mismatch != Mismatch::Refuse;
        if encoded.is_ok()
            && complete
            && (!self.has_extra_field || self.mismatch == Mismatch::Select)
        {
            self.len += 1;
            self.named = true;
            return Ok(true);
        }
        self.values.resize(start);
        if !self.named {
            self.reset(Vec::new());
        }
        encoded.map(|()| false).map_err(Error::from)
    }

    /// Adds a row of the values that `fill` pushes.
    ///
    /// # Errors
    ///
    /// If `fill` fails, or does not push one value for each column. Nothing is added then.
    #[inline]
    pub fn push_row(&mut self, fill: impl FnOnce(&mut Values) -> Result<()>) -> Result<()> {
        let start = self.values.len();
        let filled = fill(&mut self.values);
        let count = self.values.len().saturating_sub(start);
        if filled.is_ok() && count == self.names().len() {
            self.len += 1;
            return Ok(());
        }
        self.values.resize(start);
        filled?;
        fail!(
            "a row has {count} values for {} columns",
            self.names().len()
        )
    }

    /// Takes one field of the item being added.
    #[inline(always)]
    pub(super) fn set(&mut self, name: &str, value: Value<'_>) {
        // Inlined for a struct's field, this compares with a constant.
        let place = match self.names().get(self.seen) {
            Some(expected) if name == expected => Some(self.seen),
            _ => self.place_of(name),
        };
        self.seen += 1;
        match place {
            Some(place) => self
                .values
                .set(self.len * self.names().len() + place, value),
            None => self.has_extra_field = true,
        }
    }

    /// Says what the next field's Rust type is.
    #[inline]
    pub(super) fn note_rust_type(&mut self, rust_type: RustType) {
        if !self.named {
            self.field_type = (rust_type.data_type(), rust_type);
        }
    }

    /// Says what the next field's type is, where it is a column of a `Row`.
    #[inline]
    pub(super) fn note_data_type(&mut self, data_type: DataType) {
        self.field_type = (data_type, RustType::default());
    }

    /// Takes the precisions of the `Row` that has just given the columns.
    #[inline]
    pub(super) fn note_precisions(&mut self, source: &Schema) {
        if !self.named {
            self.schema.precisions.clone_from(&source.precisions);
        }
    }

    /// Takes a field that `skip_serializing_if` left out.
    pub(super) fn omit(&mut self, name: &'static str) {
        if self.mismatch != Mismatch::Refuse {
            self.set(name, Value::Null);
        } else if !self.omitted.contains(&name) {
            self.omitted.push(name);
        }
    }

    #[cold]
    fn place_of(&mut self, name: &str) -> Option<usize> {
        if self.named {
            // The values of a tuple or list have only their positions.
            return self.places.get(name).copied().filter(|_| !name.is_empty());
        }
        let place = self.names().len();
        let (data_type, rust_type) = std::mem::take(&mut self.field_type);
        self.places.insert(name.to_owned(), place);
        self.schema.push_field(name, data_type, rust_type);
        self.values.push(Value::Null);
        Some(place)
    }

    /// Appends the first columns of a row as a line of JSON, the form in which a skipped row is
    /// kept.
    pub fn write_json(&self, row: usize, columns: usize, out: &mut Vec<u8>) {
        let values = self.row(row).map(|value| match value {
            // Most programs would round it if it were a number.
            Value::Decimal(digits) => Value::Text(digits),
            Value::Float(number) if !number.is_finite() => Value::Null,
            other => other,
        });
        json::write_object(
            self.names()[..columns].iter().map(Value::from).zip(values),
            out,
        );
        out.push(b'\n');
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_of_the_wrong_width_is_not_added() {
        let mut rows = Rows::default();
        rows.set_schema(Schema::from_iter([("id", DataType::Int)]));
        let mut push = |values: &[i64]| {
            rows.push_row(|row| {
                values.iter().for_each(|value| row.push(Value::Int(*value)));
                Ok(())
            })
        };
        assert!(push(&[1, 2]).is_err());
        assert!(push(&[3]).is_ok());
        assert!(rows.values(0..rows.len()).eq([Value::Int(3)]));
    }
}
