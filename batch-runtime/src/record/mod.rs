//! Between a user's type and a row of named values, for every table and flat file format.

mod decode;
mod encode;
mod fields;
mod finite;
mod rows;
mod spelling;
pub(crate) mod stored;
mod undecoded;

pub(crate) use decode::{Column, Decoder, decode_json};
pub(crate) use fields::{Fields, same_name};
pub(crate) use finite::is_finite;
pub(crate) use rows::{Mismatch, Rows, Value};
pub use spelling::Spelling;
pub use stored::Storable;
pub use undecoded::{Decode, Found, Undecoded};

/// The name of a type without a reference or an `Option` around it.
#[cfg(any(feature = "postgres", feature = "parquet"))]
pub(crate) fn bare_type(name: &str) -> &str {
    name.trim_start_matches('&').trim_start_matches("core::option::Option<").trim_end_matches('>')
}

/// Whether `T` is `serde_json::Value`, perhaps in an `Option`.
#[inline]
fn is_json_type<T: ?Sized>() -> bool {
    let name = std::any::type_name::<T>();
    name.ends_with("serde_json::value::Value") || name.ends_with("Option<serde_json::value::Value>")
}
