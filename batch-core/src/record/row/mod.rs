//! An item for any table or file.

mod serde_impls;

use std::fmt;
use std::sync::Arc;

use serde::de::DeserializeOwned;
pub(super) use serde_impls::{NAME, hand_over, take_over};

use super::{Column, DataType, Decoder, ParseOptions, Schema, Value, Values};
use crate::error::{Result, fail};

/// A row of named, typed values: an item for a step that does not know its columns in advance.
///
/// Every reader of tables and files gives it, and every such writer takes it, with the types that
/// the source has. CSV has only text, and an empty field is null.
///
/// ```
/// use batch_runtime::{Row, prelude::*};
///
/// #[step(chunk = 1000)]
/// fn copy(mut row: Row) -> Row {
///     row.remove("password");
///     row.set("source", "shop");
///     row
/// }
///
/// #[job]
/// fn archive(job: &Job) -> Result<()> {
///     let users = QueryReader::new("SELECT * FROM users").unique_key("id");
///     job.run(copy::step().read(users).write(TableWriter::new("old_users")))?;
///     Ok(())
/// }
/// ```
///
/// Anywhere else that serde takes it, as under `#[serde(flatten)]` or in a step's state, it is a
/// map, and its dates and decimals come back as text.
#[derive(Clone, Default)]
pub struct Row {
    schema: Arc<Schema>,
    values: Arc<Values>,
}

impl Row {
    /// A row without columns.
    pub fn new() -> Self {
        Self::default()
    }

    /// There must be a value for each column.
    pub(super) fn from_parts(schema: Arc<Schema>, values: Values) -> Self {
        Self {
            schema,
            values: Arc::new(values),
        }
    }

    /// The names and types of the columns.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The value in the column with exactly this name, if there is such a column.
    ///
    /// ```
    /// use batch_runtime::{Row, connector::Value};
    ///
    /// let row = Row::from_iter([("id", 7)]);
    /// assert_eq!(row.get("id"), Some(Value::Int(7)));
    /// assert_eq!(row.get("name"), None);
    /// ```
    pub fn get(&self, name: &str) -> Option<Value<'_>> {
        self.schema
            .index_of(name)
            .map(|index| self.values.get(index))
    }

    /// A column's value as a Rust type, converted as for a field of a query's item.
    ///
    /// ```
    /// let row = batch_runtime::Row::from_iter([("price", "12.5")]);
    /// assert_eq!(row.parse::<f64>("price")?, 12.5);
    /// # Ok::<(), batch_runtime::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If there is no such column; a [`ParseError`](crate::error::ParseError) if the value does not
    /// convert.
    pub fn parse<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        let Some(index) = self.schema.index_of(name) else {
            fail!("the row has no column `{name}`")
        };
        let decoder = Decoder::new(
            vec![Column {
                field: name.to_owned(),
                index,
            }],
            ParseOptions::EXACT,
        );
        decoder
            .decode_in_order(|_| self.values.get(index))
            .map(|(value,)| value)
    }

    /// Each column's name and value, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, Value<'_>)> {
        self.schema
            .names()
            .iter()
            .map(String::as_str)
            .zip(self.values.iter())
    }

    /// Replaces a column's value, or adds the column at the end. The column takes the value's type,
    /// unless it is null.
    ///
    /// ```
    /// let mut row = batch_runtime::Row::new();
    /// row.set("sold", jiff::civil::date(2027, 1, 2));
    /// row.set("note", None::<&str>);
    /// assert_eq!(row.schema().names(), ["sold", "note"]);
    /// ```
    pub fn set<'v>(&mut self, name: &str, value: impl Into<Value<'v>>) {
        let value = value.into();
        let values = Arc::make_mut(&mut self.values);
        let Some(index) = self.schema.index_of(name) else {
            Arc::make_mut(&mut self.schema).push(name, value.data_type());
            return values.push(value);
        };
        values.set(index, value);
        if ![DataType::Unknown, self.schema.types()[index]].contains(&value.data_type()) {
            Arc::make_mut(&mut self.schema).set_type(index, value.data_type());
        }
    }

    /// Removes a column, and says whether there was one.
    pub fn remove(&mut self, name: &str) -> bool {
        let Some(index) = self.schema.index_of(name) else {
            return false;
        };
        Arc::make_mut(&mut self.schema).remove(index);
        Arc::make_mut(&mut self.values).remove(index);
        true
    }
}

impl<'v, N: AsRef<str>, V: Into<Value<'v>>> FromIterator<(N, V)> for Row {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(columns: I) -> Self {
        let mut row = Self::new();
        columns
            .into_iter()
            .for_each(|(name, value)| row.set(name.as_ref(), value));
        row
    }
}

/// Rows are equal if they have the same names and values in the same order.
impl PartialEq for Row {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl fmt::Debug for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::Rows;

    #[test]
    fn changing_a_row_leaves_its_clones_alone() {
        let row = Row::from_iter([("a", 1), ("b", 2)]);
        let mut changed = row.clone();
        changed.set("b", "two");
        assert!(changed.remove("a"));
        assert_eq!(changed, Row::from_iter([("b", "two")]));
        assert_eq!(changed.schema().types(), [DataType::Text]);
        assert_eq!(row, Row::from_iter([("a", 1), ("b", 2)]));
    }

    #[test]
    fn types_survive_encoding_and_decoding_even_those_of_nulls() {
        let day = Value::from(jiff::civil::date(2027, 1, 2));
        let mut row = Row::from_iter([
            ("day", day),
            ("price", Value::Decimal("1.10")),
            ("end", day),
        ]);
        row.set("end", Value::Null);
        let rows = Rows::of(&row).unwrap();
        let back: Vec<Row> = Decoder::by_name(rows.names(), ParseOptions::EXACT)
            .decode_all(&rows)
            .unwrap();
        assert_eq!(back, [row]);
        assert_eq!(
            back[0].schema().types(),
            [DataType::Date, DataType::Decimal, DataType::Date]
        );
    }

    #[test]
    fn elsewhere_it_is_a_map() {
        let json = r#"{"b":[1,{"c":null}],"a":18446744073709551615}"#;
        let row: Row = serde_json::from_str(json).unwrap();
        assert_eq!(serde_json::to_string(&row).unwrap(), json);
        let row = Row::from_iter([("id", 1)]);
        assert_eq!(
            ron::from_str::<Row>(&ron::to_string(&row).unwrap()).unwrap(),
            row
        );
    }
}
