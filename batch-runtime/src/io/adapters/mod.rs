//! Readers and writers made from iterators, closures, and other readers and writers.

mod closure;
mod group;
mod iter;
mod pair;

pub use closure::{DbWriter, Discard, FnWriter};
pub use group::{Grouped, ReaderExt};
pub use iter::IterReader;
pub use pair::{Route, Tee};
