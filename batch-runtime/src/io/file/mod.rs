//! What all file formats stand on: position, hashing, decoding, compression, restart and publishing.

mod compression;
mod input;
mod output;
mod reader;
mod slice;
#[cfg(any(feature = "xlsx", feature = "parquet"))]
mod unpack;
mod writer;

pub(super) use input::{Input, count_lines};
pub use reader::FileReader;
pub(super) use reader::{Format, matching_files};
pub use slice::Slice;
#[cfg(feature = "parquet")]
pub(super) use writer::Converter;
pub(crate) use writer::{Encode, Framing};
pub use writer::{FileWriter, Footer};
#[cfg(any(feature = "xlsx", feature = "parquet"))]
pub(super) use {reader::Unpacked, unpack::unpack};
