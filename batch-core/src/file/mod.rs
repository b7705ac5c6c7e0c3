//! What a file format is. It only finds, decodes and encodes records; `FileReader` and `FileWriter`
//! do the rest.

mod charset;
mod encode;
mod format;
mod input;
mod input_file;
mod position;
mod stoppable;
mod survey;
mod tally;

pub use charset::Charset;
pub use encode::{Converter, Encode, Framing};
pub use format::{Cursor, Format};
pub use input::{Input, count_lines};
pub use input_file::{Decompress, InputFile, OpenedFile, ReadOptions};
pub use position::Position;
pub use tally::Tally;
