//! A row as serde sees it.
//!
//! Serde has no dates, decimals or schemas. So a row presents itself as a newtype with a special
//! name around a map. Our own encoder and decoder know that name, and pass the row itself through a
//! slot of the thread. To any other format it is the map.

use std::cell::Cell;
use std::fmt;
use std::sync::Arc;

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Row;
use crate::record::{Schema, Value, Values};

pub(in crate::record) const NAME: &str = "__BatchRuntimeRow";

thread_local! {
    /// Filled only for the length of one call between a row and our encoder or decoder.
    static SLOT: Cell<Option<Row>> = const { Cell::new(None) };
}

/// Gives a finished row to the visitor that asked for the newtype [`NAME`].
pub(in crate::record) fn hand_over<'de, V: Visitor<'de>, E: de::Error>(
    row: Row,
    visitor: V,
) -> Result<V::Value, E> {
    offering(row, || visitor.visit_unit())
}

/// The row that is being serialized as the newtype [`NAME`], or handed over.
pub(in crate::record) fn take_over() -> Option<Row> {
    SLOT.take()
}

fn offering<T>(row: Row, call: impl FnOnce() -> T) -> T {
    struct EmptyOnDrop;

    impl Drop for EmptyOnDrop {
        fn drop(&mut self) {
            SLOT.take();
        }
    }

    SLOT.set(Some(row));
    let _guard = EmptyOnDrop;
    call()
}

impl Serialize for Row {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        offering(self.clone(), || {
            serializer.serialize_newtype_struct(NAME, &AsMap(self))
        })
    }
}

struct AsMap<'a>(&'a Row);

impl Serialize for AsMap<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter())
    }
}

impl<'de> Deserialize<'de> for Row {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_newtype_struct(NAME, RowVisitor)
    }
}

struct RowVisitor;

impl<'de> Visitor<'de> for RowVisitor {
    type Value = Row;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a row of named values")
    }

    fn visit_unit<E: de::Error>(self) -> Result<Row, E> {
        take_over().ok_or_else(|| E::invalid_type(de::Unexpected::Unit, &self))
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, deserializer: D) -> Result<Row, D::Error> {
        deserializer.deserialize_map(self)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Row, A::Error> {
        let mut schema = Schema::default();
        let mut values = Values::default();
        while let Some(name) = map.next_key::<String>()? {
            map.next_value_seed(Push(&mut values))?;
            schema.push(name, values.get(values.len() - 1).data_type());
        }
        Ok(Row::from_parts(Arc::new(schema), values))
    }
}

/// Adds whatever value comes.
struct Push<'a>(&'a mut Values);

impl<'de> DeserializeSeed<'de> for Push<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! visit {
    ($($method:ident($($value:ident: $type:ty)?) => $pushed:expr;)*) => {$(
        fn $method<E>(self $(, $value: $type)?) -> Result<(), E> {
            self.0.push($pushed);
            Ok(())
        }
    )*};
}

impl<'de> Visitor<'de> for Push<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a column's value")
    }

    visit! {
        visit_unit() => Value::Null;
        visit_none() => Value::Null;
        visit_bool(value: bool) => Value::Bool(value);
        visit_i64(value: i64) => Value::Int(value);
        visit_u64(value: u64) => value.try_into().map_or(Value::BigInt(itoa::Buffer::new().format(value)), Value::Int);
        visit_f64(value: f64) => Value::Float(value);
        visit_str(value: &str) => Value::Text(value);
        visit_bytes(value: &[u8]) => Value::Bytes(value);
    }

    fn visit_some<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        self.deserialize(deserializer)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut elements: A) -> Result<(), A::Error> {
        self.0.push_list(|list| {
            while elements.next_element_seed(Push(list))?.is_some() {}
            Ok(())
        })
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        self.0.push_map(|map| {
            while entries.next_key_seed(Push(map))?.is_some() {
                entries.next_value_seed(Push(map))?;
            }
            Ok(())
        })
    }
}
