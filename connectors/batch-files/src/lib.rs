//! Files for `batch-runtime`, which re-exports all that programs need from here.
//!
//! [`FileReader`] and [`FileWriter`] do position, hashing, restart and publishing for every format
//! and store. A format only finds, decodes and encodes records.

// Each module imports only from those above it; the blank lines keep this order.
mod compression;

mod store;

mod reader;

mod writer;

pub mod formats;

pub use compression::Compression;
pub use reader::{FileReader, Slice, matching_files};
pub use store::LocalStore;
pub use writer::{FileWriter, Footer, OutputCheckpoint, TotalsWriter};
