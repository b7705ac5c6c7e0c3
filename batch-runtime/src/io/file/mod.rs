//! What all file formats stand on: position, hashing, decoding, compression, restart and publishing.

mod compression;
mod input;
mod output;
mod reader;
mod slice;
mod stoppable;
#[cfg(any(feature = "xlsx", feature = "parquet"))]
mod unpack;

pub(super) use input::{Input, count_lines};
#[cfg(feature = "parquet")]
pub(super) use output::Converter;
pub(crate) use output::{Encode, Framing};
pub use output::{FileWriter, Footer};
pub use reader::FileReader;
pub(super) use reader::{Format, matching_files};
pub use slice::Slice;
#[cfg(any(feature = "xlsx", feature = "parquet"))]
pub(super) use {reader::Unpacked, unpack::unpack};
