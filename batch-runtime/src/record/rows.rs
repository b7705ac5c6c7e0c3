use std::collections::HashMap;
use std::fmt;

use serde::Serialize;

use super::encode;
use crate::error::{Error, Result};

/// One value of a row.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Value<'a> {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    /// An integer past 64 bits or an exact decimal, in digits.
    Digits(&'a str),
    Text(&'a str),
    Bytes(&'a [u8]),
    /// A list, map or struct.
    Json(&'a str),
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Null => Ok(()),
            Self::Bool(value) => value.fmt(f),
            Self::Int(value) => f.write_str(itoa::Buffer::new().format(value)),
            Self::Float(value) => f.write_str(zmij::Buffer::new().format(value)),
            Self::Digits(text) | Self::Text(text) | Self::Json(text) => f.write_str(text),
            Self::Bytes(bytes) => {
                f.write_str("\\x")?;
                bytes.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
            }
        }
    }
}

impl Serialize for Value<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Null => serializer.serialize_none(),
            Self::Bool(value) => serializer.serialize_bool(value),
            Self::Int(value) => serializer.serialize_i64(value),
            Self::Float(value) => serializer.serialize_f64(value),
            Self::Digits(text) | Self::Text(text) | Self::Json(text) => serializer.serialize_str(text),
            Self::Bytes(bytes) => serializer.serialize_bytes(bytes),
        }
    }
}

#[derive(Debug, Clone, Copy)]
enum Cell {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Digits(usize, usize),
    Text(usize, usize),
    Bytes(usize, usize),
    Json(usize, usize),
}

/// What to do with an item whose fields are not those of the rows before it.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) enum Mismatch {
    /// Leave it out, so that the caller can start a new set of rows with it.
    #[default]
    Refuse,
    /// Take a missing field for null, and refuse only a new one.
    FillWithNull,
    /// Take a missing field for null, and leave a new one out.
    Select,
}

/// Rows with the same columns, in three flat buffers that are reused from chunk to chunk.
#[derive(Debug, Default)]
pub(crate) struct Rows {
    names: Vec<String>,
    places: HashMap<String, usize>,
    cells: Vec<Cell>,
    text: String,
    bytes: Vec<u8>,
    len: usize,
    /// Whether the columns are settled.
    named: bool,
    /// The fields seen of the item being added, and whether one had no column.
    seen: usize,
    stranger: bool,
    mismatch: Mismatch,
    /// The Rust type of each field of the first item.
    types: Vec<&'static str>,
    omitted: Vec<&'static str>,
    pub(super) variant: Option<&'static str>,
    pub(super) of_maps: bool,
}

impl Rows {
    pub fn new(mismatch: Mismatch) -> Self {
        Self { mismatch, ..Self::default() }
    }

    /// The one row of an item, such as a statement's parameters.
    pub fn of<T: Serialize + ?Sized>(item: &T) -> Result<Self> {
        let mut rows = Self::default();
        rows.push(item)?;
        Ok(rows)
    }

