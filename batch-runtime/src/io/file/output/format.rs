//! What a file format provides for writing.

use super::staging::Converter;
use crate::error::Result;

/// How one format writes records.
pub trait Encode<T>: Framing {
    /// Appends one item. An error that is not fatal is that item's fault.
    fn encode(&mut self, item: &T, is_first: bool, out: &mut Vec<u8>) -> Result<()>;

    fn preview(&self, item: &T) -> Option<String>;
}

/// What a format puts around its records. The user's header and footer come with their line ends.
pub trait Framing {
    /// The format and every option that shapes its bytes, which a half-written file must keep.
    /// It is stored, so its wording is a part of the format version.
    fn options(&self) -> String;

    /// Refuses options that cannot work, and gives what stands before the first record.
    fn opening(&mut self, header: &str, _has_footer: bool) -> Result<String> {
        Ok(header.to_owned())
    }

    /// What follows the last record.
    fn closing(&self, _is_empty: bool, _header: &str, footer: &str) -> Result<Vec<u8>> {
        Ok(footer.into())
    }

    fn line_end(&self) -> &str {
        "\n"
    }

    /// The columns that the first item settled, which a restart must keep.
    fn columns(&mut self) -> Option<&mut Vec<String>> {
        None
    }

    /// For a format that cannot be appended to: turns the records, once all are there, into the real file.
    fn converter(&self) -> Option<Converter<'_>> {
        None
    }
}
