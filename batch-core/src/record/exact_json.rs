//! An item as JSON in which nothing has changed its type: serde_json alone writes a `Decimal` as a
//! string, and NaN as null.

use serde::ser::{self, Error as _, Serialize, Serializer};

use super::RustType;
use super::json::serialize_verbatim;

/// Appends an item as JSON. A `rust_decimal::Decimal` is a number with all its digits, unless
/// `quotes_decimals`.
///
/// # Errors
///
/// For NaN and infinity, and for what serde_json refuses.
#[inline]
pub fn write_json<T: Serialize>(
    item: &T,
    quotes_decimals: bool,
    out: &mut Vec<u8>,
) -> serde_json::Result<()> {
    serde_json::to_writer(
        out,
        &Part {
            value: item,
            quotes_decimals,
        },
    )
}

/// An item, or any value inside it.
struct Part<'a, T: ?Sized> {
    value: &'a T,
    quotes_decimals: bool,
}

impl<T: Serialize + ?Sized> Serialize for Part<'_, T> {
    #[inline]
    fn serialize<S: Serializer>(&self, inner: S) -> Result<S::Ok, S::Error> {
        self.value.serialize(ExactJson {
            inner,
            is_number: RustType::of::<T>().is_plain_decimal() && !self.quotes_decimals,
            quotes_decimals: self.quotes_decimals,
        })
    }
}

/// Stands before a serializer, or before one of a list, map or struct.
pub(super) struct ExactJson<S> {
    inner: S,
    /// Whether a string is the digits of a number.
    is_number: bool,
    quotes_decimals: bool,
}

macro_rules! forward {
    ($($method:ident($($name:ident: $type:ty),*);)*) => {$(
        #[inline]
        fn $method(self, $($name: $type),*) -> Result<S::Ok, S::Error> {
            self.inner.$method($($name),*)
        }
    )*};
}

macro_rules! forward_finite {
    ($($method:ident($type:ty);)*) => {$(
        #[inline]
        fn $method(self, value: $type) -> Result<S::Ok, S::Error> {
            if !value.is_finite() {
                return Err(S::Error::custom("JSON cannot hold NaN or infinity"));
            }
            self.inner.$method(value)
        }
    )*};
}

macro_rules! forward_with_part {
    ($($method:ident($($name:ident: $type:ty),*);)*) => {$(
        #[inline]
        fn $method<T: Serialize + ?Sized>(self, $($name: $type,)* value: &T) -> Result<S::Ok, S::Error> {
            self.inner.$method($($name,)* &Part { value, quotes_decimals: self.quotes_decimals })
        }
    )*};
}

macro_rules! forward_compound {
    ($($method:ident($($name:ident: $type:ty),*) -> $compound:ident;)*) => {$(
        type $compound = ExactJson<S::$compound>;

        #[inline]
        fn $method(self, $($name: $type),*) -> Result<Self::$compound, S::Error> {
            let inner = self.inner.$method($($name),*)?;
            Ok(ExactJson { inner, is_number: false, quotes_decimals: self.quotes_decimals })
        }
    )*};
}

impl<S: Serializer> Serializer for ExactJson<S> {
    type Ok = S::Ok;
    type Error = S::Error;

    forward! {
        serialize_i8(v: i8); serialize_i16(v: i16); serialize_i32(v: i32); serialize_i64(v: i64);
        serialize_u8(v: u8); serialize_u16(v: u16); serialize_u32(v: u32); serialize_u64(v: u64);
        serialize_i128(v: i128); serialize_u128(v: u128); serialize_bool(v: bool);
        serialize_char(v: char); serialize_bytes(v: &[u8]); serialize_none(); serialize_unit();
        serialize_unit_struct(name: &'static str);
        serialize_unit_variant(name: &'static str, index: u32, variant: &'static str);
    }
    forward_finite! { serialize_f32(f32); serialize_f64(f64); }
    forward_with_part! {
        serialize_some();
        serialize_newtype_struct(name: &'static str);
        serialize_newtype_variant(name: &'static str, index: u32, variant: &'static str);
    }
    forward_compound! {
        serialize_seq(len: Option<usize>) -> SerializeSeq;
        serialize_tuple(len: usize) -> SerializeTuple;
        serialize_map(len: Option<usize>) -> SerializeMap;
        serialize_struct(name: &'static str, len: usize) -> SerializeStruct;
        serialize_tuple_struct(name: &'static str, len: usize) -> SerializeTupleStruct;
        serialize_tuple_variant(name: &'static str, index: u32, variant: &'static str, len: usize)
            -> SerializeTupleVariant;
        serialize_struct_variant(name: &'static str, index: u32, variant: &'static str, len: usize)
            -> SerializeStructVariant;
    }

    #[inline]
    fn serialize_str(self, text: &str) -> Result<S::Ok, S::Error> {
        if self.is_number {
            serialize_verbatim(text, self.inner)
        } else {
            self.inner.serialize_str(text)
        }
    }

    #[inline]
    fn collect_str<T: std::fmt::Display + ?Sized>(self, value: &T) -> Result<S::Ok, S::Error> {
        self.inner.collect_str(value)
    }
}

macro_rules! compounds {
    ($($trait:ident::$method:ident($($name:ident: $type:ty)?) { $($more:tt)* })*) => {$(
        impl<S: ser::$trait> ser::$trait for ExactJson<S> {
            type Ok = S::Ok;
            type Error = S::Error;

            $($more)*

            #[inline]
            fn $method<T: Serialize + ?Sized>(&mut self, $($name: $type,)? value: &T) -> Result<(), S::Error> {
                self.inner.$method($($name,)? &Part { value, quotes_decimals: self.quotes_decimals })
            }

            #[inline]
            fn end(self) -> Result<S::Ok, S::Error> {
                self.inner.end()
            }
        }
    )*};
}

compounds! {
    SerializeSeq::serialize_element() {}
    SerializeTuple::serialize_element() {}
    SerializeTupleStruct::serialize_field() {}
    SerializeTupleVariant::serialize_field() {}
    SerializeStruct::serialize_field(name: &'static str) {}
    SerializeStructVariant::serialize_field(name: &'static str) {}
    SerializeMap::serialize_value() {
        #[inline]
        fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<(), S::Error> {
            self.inner.serialize_key(key)
        }
    }
}
