//! What the name of a Rust type tells that serde does not.
//!
//! Serde presents a date or a decimal as a string, and bytes as a list of numbers. Every test of a
//! type's name that works around that is here. Inlined, each is a constant.

use std::fmt;

use super::DataType;

/// The name of a type; empty if there is none.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct RustType(&'static str);

impl RustType {
    /// That of `T`.
    #[inline]
    pub fn of<T: ?Sized>() -> Self {
        Self(std::any::type_name::<T>())
    }

    /// Whether there is a type.
    pub fn is_known(self) -> bool {
        !self.0.is_empty()
    }

    /// The name without a reference or an `Option` around it, and without closing brackets.
    fn bare(self) -> &'static str {
        self.0
            .trim_start_matches('&')
            .trim_start_matches("core::option::Option<")
            .trim_end_matches('>')
    }

    /// The type of a column that a field of this type fills.
    pub fn data_type(self) -> DataType {
        let name = self.bare();
        match (
            name.split("::").next().unwrap_or(name),
            name.rsplit("::").next().unwrap_or(name),
        ) {
            _ if self.is_bytes() => DataType::Bytes,
            _ if name.starts_with("alloc::vec::Vec<") => DataType::List,
            _ if name.contains("serde_json::") => DataType::Json,
            _ if name.contains('<') => DataType::Unknown,
            ("bool", _) => DataType::Bool,
            ("i8" | "i16" | "i32" | "i64" | "isize" | "u8" | "u16" | "u32", _) => DataType::Int,
            ("u64" | "usize", _) => DataType::BigInt,
            ("f32" | "f64", _) => DataType::Float,
            ("str", _) | ("alloc", "String") => DataType::Text,
            ("rust_decimal", "Decimal") => DataType::Decimal,
            ("jiff", "Date") => DataType::Date,
            ("jiff", "Time") => DataType::Time,
            ("jiff", "DateTime") => DataType::DateTime,
            ("jiff", "Timestamp") => DataType::Timestamp,
            _ => DataType::Unknown,
        }
    }

    /// Whether it is an `Option`.
    #[inline]
    pub fn is_option(self) -> bool {
        self.0.starts_with("core::option::Option<")
    }

    /// Whether it is `String`.
    #[inline]
    pub fn is_string(self) -> bool {
        self.0 == "alloc::string::String"
    }

    /// Whether it is `()`.
    #[inline]
    pub fn is_unit(self) -> bool {
        self.0 == "()"
    }

    /// Whether it is [`Row`](super::Row).
    #[inline]
    pub fn is_row(self) -> bool {
        self == Self::of::<super::Row>()
    }

    /// Whether it is a vector or slice of bytes, perhaps in an `Option`.
    pub fn is_bytes(self) -> bool {
        let name = self.0.replace("core::option::Option<", "");
        matches!(
            name.trim_start_matches('&').trim_end_matches('>'),
            "alloc::vec::Vec<u8" | "[u8]"
        )
    }

    /// Whether it is `serde_json::Value`, perhaps in an `Option`.
    #[inline]
    pub fn is_json(self) -> bool {
        self.0.ends_with("serde_json::value::Value")
            || self.0.ends_with("Option<serde_json::value::Value>")
    }

    /// Whether it is serde_json's serializer to text, which takes JSON as it is.
    #[inline]
    pub fn is_json_serializer(self) -> bool {
        self.0.starts_with("&mut serde_json::ser::Serializer")
            || self.0.starts_with(
                "batch_core::record::exact_json::ExactJson<&mut serde_json::ser::Serializer",
            )
    }

    /// Whether it is a date without a time.
    #[inline]
    pub fn is_day(self) -> bool {
        self.is_date() && self.0.ends_with("Date")
    }

    /// Whether it is a date, with or without a time, which people write in many ways.
    #[inline]
    pub fn is_date(self) -> bool {
        let name = self.0;
        let is_dated =
            name.ends_with("Date") || name.ends_with("DateTime") || name.ends_with("Timestamp");
        is_dated && (name.starts_with("jiff") || name.starts_with("chrono::"))
    }

    /// Whether a type that [is a date](Self::is_date) has a time and no offset.
    #[inline]
    pub fn is_local_time(self) -> bool {
        self.0.ends_with("::DateTime") || self.0.ends_with("::NaiveDateTime")
    }

    /// Whether it is jiff's `Time`.
    #[inline]
    pub fn is_time_of_day(self) -> bool {
        self == Self::of::<jiff::civil::Time>()
    }

    /// Whether a type that [is a date](Self::is_date) is an instant.
    #[inline]
    pub fn is_instant(self) -> bool {
        self.0.ends_with("::Timestamp")
    }

    /// Whether it is a type of `rust_decimal`.
    #[inline]
    pub fn is_decimal(self) -> bool {
        self.0.starts_with("rust_decimal::")
    }

    /// Whether it is `rust_decimal::Decimal` itself, or a reference to one.
    #[inline]
    pub fn is_plain_decimal(self) -> bool {
        self.0.ends_with("rust_decimal::decimal::Decimal")
    }

    /// Whether it is an exact decimal of any crate, perhaps in an `Option`.
    pub fn is_any_decimal(self) -> bool {
        self.bare().ends_with("Decimal")
    }

    /// Whether it is any of jiff's or chrono's types, a duration included.
    pub fn is_temporal(self) -> bool {
        self.bare().starts_with("jiff") || self.bare().starts_with("chrono::")
    }

    /// Whether it is an integer of 128 bits, perhaps in an `Option`.
    pub fn is_wide_integer(self) -> bool {
        matches!(self.bare(), "i128" | "u128")
    }

    /// Whether it is an `Option` of text, a number, a boolean or a date.
    pub fn is_optional_scalar(self) -> bool {
        !matches!(
            self.data_type(),
            DataType::Unknown | DataType::List | DataType::Bytes | DataType::Json
        ) || self.is_temporal()
            || self.is_wide_integer()
    }

    /// Whether blank text can be a value of this `Option`, as it cannot of a number, a boolean or a
    /// date.
    #[inline]
    pub fn may_be_blank(self) -> bool {
        const NEVER: [&str; 13] = [
            "8>",
            "16>",
            "32>",
            "64>",
            "size>",
            "<bool>",
            "Decimal>",
            "Date>",
            "Time>",
            "Timestamp>",
            "<char>",
            "Uuid>",
            "Zoned>",
        ];
        self.0.ends_with("String>") || !NEVER.iter().any(|end| self.0.ends_with(end))
    }
}

