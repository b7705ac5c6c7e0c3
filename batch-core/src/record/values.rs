//! Where values are kept: a few flat buffers, so that adding one allocates nothing.

use std::cmp::Ordering;
use std::fmt;
use std::ops::Range;

use jiff::Timestamp;
use jiff::civil::{Date, DateTime, Time};

use super::Value;

/// A value whose text, bytes or elements are a range of one of the buffers.
#[derive(Debug, Clone, Copy)]
enum Cell {
    Null,
    Bool(bool),
    Int(i64),
    BigInt(usize, usize),
    Float(f64),
    Decimal(usize, usize),
    Date(Date),
    Time(Time),
    DateTime(DateTime),
    Timestamp(Timestamp),
    Text(usize, usize),
    Bytes(usize, usize),
    List(Span),
    Map(Span),
    Json(usize, usize),
}

/// A range of nested cells. It is small, so that a list fits where a `&str` does.
#[derive(Debug, Clone, Copy)]
struct Span {
    start: u32,
    end: u32,
}

/// A sequence of values that is being built: those of a row, or the elements of a list or map in
/// it.
///
/// ```
/// use batch_runtime::connector::{Value, Values};
///
/// let mut values = Values::default();
/// values.push_list(|list| {
///     list.push(Value::Int(1));
///     list.push(Value::Null);
/// });
/// assert_eq!(values.get(0).to_string(), "[1,null]");
/// ```
#[derive(Debug, Clone, Default)]
pub struct Values {
    cells: Vec<Cell>,
    /// The elements of lists, and the keys and values of maps in turn.
    nested: Vec<Cell>,
    text: String,
    bytes: Vec<u8>,
}

impl Values {
    /// Adds a copy of a value.
    #[inline]
    pub fn push(&mut self, value: Value<'_>) {
        let cell = self.store(value);
        self.cells.push(cell);
    }

    /// Adds a list of the values that `fill` pushes, and returns what `fill` does.
    pub fn push_list<T>(&mut self, fill: impl FnOnce(&mut Self) -> T) -> T {
        let (span, outcome) = self.nest(fill);
        self.cells.push(Cell::List(span));
        outcome
    }

    /// Adds a map, for which `fill` pushes each key and then its value. Returns what `fill` does.
    pub fn push_map<T>(&mut self, fill: impl FnOnce(&mut Self) -> T) -> T {
        let (span, outcome) = self.nest(fill);
        self.cells.push(Cell::Map(span));
        outcome
    }

