//! EBCDIC code pages, which the web's encodings leave out.

use std::sync::OnceLock;

/// Each page with the library's page that it is made from.
const PAGES: [(&str, &str); 21] = [
    ("IBM037", "IBM037"),
    ("IBM273", "IBM273"),
    ("IBM277", "IBM277"),
    ("IBM278", "IBM278"),
    ("IBM280", "IBM280"),
    ("IBM284", "IBM284"),
    ("IBM285", "IBM285"),
    ("IBM297", "IBM297"),
    ("IBM500", "IBM500"),
    ("IBM871", "IBM871"),
    ("IBM1047", "IBM037"),
    ("IBM01140", "IBM037"),
    ("IBM01141", "IBM273"),
    ("IBM01142", "IBM277"),
    ("IBM01143", "IBM278"),
    ("IBM01144", "IBM280"),
    ("IBM01145", "IBM284"),
    ("IBM01146", "IBM285"),
    ("IBM01147", "IBM297"),
    ("IBM01148", "IBM500"),
    ("IBM01149", "IBM871"),
];

/// Where page 1047 has exchanged two characters of page 037.
const SWAPS_OF_1047: [(usize, usize); 3] = [(0x5f, 0xb0), (0xad, 0xba), (0xbb, 0xbd)];

/// NL, with which z/OS ends a line. It is read as LF.
const NEW_LINE: usize = 0x15;

#[derive(Debug, PartialEq)]
pub(super) struct CodePage {
    pub name: &'static str,
    chars: [char; 256],
    /// For the characters up to U+00FF.
    bytes: [Option<u8>; 256],
}

/// The number in a label such as `cp037` or `IBM-1047`.
fn number_in(label: &str) -> Option<u16> {
    let label = label.trim().to_ascii_lowercase();
    let number = label.strip_prefix("ibm").or(label.strip_prefix("cp"))?;
    number.trim_start_matches('-').parse().ok()
}

impl CodePage {
    pub fn for_label(label: &str) -> Option<&'static Self> {
        static MADE: [OnceLock<Option<CodePage>>; PAGES.len()] =
            [const { OnceLock::new() }; PAGES.len()];
        let number = Some(number_in(label)?);
        let index = PAGES
            .iter()
            .position(|(name, _)| number_in(name) == number)?;
        MADE[index].get_or_init(|| Self::new(PAGES[index])).as_ref()
    }

    fn new((name, base): (&'static str, &str)) -> Option<Self> {
        let mut text = String::with_capacity(1024);
        let every_byte: Vec<u8> = (0..=255).collect();
        anyxml_encoding::find_decoder(base)?
            .decode(&every_byte, &mut text, true)
            .ok()?;
        // The pages from 1140 on have the euro in place of the currency sign.
        if name.starts_with("IBM0114") {
            text = text.replace('¤', "€");
        }
        let mut chars: [char; 256] = text.chars().collect::<Vec<_>>().try_into().ok()?;
        if name == "IBM1047" {
            SWAPS_OF_1047.iter().for_each(|&(a, b)| chars.swap(a, b));
        }
        chars[NEW_LINE] = '\n';
        let mut bytes = [None; 256];
        for (byte, character) in (0..=255).zip(chars) {
            if let Some(slot) = bytes.get_mut(character as usize) {
                *slot = Some(byte);
            }
        }
        Some(Self { name, chars, bytes })
    }

    pub fn decode(&self, bytes: &[u8], out: &mut String) {
        out.extend(bytes.iter().map(|&byte| self.chars[usize::from(byte)]));
    }

    pub fn byte_of(&self, character: char) -> Option<u8> {
        let search = || (0..=255).find(|&byte| self.chars[usize::from(byte)] == character);
        self.bytes
            .get(character as usize)
            .copied()
            .unwrap_or_else(search)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_page_is_whole_and_agrees_with_iconv() {
        assert!(
            PAGES
                .iter()
                .all(|(name, _)| CodePage::for_label(name).is_some())
        );
        let bytes = |label, text: &str| -> Vec<u8> {
            let page = CodePage::for_label(label).unwrap();
            text.chars().filter_map(|c| page.byte_of(c)).collect()
        };
        assert_eq!(bytes("cp037", "A1[^\n€"), [0xc1, 0xf1, 0xba, 0xb0, 0x25]);
        assert_eq!(bytes("IBM-1047", "[]^"), [0xad, 0xbd, 0x5f]);
        assert_eq!(bytes("ibm1141", "ä€"), [0xc0, 0x9f]);
    }
}
