//! Takes a `Serialize` item apart into named values.

use std::fmt::Display;

use serde::ser::{self, Serialize, Serializer};

use super::{Row, Rows, RustType, Value, row};

#[derive(Debug, thiserror::Error)]
pub(super) enum EncodeError {
    /// Not a single value; the caller falls back on JSON.
    #[error("an item must be a struct, a map, a tuple or a single value")]
    Compound,
    #[error("{0}")]
    Other(String),
}

impl ser::Error for EncodeError {
    fn custom<T: Display>(message: T) -> Self {
        Self::Other(message.to_string())
    }
}

type Encoded<T = ()> = Result<T, EncodeError>;

pub(super) fn item<T: Serialize + ?Sized>(item: &T, rows: &mut Rows) -> Encoded {
    if RustType::of::<T>().is_unit() {
        return Ok(());
    }
    item.serialize(Encoder {
        rows,
        name: "",
        whole: true,
    })
}

#[inline]
fn field<T: Serialize + ?Sized>(rows: &mut Rows, name: &str, value: &T) -> Encoded {
    rows.note_rust_type(RustType::of::<T>());
    match value.serialize(Encoder {
        rows,
        name,
        whole: false,
    }) {
        Err(EncodeError::Compound) => compound(rows, name, value),
        Err(error) => Err(EncodeError::Other(format!("field `{name}`: {error}"))),
        Ok(()) => Ok(()),
    }
}

/// A field whose type is JSON is JSON even when it holds a plain string. In a map, such a value is
/// just a column's.
#[inline]
fn typed_field<T: Serialize + ?Sized>(rows: &mut Rows, name: &str, value: &T) -> Encoded {
    if RustType::of::<T>().is_json()
        && let Ok(json) = serde_json::to_string(value)
        && json != "null"
    {
        rows.note_rust_type(RustType::of::<T>());
        rows.set(name, Value::Json(&json));
        return Ok(());
    }
    field(rows, name, value)
}

#[cold]
fn compound<T: Serialize + ?Sized>(rows: &mut Rows, name: &str, value: &T) -> Encoded {
    let json = serde_json::to_string(value).map_err(ser::Error::custom)?;
    if !super::is_finite(value) {
        return Err(EncodeError::Other(format!(
            "field `{name}` is stored as JSON, which cannot hold NaN or infinity"
        )));
    }
    if RustType::of::<T>().is_bytes() {
        let bytes: Vec<u8> = serde_json::from_str(&json).map_err(ser::Error::custom)?;
        rows.set(name, Value::Bytes(&bytes));
    } else {
        rows.set(name, Value::Json(&json));
    }
    Ok(())
}

fn columns_of(row: &Row, rows: &mut Rows) {
    rows.of_maps = true;
    for ((name, value), data_type) in row.iter().zip(row.schema().types()) {
        rows.note_data_type(*data_type);
        rows.set(name, value);
    }
    rows.note_precisions(row.schema());
}

/// Encodes a `whole` item, whose parts become columns, or one field of it.
struct Encoder<'a> {
    rows: &'a mut Rows,
    name: &'a str,
    whole: bool,
}

impl<'a> Encoder<'a> {
    #[inline]
    fn put(self, value: Value<'_>) -> Encoded {
        self.rows.set(self.name, value);
        Ok(())
    }

    fn variant(self, name: &'static str) -> Encoded<Self> {
        if !self.whole {
            return Err(EncodeError::Compound);
        }
        self.rows.variant = Some(name);
        Ok(self)
    }

    fn parts(self) -> Encoded<Parts<'a>> {
        if self.whole {
            Ok(Parts {
                rows: self.rows,
                key: String::new(),
            })
        } else {
            Err(EncodeError::Compound)
        }
    }
}

macro_rules! integers {
    ($($method:ident: $type:ty),*) => {$(
        #[inline]
        fn $method(self, value: $type) -> Encoded {
            match i64::try_from(value) {
                Ok(value) => self.put(Value::Int(value)),
                Err(_) => self.put(Value::BigInt(itoa::Buffer::new().format(value))),
            }
        }
    )*};
}

impl<'a> Serializer for Encoder<'a> {
    type Ok = ();
    type Error = EncodeError;
    type SerializeSeq = Parts<'a>;
    type SerializeTuple = Parts<'a>;
    type SerializeTupleStruct = Parts<'a>;
    type SerializeMap = Parts<'a>;
    type SerializeStruct = Parts<'a>;
    type SerializeStructVariant = Parts<'a>;
    type SerializeTupleVariant = Parts<'a>;

