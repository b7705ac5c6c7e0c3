//! Excel workbooks: the table in one sheet, with each cell as the type that it has there.

mod reader;
mod writer;

pub use reader::{Sheet, SheetCursor, XlsxReader};
pub use writer::{XlsxOut, XlsxWriter};

/// Excel's last column is XFD.
const MAX_COLUMNS: u32 = 16_384;