    /// The value at this place.
    ///
    /// # Panics
    ///
    /// If there are not so many.
    #[inline(always)]
    pub fn get(&self, index: usize) -> Value<'_> {
        self.load(self.cells[index])
    }

    /// The number of values. A list or map is one.
    #[inline]
    pub fn len(&self) -> usize {
        self.cells.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.cells.is_empty()
    }

    /// The values, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Value<'_>> {
        self.range(0..self.len())
    }

    /// The bytes of all texts and binary values, and one for each value.
    pub fn content_size(&self) -> usize {
        self.text.len() + self.bytes.len() + self.cells.len() + self.nested.len()
    }

    /// Roughly the memory in use.
    pub fn size(&self) -> usize {
        self.text.len()
            + self.bytes.len()
            + (self.cells.len() + self.nested.len()) * size_of::<Cell>()
    }

    /// The values at these places.
    #[inline]
    pub fn range(&self, range: Range<usize>) -> impl ExactSizeIterator<Item = Value<'_>> {
        self.cells[range].iter().map(|cell| self.load(*cell))
    }

    /// Drops the values and keeps the memory.
    #[inline]
    pub fn clear(&mut self) {
        self.cells.clear();
        self.nested.clear();
        self.text.clear();
        self.bytes.clear();
    }

    /// Cuts the sequence to this length, or fills it with nulls.
    #[inline]
    pub(super) fn resize(&mut self, len: usize) {
        self.cells.resize(len, Cell::Null);
    }

    pub(super) fn reserve(&mut self, values: usize, text: usize) {
        self.cells.reserve(values);
        self.text.reserve(text);
    }

    #[inline(always)]
    pub(super) fn set(&mut self, index: usize, value: Value<'_>) {
        self.cells[index] = self.store(value);
    }

    pub(super) fn remove(&mut self, index: usize) {
        self.cells.remove(index);
    }

    /// Adds several parts of a text, with one copy for all.
    #[inline]
    pub(super) fn push_parts(&mut self, text: &str, parts: impl Iterator<Item = Range<usize>>) {
        let start = self.text.len();
        self.text.push_str(text);
        self.cells
            .extend(parts.map(|part| Cell::Text(start + part.start, start + part.end)));
    }

    fn nest<T>(&mut self, fill: impl FnOnce(&mut Self) -> T) -> (Span, T) {
        let first = self.cells.len();
        let outcome = fill(self);
        // Memory runs out long before 2^32 cells, which are 96 GiB.
        let start = self.nested.len() as u32;
        self.nested.extend(self.cells.drain(first..));
        (
            Span {
                start,
                end: self.nested.len() as u32,
            },
            outcome,
        )
    }

    #[cold]
    fn store_elements(&mut self, list: List<'_>) -> Span {
        self.nest(|values| list.iter().for_each(|element| values.push(element)))
            .0
    }

    #[inline(always)]
    fn store(&mut self, value: Value<'_>) -> Cell {
        let mut keep = |text: &str, cell: fn(usize, usize) -> Cell| {
            self.text.push_str(text);
            cell(self.text.len() - text.len(), self.text.len())
        };
        match value {
            Value::Null => Cell::Null,
            Value::Bool(value) => Cell::Bool(value),
            Value::Int(value) => Cell::Int(value),
            Value::BigInt(text) => keep(text, Cell::BigInt),
            Value::Float(value) => Cell::Float(value),
            Value::Decimal(text) => keep(text, Cell::Decimal),
            Value::Date(value) => Cell::Date(value),
            Value::Time(value) => Cell::Time(value),
            Value::DateTime(value) => Cell::DateTime(value),
            Value::Timestamp(value) => Cell::Timestamp(value),
            Value::Text(text) => keep(text, Cell::Text),
            Value::Json(text) => keep(text, Cell::Json),
            Value::Bytes(bytes) => {
                self.bytes.extend_from_slice(bytes);
                Cell::Bytes(self.bytes.len() - bytes.len(), self.bytes.len())
            }
            Value::List(list) => Cell::List(self.store_elements(list)),
            Value::Map(map) => Cell::Map(self.store_elements(map.0)),
        }
    }

    #[inline(always)]
    fn load(&self, cell: Cell) -> Value<'_> {
        match cell {
            Cell::Null => Value::Null,
            Cell::Bool(value) => Value::Bool(value),
            Cell::Int(value) => Value::Int(value),
            Cell::BigInt(start, end) => Value::BigInt(&self.text[start..end]),
            Cell::Float(value) => Value::Float(value),
            Cell::Decimal(start, end) => Value::Decimal(&self.text[start..end]),
            Cell::Date(value) => Value::Date(value),
            Cell::Time(value) => Value::Time(value),
            Cell::DateTime(value) => Value::DateTime(value),
            Cell::Timestamp(value) => Value::Timestamp(value),
            Cell::Text(start, end) => Value::Text(&self.text[start..end]),
            Cell::Json(start, end) => Value::Json(&self.text[start..end]),
            Cell::Bytes(start, end) => Value::Bytes(&self.bytes[start..end]),
            Cell::List(span) => Value::List(List { values: self, span }),
            Cell::Map(span) => Value::Map(Map(List { values: self, span })),
        }
    }
}

/// The elements of a [`Value::List`].
#[derive(Clone, Copy)]
pub struct List<'a> {
    values: &'a Values,
    span: Span,
}

impl<'a> List<'a> {
    /// The elements, in order.
    pub fn iter(self) -> impl ExactSizeIterator<Item = Value<'a>> {
        self.cells().iter().map(move |cell| self.values.load(*cell))
    }

    fn cells(self) -> &'a [Cell] {
        &self.values.nested[self.span.start as usize..self.span.end as usize]
    }
}

impl PartialEq for List<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl PartialOrd for List<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        self.iter().partial_cmp(other.iter())
    }
}

impl fmt::Debug for List<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

/// The entries of a [`Value::Map`]. The keys of a struct are the names of its fields.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub struct Map<'a>(List<'a>);

impl<'a> Map<'a> {
    /// Each key with its value, in the order of the source.
    pub fn iter(self) -> impl ExactSizeIterator<Item = (Value<'a>, Value<'a>)> {
        let values = self.0.values;
        self.0.cells().chunks(2).map(move |entry| {
            let value = entry.get(1).map_or(Value::Null, |cell| values.load(*cell));
            (values.load(entry[0]), value)
        })
    }

    /// The value for a key that is this text.
    pub fn get(self, key: &str) -> Option<Value<'a>> {
        self.iter()
            .find(|(own, _)| *own == Value::Text(key))
            .map(|(_, value)| value)
    }
}

impl fmt::Debug for Map<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_nested_value_is_copied_whole() {
        let mut first = Values::default();
        first.push_map(|map| {
            map.push(Value::Int(1));
            map.push_list(|list| {
                [Value::Text("a"), Value::Float(f64::INFINITY)].map(|value| list.push(value))
            });
        });
        let mut second = Values::default();
        second.push(Value::Text("before"));
        second.push(first.get(0));
        assert_eq!(second.get(1), first.get(0));
        assert_eq!(second.get(1).to_string(), r#"{"1":["a","inf"]}"#);
    }

    #[test]
    fn a_value_is_three_words() {
        assert!(size_of::<Cell>() <= 24 && size_of::<Value<'_>>() <= 24);
    }
}
