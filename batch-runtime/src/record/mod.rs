//! Typed values and rows, and the way between them and a user's type, for every table and file format.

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

pub(crate) use decode::{Column, Decoder, decode_json};
pub(crate) use fields::{Fields, same_name};
pub(crate) use finite::is_finite;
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
