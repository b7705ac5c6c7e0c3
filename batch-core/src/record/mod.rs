//! Typed values and rows, and the way between them and a user's type, for every table and file
//! format.

mod columns;
mod decode;
mod encode;
mod exact_json;
mod fields;
mod finite;
mod json;
mod parse;
mod row;
mod rows;
mod rust_type;
mod schema;
pub mod stored;
mod trial;
mod undecoded;
mod value;
mod values;

pub use columns::Columns;
use decode::decode_json;
pub use decode::{Column, Decoder, LEAF_KEY, TEXT_KEY, decode_value};
pub use exact_json::write_json;
pub use fields::{Fields, same_name};
pub use finite::is_finite;
pub use json::write_object as write_json_object;
pub use parse::{Guess, Guesser, ParseOptions};
pub use row::Row;
pub use rows::{Mismatch, Rows};
pub use rust_type::RustType;
pub use schema::{DataType, Precision, Schema};
pub use stored::Storable;
pub use undecoded::{Decode, Found, Undecoded};
pub use value::Value;
pub use values::{List, Map, Values};
