//! What the author of a reader, a writer or a file format needs.
//!
//! # Typed rows
//!
//! Tables and files meet a step's items in one form. A [`Value`] is one typed value, a [`Schema`]
//! names the columns and their [`DataType`]s, and [`Rows`] holds many rows in a few buffers. A
//! writer takes any `Serialize` item apart with [`Rows::push`], and then sees only values:
//!
//! ```
//! use batch_runtime::connector::{Rows, Value};
//!
//! fn assignments(item: &impl serde::Serialize) -> batch_runtime::Result<Vec<String>> {
//!     let rows = Rows::of(item)?;
//!     let filled = rows.names().iter().zip(rows.row(0)).filter(|(_, value)| *value != Value::Null);
//!     Ok(filled.map(|(name, value)| format!("{name}={value}")).collect())
//! }
//!
//! let row = batch_runtime::Row::from_iter([("id", Some(7)), ("parent", None)]);
//! assert_eq!(assignments(&row)?, ["id=7"]);
//! # batch_runtime::Result::Ok(())
//! ```

pub use crate::record::{DataType, List, Map, Rows, Schema, Value, Values};