    integers!(serialize_i8: i8, serialize_i16: i16, serialize_i32: i32, serialize_i64: i64, serialize_i128: i128);
    integers!(serialize_u8: u8, serialize_u16: u16, serialize_u32: u32, serialize_u64: u64, serialize_u128: u128);

    fn serialize_bool(self, value: bool) -> Encoded {
        self.put(Value::Bool(value))
    }

    fn serialize_f32(self, value: f32) -> Encoded {
        self.put(value.into())
    }

    #[inline]
    fn serialize_f64(self, value: f64) -> Encoded {
        self.put(Value::Float(value))
    }

    fn serialize_char(self, value: char) -> Encoded {
        self.put(Value::Text(value.encode_utf8(&mut [0; 4])))
    }

    #[inline]
    fn serialize_str(self, value: &str) -> Encoded {
        self.put(Value::Text(value))
    }

    fn serialize_bytes(self, value: &[u8]) -> Encoded {
        self.put(Value::Bytes(value))
    }

    fn serialize_none(self) -> Encoded {
        self.put(Value::Null)
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Encoded {
        // `Some(Value::Null)` is JSON's null, and only `None` is SQL's.
        if RustType::of::<T>().is_json()
            && serde_json::to_value(value).is_ok_and(|json| json.is_null())
        {
            return self.put(Value::Json("null"));
        }
        value.serialize(self)
    }

    fn serialize_unit(self) -> Encoded {
        self.put(Value::Null)
    }

    fn serialize_unit_struct(self, _: &'static str) -> Encoded {
        self.put(Value::Null)
    }

    fn serialize_unit_variant(self, _: &'static str, _: u32, variant: &'static str) -> Encoded {
        self.put(Value::Text(variant))
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        name: &'static str,
        value: &T,
    ) -> Encoded {
        if name == row::NAME
            && self.whole
            && let Some(row) = row::take_over()
        {
            columns_of(&row, self.rows);
            return Ok(());
        }
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        value: &T,
    ) -> Encoded {
        value.serialize(self.variant(variant)?)
    }

    fn serialize_seq(self, _: Option<usize>) -> Encoded<Parts<'a>> {
        self.parts()
    }

    fn serialize_tuple(self, _: usize) -> Encoded<Parts<'a>> {
        self.parts()
    }

    fn serialize_tuple_struct(self, _: &'static str, _: usize) -> Encoded<Parts<'a>> {
        self.parts()
    }

    fn serialize_map(self, _: Option<usize>) -> Encoded<Parts<'a>> {
        self.rows.of_maps |= self.whole;
        self.parts()
    }

    #[inline]
    fn serialize_struct(self, _: &'static str, _: usize) -> Encoded<Parts<'a>> {
        self.parts()
    }

    fn serialize_struct_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Encoded<Parts<'a>> {
        self.variant(variant)?.parts()
    }

    fn serialize_tuple_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Encoded<Parts<'a>> {
        self.variant(variant)?.parts()
    }
}

struct Parts<'a> {
    rows: &'a mut Rows,
    key: String,
}

macro_rules! parts {
    (by position: $($trait:ident :: $method:ident => $encode:ident),*) => {$(
        impl ser::$trait for Parts<'_> {
            type Ok = ();
            type Error = EncodeError;

            fn $method<T: Serialize + ?Sized>(&mut self, value: &T) -> Encoded {
                $encode(self.rows, "", value)
            }

            fn end(self) -> Encoded {
                Ok(())
            }
        }
    )*};
    (by name: $($trait:ident),*) => {$(
        impl ser::$trait for Parts<'_> {
            type Ok = ();
            type Error = EncodeError;

            #[inline]
            fn serialize_field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Encoded {
                typed_field(self.rows, name, value)
            }

            fn skip_field(&mut self, name: &'static str) -> Encoded {
                self.rows.omit(name);
                Ok(())
            }

            fn end(self) -> Encoded {
                Ok(())
            }
        }
    )*};
}

parts!(by position: SerializeSeq::serialize_element => field, SerializeTuple::serialize_element => typed_field);
parts!(by position: SerializeTupleStruct::serialize_field => typed_field);
parts!(by position: SerializeTupleVariant::serialize_field => typed_field);
parts!(by name: SerializeStruct, SerializeStructVariant);

impl ser::SerializeMap for Parts<'_> {
    type Ok = ();
    type Error = EncodeError;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Encoded {
        self.key = match serde_json::to_value(key).map_err(ser::Error::custom)? {
            serde_json::Value::String(name) => name,
            other => other.to_string(),
        };
        Ok(())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Encoded {
        field(self.rows, &self.key, value)
    }

    fn end(self) -> Encoded {
        Ok(())
    }
}
