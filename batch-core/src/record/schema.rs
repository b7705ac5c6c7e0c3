//! The names and types of columns.

use super::RustType;

/// What a column holds, besides nulls.
///
/// In a column of dates, times or decimals a value may also be [`Text`](super::Value::Text), in ISO
/// 8601 or plain digits. That is how serde hands over a struct's field, and how a date such as
/// `infinity` travels.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DataType {
    /// The source does not say, so only each value tells.
    #[default]
    Unknown,
    /// True or false.
    Bool,
    /// Integers that fit an `i64`.
    Int,
    /// Integers, of which some may not fit an `i64`.
    BigInt,
    /// Floating-point numbers.
    Float,
    /// Exact decimals.
    Decimal,
    /// Days.
    Date,
    /// Times of day.
    Time,
    /// Dates and times without a zone.
    DateTime,
    /// Instants.
    Timestamp,
    /// Text.
    Text,
    /// Binary data.
    Bytes,
    /// Arrays.
    List,
    /// Maps or structs.
    Map,
    /// Any JSON value. Text in such a column is a JSON string, not a document.
    Json,
}

/// The columns of a row, in order.
///
/// ```
/// use batch_runtime::connector::{DataType, Schema};
///
/// let schema = Schema::from_iter([("id", DataType::Int), ("sold", DataType::Date)]);
/// assert_eq!(schema.index_of("sold"), Some(1));
/// ```
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Schema {
    names: Vec<String>,
    types: Vec<DataType>,
    /// For columns that were made from an item's fields.
    rust_types: Vec<RustType>,
}

impl Schema {
    /// Columns of [unknown](DataType::Unknown) types.
    pub fn untyped(names: Vec<String>) -> Self {
        Self {
            types: vec![DataType::Unknown; names.len()],
            names,
            rust_types: Vec::new(),
        }
    }

    /// The columns' names. They are empty strings for the parts of a tuple.
    #[inline]
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The columns' types.
    #[inline]
    pub fn types(&self) -> &[DataType] {
        &self.types
    }

    /// The place of the first column with exactly this name.
    pub fn index_of(&self, name: &str) -> Option<usize> {
        self.names.iter().position(|own| own == name)
    }

    /// Adds a column at the end.
    pub fn push(&mut self, name: impl Into<String>, data_type: DataType) {
        self.names.push(name.into());
        self.types.push(data_type);
    }

    /// The type of the field that a column was made from.
    pub fn rust_type(&self, column: usize) -> RustType {
        self.rust_types.get(column).copied().unwrap_or_default()
    }

    pub(super) fn push_field(&mut self, name: &str, data_type: DataType, rust_type: RustType) {
        self.rust_types
            .resize(self.names.len(), RustType::default());
        self.rust_types.push(rust_type);
        self.push(name, data_type);
    }

    pub(super) fn set_type(&mut self, column: usize, data_type: DataType) {
        self.types[column] = data_type;
    }

    pub(super) fn remove(&mut self, column: usize) {
        self.names.remove(column);
        self.types.remove(column);
        self.rust_types.clear();
    }
}

impl<N: Into<String>> FromIterator<(N, DataType)> for Schema {
    fn from_iter<I: IntoIterator<Item = (N, DataType)>>(columns: I) -> Self {
        let (names, types) = columns
            .into_iter()
            .map(|(name, data_type)| (name.into(), data_type))
            .unzip();
        Self {
            names,
            types,
            rust_types: Vec::new(),
        }
    }
}
