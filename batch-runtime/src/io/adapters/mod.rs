//! Readers and writers made from iterators, closures, and other readers and writers.

#[cfg(feature = "async")]
mod async_writer;
mod closure;
mod group;
mod iter;
mod pair;

#[cfg(feature = "async")]
pub use async_writer::AsyncWriter;
pub use closure::{DbWriter, Discard, FnWriter};
pub use group::{Grouped, ReaderExt};
pub use iter::IterReader;
pub use pair::{Route, Tee};
