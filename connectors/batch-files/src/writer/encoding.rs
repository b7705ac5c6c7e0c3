//! The character encoding of an output.

use batch_core::error::{ConstraintViolation, Error, Result};
use batch_core::file::{Charset, Framing};

const BOM: char = '\u{feff}';

#[derive(Default)]
pub(super) struct Encoding {
    pub charset: Charset,
    /// Whether the label leaves the byte order to a mark.
    needs_bom: bool,
    /// Whether the format's records must be converted.
    converts_records: bool,
    text: Vec<u8>,
}

impl Encoding {
    pub fn new(label: Option<&str>, format: &mut impl Framing) -> Result<Self> {
        let charset = label
            .map(Charset::for_writing)
            .transpose()?
            .unwrap_or_default();
        let has_order = |label: &str| label.trim().ends_with(['e', 'E']) && label.contains("16");
        Ok(Self {
            charset,
            needs_bom: charset.is_utf16() && !label.is_some_and(has_order),
            converts_records: !format.set_charset(charset) && !charset.is_utf8(),
            text: Vec::new(),
        })
    }

    /// The start of a file. Only Unicode has a byte order mark.
    pub fn opening(&self, text: &str) -> Result<Vec<u8>> {
        let is_unicode = self.charset.is_utf8() || self.charset.is_utf16();
        let has_bom = self.needs_bom || (is_unicode && text.starts_with(BOM));
        let mut whole = String::from_iter(has_bom.then_some(BOM));
        whole += text.strip_prefix(BOM).unwrap_or(text);
        self.frame(whole.into(), "header")
    }

    /// What stands around the records.
    pub fn frame(&self, text: Vec<u8>, what: &str) -> Result<Vec<u8>> {
        if self.charset.is_utf8() {
            return Ok(text);
        }
        let mut bytes = Vec::new();
        encode(self.charset, str::from_utf8(&text)?, &mut bytes)
            .map_err(|error| error.context(format_args!("its {what} does not fit")))?;
        Ok(bytes)
    }

    /// Converts the record that begins at `start`.
    #[inline]
    pub fn record(&mut self, bytes: &mut Vec<u8>, start: usize) -> Result<()> {
        if !self.converts_records {
            return Ok(());
        }
        self.text.clear();
        self.text.extend(bytes.drain(start..));
        encode(self.charset, str::from_utf8(&self.text)?, bytes)
    }
}

/// Appends text, or refuses it as an item that the output cannot hold.
pub(crate) fn encode(charset: Charset, text: &str, out: &mut Vec<u8>) -> Result<()> {
    charset.encode(text, out).map_err(|character| {
        let why = format!("{} cannot hold the character {character:?}", charset.name());
        Error::from(ConstraintViolation::new(why))
    })
}
