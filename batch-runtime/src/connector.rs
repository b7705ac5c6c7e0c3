//! What the author of a reader, a writer, a file format, a store or a database needs.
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
//! # Ok::<(), batch_runtime::Error>(())
//! ```
//!
//! # File formats
//!
//! A format only finds, decodes and encodes records. [`FileReader`](crate::FileReader) and
//! [`FileWriter`](crate::FileWriter) give it what the built-in ones have: compression, encodings,
//! patterns, slices, reject files, verified restarts, rollover and publishing.
//!
//! | To | Implement | And use |
//! |---|---|---|
//! | Read text | [`Format`], on an [`Input`] | [`FileReader::with_format`](crate::FileReader::with_format) |
//! | Read a file that is not text | [`Format`], and a [`Cursor`] with a [`Position`] of its own | The same |
//! | Write | [`Encode`] and [`Framing`] | [`FileWriter::with_format`](crate::FileWriter::with_format) |
//!
//! A [`Decoder`] turns a row of values into the user's item by the same rules as for CSV. Test a
//! format with [`check_reader`](crate::testing::check_reader) and
//! [`check_writer`](crate::testing::check_writer).
//!
//! # Stores
//!
//! A [`Store`] is a place that holds files. Every format reads and writes in any store: give it to
//! [`FileReader::store`](crate::FileReader::store) or
//! [`FileWriter::store`](crate::FileWriter::store). Test one with
//! [`check_store`](crate::testing::check_store).
//!
//! # Databases
//!
//! [`database`] has the traits of a database, which are unstable. Test one with
//! [`check_database`](crate::testing::check_database).
//!
//! # Errors
//!
//! [`fail!`] returns an error that no `skip` may hide. Name a way forward with a [`Remedy`], which
//! each front end shows in its own terms.

pub use batch_core::error::Remedy;
pub use batch_core::file::*;
pub use batch_core::item::{SliceOverlap, TailLost, preview_as_json};
pub use batch_core::record::*;
pub use batch_core::store::*;
pub use batch_core::{db as database, fail, fail_quoting};
pub use batch_files::{Compression, LocalStore, OutputCheckpoint, formats, matching_files};

pub use crate::io::KeyBounds;
