//! Finds NaN and infinity in an item, which JSON would turn into null.

use serde::ser::{self, Serialize, Serializer};

/// Whether an item has no NaN or infinity, which JSON would turn into `null`.
pub fn is_finite<T: Serialize + ?Sized>(item: &T) -> bool {
    item.serialize(Floats).is_ok()
}

struct Floats;

type Checked<T = ()> = Result<T, std::fmt::Error>;

macro_rules! pass {
    ($($method:ident($($type:ty),*) -> $out:ty = $value:expr;)*) => {$(
        #[inline]
        fn $method(self, $(_: $type),*) -> Checked<$out> {
            Ok($value)
        }
    )*};
    ($($method:ident($($type:ty),*)),*) => { pass! { $($method($($type),*) -> () = ();)* } };
}

impl Serializer for Floats {
    type Ok = ();
    type Error = std::fmt::Error;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    pass!(
        serialize_i8(i8),
        serialize_i16(i16),
        serialize_i32(i32),
        serialize_i64(i64),
        serialize_i128(i128)
    );
    pass!(
        serialize_u8(u8),
        serialize_u16(u16),
        serialize_u32(u32),
        serialize_u64(u64),
        serialize_u128(u128)
    );
    pass!(
        serialize_bool(bool),
        serialize_char(char),
        serialize_str(&str),
        serialize_bytes(&[u8]),
        serialize_none()
    );
    pass!(
        serialize_unit(),
        serialize_unit_struct(&'static str),
        serialize_unit_variant(&'static str, u32, &'static str)
    );
    pass! {
        serialize_seq(Option<usize>) -> Self = Self;
        serialize_tuple(usize) -> Self = Self;
        serialize_map(Option<usize>) -> Self = Self;
        serialize_struct(&'static str, usize) -> Self = Self;
        serialize_tuple_struct(&'static str, usize) -> Self = Self;
        serialize_tuple_variant(&'static str, u32, &'static str, usize) -> Self = Self;
        serialize_struct_variant(&'static str, u32, &'static str, usize) -> Self = Self;
    }

    fn serialize_f32(self, value: f32) -> Checked {
        self.serialize_f64(value.into())
    }

    fn serialize_f64(self, value: f64) -> Checked {
        if value.is_finite() {
            Ok(())
        } else {
            Err(std::fmt::Error)
        }
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Checked {
        value.serialize(self)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        value: &T,
    ) -> Checked {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        _: &'static str,
        value: &T,
    ) -> Checked {
        value.serialize(self)
    }

    fn collect_str<T: std::fmt::Display + ?Sized>(self, _: &T) -> Checked {
        Ok(())
    }
}

macro_rules! parts {
    ($($trait:ident { $($method:ident($($key:ty)?)),* })*) => {$(
        impl ser::$trait for Floats {
            type Ok = ();
            type Error = std::fmt::Error;

            $(fn $method<T: Serialize + ?Sized>(&mut self, $(_: $key,)? value: &T) -> Checked {
                value.serialize(Self)
            })*

            fn end(self) -> Checked {
                Ok(())
            }
        }
    )*};
}

parts! {
    SerializeSeq { serialize_element() }
    SerializeTuple { serialize_element() }
    SerializeTupleStruct { serialize_field() }
    SerializeTupleVariant { serialize_field() }
    SerializeMap { serialize_key(), serialize_value() }
    SerializeStruct { serialize_field(&'static str) }
    SerializeStructVariant { serialize_field(&'static str) }
}
