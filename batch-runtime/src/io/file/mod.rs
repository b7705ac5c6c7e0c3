//! What all file formats stand on: position, hashing, decoding, compression, restart and publishing.

mod compression;
mod input;
mod output;
mod reader;
mod writer;

pub(super) use input::{Input, count_lines};
pub use reader::FileReader;
pub(super) use reader::Format;
pub(crate) use writer::{Encode, Framing};
pub use writer::{FileWriter, Footer};
