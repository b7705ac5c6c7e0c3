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

/// The digits that a source declares for a column of decimals, or for the seconds of its times.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Precision {
    /// All digits.
    pub digits: u8,
    /// Those of them that are after the point.
    pub scale: u8,
}

impl Precision {
    /// That of a time in nanoseconds.
    pub const NANOSECONDS: Self = Self {
        digits: 11,
        scale: 9,
    };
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
    /// May be shorter than the names.
    pub(super) precisions: Vec<Option<Precision>>,
}

impl Schema {
    /// Columns of [unknown](DataType::Unknown) types.
    pub fn untyped(names: Vec<String>) -> Self {
        Self {
            types: vec![DataType::Unknown; names.len()],
            names,
            ..Self::default()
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

    /// The digits that the source declares for a column, if it does.
    pub fn precision(&self, column: usize) -> Option<Precision> {
        self.precisions.get(column).copied().flatten()
    }

    /// The same for each column, up to the last that has any.
    pub fn precisions(&self) -> &[Option<Precision>] {
        &self.precisions
    }

    /// Declares the digits of each column, in order.
    #[must_use]
    pub fn with_precisions(
        mut self,
        precisions: impl IntoIterator<Item = Option<Precision>>,
    ) -> Self {
        self.precisions = precisions.into_iter().collect();
        while self.precisions.pop_if(|last| last.is_none()).is_some() {}
        self
    }

    pub(super) fn push_field(&mut self, name: &str, data_type: DataType, rust_type: RustType) {
        self.rust_types
            .resize(self.names.len(), RustType::default());
        self.rust_types.push(rust_type);
        self.push(name, data_type);
    }

    pub(super) fn set_type(&mut self, column: usize, data_type: DataType) {
        self.types[column] = data_type;
        if let Some(precision) = self.precisions.get_mut(column) {
            *precision = None;
        }
    }

    pub(super) fn remove(&mut self, column: usize) {
        self.names.remove(column);
        self.types.remove(column);
        self.rust_types.clear();
        if column < self.precisions.len() {
            self.precisions.remove(column);
        }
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
            ..Self::default()
        }
    }
}
