use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// Where the record that was read last came from. It goes into skip records and error messages.
#[derive(Debug, Clone, Copy)]
pub struct Origin<'a> {
    /// The file or query.
    pub source: Option<&'a Arc<Source>>,
    /// The line on which the record starts, from 1.
    pub line: Option<u64>,
    /// The record as it stood in the input, with its line end.
    pub text: &'a [u8],
    /// How many input records the item is made of.
    pub records: u32,
    /// Roughly the item's size in bytes, where `text` does not show it. It bounds automatic chunks.
    pub size: usize,
}

impl Default for Origin<'_> {
    #[inline]
    fn default() -> Self {
        Self {
            source: None,
            line: None,
            text: &[],
            records: 1,
            size: 0,
        }
    }
}

/// One file or query of a reader.
#[derive(Debug, Clone, Default)]
pub struct Source {
    /// Its name, for people.
    pub name: String,
    /// What makes a file of some of its records.
    pub frame: Frame,
}

/// What must stand around a source's records for a reject file to be read as the source is.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Frame {
    /// The text before the first record.
    pub header: String,
    /// The text between two records that do not end their own lines.
    pub between: String,
    /// The text after the last record.
    pub footer: String,
    /// The name of the encoding, if it is not UTF-8.
    pub encoding: Option<String>,
}

impl Frame {
    /// The `encoding` of records that are kept as bytes, and follow each other without line ends.
    /// Each character of the header stands for one byte.
    pub const BINARY: &str = "binary";
}
