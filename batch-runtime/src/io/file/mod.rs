//! What all file formats stand on: position, hashing, decoding, restart and
//! publishing.

mod format;
mod input;
mod input_file;
mod output;
mod position;
mod reader;
mod resume;
mod slice;
mod stoppable;

pub use format::{Cursor, Format};
pub use input::Input;
pub(super) use input::count_lines;
pub use input_file::InputFile;
pub use output::{Converter, Encode, FileWriter, Footer, Framing};
pub use position::Position;
pub use reader::FileReader;
pub(super) use reader::matching_files;
pub use slice::Slice;