    /// The column names; they are empty strings for a tuple.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The name of the Rust type that a column was first given, if its items said.
    pub fn type_of(&self, column: usize) -> &'static str {
        self.types.get(column).filter(|_| self.types.len() == self.names.len()).unwrap_or(&"")
    }

    /// Whether a column's Rust type is an exact decimal, which presents itself as text.
    pub fn holds_decimals(&self, column: usize) -> bool {
        self.type_of(column).trim_end_matches('>').ends_with("Decimal")
    }

    /// The fields that `skip_serializing_if` has left out of any item so far.
    pub fn omitted(&self) -> &[&'static str] {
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

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Roughly the memory in use.
    pub fn size(&self) -> usize {
        self.text.len() + self.bytes.len() + self.cells.len() * size_of::<Cell>()
    }

    #[inline]
    pub fn get(&self, row: usize, column: usize) -> Value<'_> {
        self.nth_value(row * self.names.len() + column)
    }

    /// The values of all rows together.
    #[inline]
    pub fn count_values(&self) -> usize {
        self.cells.len()
    }

    #[inline]
    pub fn nth_value(&self, index: usize) -> Value<'_> {
        self.value(self.cells[index])
    }

    #[inline]
    pub fn row(&self, row: usize) -> impl ExactSizeIterator<Item = Value<'_>> {
        self.values(row..row + 1)
    }

    /// The values of several rows, one row after another.
    #[inline]
    pub fn values(&self, rows: std::ops::Range<usize>) -> impl ExactSizeIterator<Item = Value<'_>> {
        let width = self.names.len();
        self.cells[rows.start * width..rows.end * width].iter().map(|cell| self.value(*cell))
    }

    /// Drops the rows and keeps the columns.
    #[inline]
    pub fn clear(&mut self) {
        self.cells.clear();
        self.text.clear();
        self.bytes.clear();
        self.len = 0;
    }

    /// Drops the rows and takes these columns. With none, the next item decides them.
    pub fn reset(&mut self, names: Vec<String>) {
        self.clear();
        self.places = names.iter().cloned().zip(0..).collect();
        self.named = !names.is_empty();
        self.types.clear();
        self.names = names;
    }

    /// Adds an item as a row. Returns false, adding nothing, if its fields do not fit the columns.
    pub fn push<T: Serialize + ?Sized>(&mut self, item: &T) -> Result<bool> {
        let start = self.cells.len();
        self.cells.resize(start + self.names.len(), Cell::Null);
        (self.seen, self.stranger) = (0, false);
        let encoded = encode::item(item, self);
        let complete = self.seen == self.names.len() || self.mismatch != Mismatch::Refuse;
        if encoded.is_ok() && complete && (!self.stranger || self.mismatch == Mismatch::Select) {
            self.len += 1;
            self.named = true;
            return Ok(true);
        }
        self.cells.truncate(start);
        if !self.named {
            self.reset(Vec::new());
        }
        encoded.map(|()| false).map_err(Error::from)
    }

    /// Adds the next value of a row that is built by position; [`end_row`](Self::end_row) closes it.
    #[inline]
    pub fn push_value(&mut self, value: Value<'_>) {
        let cell = self.cell(value);
        self.cells.push(cell);
    }

    /// Adds several parts of a text as the next values, with one copy for all.
    #[inline]
    pub fn push_parts(&mut self, text: &str, parts: impl Iterator<Item = std::ops::Range<usize>>) {
        let start = self.text.len();
        self.text.push_str(text);
        self.cells.extend(parts.map(|part| Cell::Text(start + part.start, start + part.end)));
    }

    pub fn end_row(&mut self) {
        self.len += 1;
    }

    /// Takes one field of the item being added.
    #[inline(always)]
    pub(super) fn set(&mut self, name: &str, value: Value<'_>) {
        let cell = self.cell(value);
        // Inlined for a struct's field, this compares with a constant.
        let place = match self.names.get(self.seen) {
            Some(expected) if name == expected => Some(self.seen),
            _ => self.place_of(name),
        };
        self.seen += 1;
        match place {
            Some(place) => self.cells[self.len * self.names.len() + place] = cell,
            None => self.stranger = true,
        }
    }

    #[inline]
    pub(super) fn note_type(&mut self, name: &'static str) {
        if !self.named {
            self.types.push(name);
        }
    }

    /// Takes a field that `skip_serializing_if` left out.
    pub(super) fn omit(&mut self, name: &'static str) {
        if self.mismatch != Mismatch::Refuse {
            self.note_type("");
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
        self.places.insert(name.to_owned(), self.names.len());
        self.names.push(name.to_owned());
        self.cells.push(Cell::Null);
        Some(self.names.len() - 1)
    }

    /// Appends the first columns of a row as a line of JSON, the form in which a skipped row is kept.
    pub fn write_json(&self, row: usize, columns: usize, out: &mut Vec<u8>) {
        for (index, (name, value)) in self.names[..columns].iter().zip(self.row(row)).enumerate() {
            out.push(if index == 0 { b'{' } else { b',' });
            // Neither a string nor a plain value can fail to serialize.
            let _ = serde_json::to_writer(&mut *out, name);
            out.push(b':');
            match value {
                Value::Json(json) => {
                    out.extend(json.bytes().map(|byte| if matches!(byte, b'\n' | b'\r') { b' ' } else { byte }))
                }
                value => drop(serde_json::to_writer(&mut *out, &value)),
            }
        }
        out.extend_from_slice(b"}\n");
    }

    #[inline(always)]
    fn cell(&mut self, value: Value<'_>) -> Cell {
        let mut keep = |text: &str, cell: fn(usize, usize) -> Cell| {
            self.text.push_str(text);
            cell(self.text.len() - text.len(), self.text.len())
        };
        match value {
            Value::Null => Cell::Null,
            Value::Bool(value) => Cell::Bool(value),
            Value::Int(value) => Cell::Int(value),
            Value::Float(value) => Cell::Float(value),
            Value::Digits(text) => keep(text, Cell::Digits),
            Value::Text(text) => keep(text, Cell::Text),
            Value::Json(text) => keep(text, Cell::Json),
            Value::Bytes(bytes) => {
                self.bytes.extend_from_slice(bytes);
                Cell::Bytes(self.bytes.len() - bytes.len(), self.bytes.len())
            }
        }
    }

    #[inline(always)]
    fn value(&self, cell: Cell) -> Value<'_> {
        match cell {
            Cell::Null => Value::Null,
            Cell::Bool(value) => Value::Bool(value),
            Cell::Int(value) => Value::Int(value),
            Cell::Float(value) => Value::Float(value),
            Cell::Digits(start, end) => Value::Digits(&self.text[start..end]),
            Cell::Text(start, end) => Value::Text(&self.text[start..end]),
            Cell::Json(start, end) => Value::Json(&self.text[start..end]),
            Cell::Bytes(start, end) => Value::Bytes(&self.bytes[start..end]),
        }
    }
}
