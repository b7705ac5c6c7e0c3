//! Character encodings. Nothing is ever replaced, in either direction.

mod ebcdic;
mod transcode;

use std::io::Read;

use ebcdic::CodePage;
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use transcode::{Decoder, Transcoder};

use crate::error::{Result, fail};

/// A character encoding: one of the web's, or an EBCDIC code page.
///
/// ```
/// let mut bytes = Vec::new();
/// let ebcdic = batch_runtime::connector::Charset::for_label("ibm037")?;
/// assert_eq!(ebcdic.encode("A1", &mut bytes), Ok(()));
/// assert_eq!(ebcdic.encode("5 €", &mut bytes), Err('€'));
/// assert_eq!(bytes, [0xc1, 0xf1]);
/// # Ok::<(), batch_runtime::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Charset(Kind);

#[derive(Debug, Clone, Copy, PartialEq)]
enum Kind {
    Web(&'static Encoding),
    /// One that the web takes for a Windows page, with its name and the last byte that it lacks
    /// from 0x80 on.
    Subset(&'static Encoding, &'static str, u8),
    Ebcdic(&'static CodePage),
}

impl Default for Charset {
    fn default() -> Self {
        Self(Kind::Web(UTF_8))
    }
}

impl Charset {
    /// The encoding of a label such as `windows-1252`, `shift_jis` or `ibm037`. As on the web,
    /// `ascii` and `iso-8859-1` are windows-1252.
    ///
    /// # Errors
    ///
    /// If the label is not known.
    pub fn for_label(label: &str) -> Result<Self> {
        let web = Encoding::for_label_no_replacement(label.as_bytes()).map(Kind::Web);
        match web.or_else(|| CodePage::for_label(label).map(Kind::Ebcdic)) {
            Some(kind) => Ok(Self(kind)),
            None => fail!(
                "`{label}` is not a known encoding; give a label such as windows-1252, or for \
                 EBCDIC ibm037"
            ),
        }
    }

    /// As [`for_label`](Self::for_label), but ASCII and the ISO pages have only their own
    /// characters.
    ///
    /// # Errors
    ///
    /// If the label is not known.
    pub fn for_writing(label: &str) -> Result<Self> {
        let charset = Self::for_label(label)?;
        let Kind::Web(encoding) = charset.0 else {
            return Ok(charset);
        };
        let label = label.trim().to_ascii_lowercase();
        let number = encoding.name().strip_prefix("windows-");
        let (name, last_gap) = match number.filter(|number| !label.ends_with(number)) {
            Some(_) if label.ends_with("ascii") || label.starts_with("ansi") => ("US-ASCII", 0xff),
            Some("1252") => ("ISO-8859-1", 0x9f),
            Some("1254") => ("ISO-8859-9", 0x9f),
            Some("874") => ("ISO-8859-11", 0x9f),
            _ => return Ok(charset),
        };
        Ok(Self(Kind::Subset(encoding, name, last_gap)))
    }

    /// The encoding that a byte order mark at the start of these bytes names, and its length.
    pub(super) fn for_bom(bytes: &[u8]) -> Option<(Self, usize)> {
        Encoding::for_bom(bytes).map(|(encoding, length)| (Self(Kind::Web(encoding)), length))
    }

    /// Its registered name.
    pub fn name(self) -> &'static str {
        match self.0 {
            Kind::Web(encoding) => encoding.name(),
            Kind::Subset(_, name, _) => name,
            Kind::Ebcdic(page) => page.name,
        }
    }

    /// Whether it is UTF-8.
    #[inline]
    pub fn is_utf8(self) -> bool {
        matches!(self.0, Kind::Web(encoding) if encoding == UTF_8)
    }

    /// Whether it is UTF-16, in either byte order.
    pub fn is_utf16(self) -> bool {
        matches!(self.0, Kind::Web(encoding) if encoding == UTF_16LE || encoding == UTF_16BE)
    }

    /// Whether it is an EBCDIC code page.
    pub fn is_ebcdic(self) -> bool {
        matches!(self.0, Kind::Ebcdic(_))
    }

    /// Appends text as bytes.
    ///
    /// # Errors
    ///
    /// The first character that would not be read back as it is. Nothing is appended then.
    pub fn encode(self, text: &str, out: &mut Vec<u8>) -> Result<(), char> {
        let start = out.len();
        if self.try_encode(text, out).is_some() {
            return Ok(());
        }
        let is_unfit = |c: &char| self.try_encode(c.encode_utf8(&mut [0; 4]), out).is_none();
        let unfit = text.chars().find(is_unfit);
        out.truncate(start);
        Err(unfit.unwrap_or(char::REPLACEMENT_CHARACTER))
    }

    fn try_encode(self, text: &str, out: &mut Vec<u8>) -> Option<()> {
        match self.0 {
            _ if self.is_utf8() => out.extend_from_slice(text.as_bytes()),
            Kind::Web(encoding) if encoding == UTF_16LE => {
                out.extend(text.encode_utf16().flat_map(u16::to_le_bytes))
            }
            Kind::Web(encoding) if encoding == UTF_16BE => {
                out.extend(text.encode_utf16().flat_map(u16::to_be_bytes))
            }
            Kind::Web(encoding) | Kind::Subset(encoding, ..) => {
                let (bytes, _, is_replaced) = encoding.encode(text);
                // Shift_JIS, for one, writes a yen sign as a backslash without a word.
                let is_kept = encoding.is_single_byte()
                    || encoding.decode_without_bom_handling(&bytes).0 == text;
                let is_in_gap = matches!(self.0, Kind::Subset(.., last)
                    if bytes.iter().any(|byte| (0x80..=last).contains(byte)));
                if is_replaced || !is_kept || is_in_gap {
                    return None;
                }
                out.extend_from_slice(&bytes);
            }
            Kind::Ebcdic(page) => {
                for character in text.chars() {
                    out.push(page.byte_of(character)?);
                }
            }
        }
        Some(())
    }

    /// Appends bytes as text, or gives false if they are not valid.
    #[must_use]
    pub fn decode(self, bytes: &[u8], out: &mut String) -> bool {
        match self.0 {
            Kind::Web(encoding) | Kind::Subset(encoding, ..) => encoding
                .decode_without_bom_handling_and_without_replacement(bytes)
                .map(|text| out.push_str(&text))
                .is_some(),
            Kind::Ebcdic(page) => {
                page.decode(bytes, out);
                true
            }
        }
    }

    /// These bytes as UTF-8, which is invalid where they are.
    pub(super) fn transcode(self, bytes: impl Read + Send + 'static) -> Box<dyn Read + Send> {
        let decoder = match self.0 {
            _ if self.is_utf8() => return Box::new(bytes),
            Kind::Web(encoding) | Kind::Subset(encoding, ..) => {
                Decoder::Web(encoding.new_decoder_without_bom_handling())
            }
            Kind::Ebcdic(page) => Decoder::Ebcdic(page),
        };
        Box::new(Transcoder::new(bytes, decoder))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_character_that_would_change_is_named() {
        let unfit = |label, text| {
            Charset::for_writing(label)
                .unwrap()
                .encode(text, &mut Vec::new())
                .err()
        };
        assert_eq!(unfit("windows-1252", "é€ł"), Some('ł'));
        assert_eq!(unfit("latin1", "é€"), Some('€'));
        assert_eq!(unfit("us-ascii", "aé"), Some('é'));
        assert_eq!(unfit("shift_jis", "円¥"), Some('¥'));
        assert_eq!(unfit("utf-16be", "😀"), None);
    }
}
