//! Typed values and rows, and the way between them and a user's type, for every table and file
//! format.

mod decode;
mod encode;
mod fields;
mod finite;
mod json;
mod parse;
mod row;
mod rows;
mod rust_type;
mod schema;
pub(crate) mod stored;
mod undecoded;
mod value;
mod values;

pub use decode::Decoder;
pub(crate) use decode::{Column, decode_json};
#[cfg(feature = "xml")]
pub(crate) use decode::{TEXT_KEY, decode_value};
pub(crate) use fields::{Fields, same_name};
pub(crate) use finite::is_finite;
#[cfg(feature = "parquet")]
pub(crate) use json::write_object as write_json_object;
pub use parse::ParseOptions;
pub use row::Row;
pub(crate) use rows::Mismatch;
pub use rows::Rows;
pub(crate) use rust_type::RustType;
pub use schema::{DataType, Schema};
pub use stored::Storable;
pub use undecoded::{Decode, Found, Undecoded};
pub use value::Value;
pub use values::{List, Map, Values};