impl fmt::Display for RustType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}

#[cfg(test)]
mod tests {
    use jiff::civil::{Date, DateTime, Time};

    use super::*;

    fn column_of<T: ?Sized>() -> DataType {
        RustType::of::<T>().data_type()
    }

    #[test]
    fn a_field_gives_its_column_a_type() {
        assert_eq!(column_of::<&Option<i32>>(), DataType::Int);
        assert_eq!(column_of::<u64>(), DataType::BigInt);
        assert_eq!(column_of::<&str>(), DataType::Text);
        assert_eq!(column_of::<Option<Vec<u8>>>(), DataType::Bytes);
        assert_eq!(column_of::<Vec<serde_json::Value>>(), DataType::List);
        assert_eq!(column_of::<serde_json::Value>(), DataType::Json);
        assert_eq!(column_of::<Box<Date>>(), DataType::Unknown);
    }

    /// The names of other crates' types are not promised, so a change must show here.
    #[test]
    fn other_crates_types_are_recognised() {
        assert_eq!(column_of::<Option<Date>>(), DataType::Date);
        assert_eq!(column_of::<Time>(), DataType::Time);
        assert_eq!(column_of::<DateTime>(), DataType::DateTime);
        assert_eq!(column_of::<jiff::Timestamp>(), DataType::Timestamp);
        assert!(RustType::of::<Date>().is_date());
        assert!(RustType::of::<Option<serde_json::Value>>().is_json());
        assert!(RustType::of::<&mut serde_json::Serializer<Vec<u8>>>().is_json_serializer());
    }
}
