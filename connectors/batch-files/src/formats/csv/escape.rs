//! Escapes, in CSV and in the text format of PostgreSQL's `COPY`.

use batch_core::error::{ParseError, Result};

/// The letters of PostgreSQL's escapes, and what they stand for.
const LETTERS: [(u8, u8); 6] = [
    (b'b', 8),
    (b'f', 12),
    (b'n', b'\n'),
    (b'r', b'\r'),
    (b't', b'\t'),
    (b'v', 11),
];

/// Takes away each escape that stands before a special byte, and halves doubled quotes. Any other
/// escape is text, as in `C:\temp`.
pub(super) fn unescape(
    text: &str,
    quote: Option<u8>,
    escape: Option<u8>,
    is_special: impl Fn(u8) -> bool,
) -> String {
    let bytes = text.as_bytes();
    let mut plain = String::with_capacity(text.len());
    let mut start = 0;
    let mut at = 0;
    while let [byte, next, ..] = bytes[at..] {
        if (Some(byte) == quote && next == byte) || (Some(byte) == escape && is_special(next)) {
            plain += &text[start..at];
            start = at + 1;
            at += 1;
        }
        at += 1;
    }
    plain + &text[start..]
}

pub(super) fn from_postgres(text: &str) -> Result<String> {
    let mut plain = Vec::with_capacity(text.len());
    let mut rest = text.as_bytes();
    while let Some(&byte) = rest.split_off_first() {
        plain.push(match (byte, rest) {
            (b'\\', [b'0'..=b'7', ..]) => take_number(&mut rest, 8, 3),
            (b'\\', [b'x', digit, ..]) if digit.is_ascii_hexdigit() => {
                rest = &rest[1..];
                take_number(&mut rest, 16, 2)
            }
            (b'\\', [next, after @ ..]) => {
                rest = after;
                let known = LETTERS.iter().find(|(letter, _)| letter == next);
                known.map_or(*next, |(_, meaning)| *meaning)
            }
            _ => byte,
        });
    }
    String::from_utf8(plain)
        .map_err(|_| ParseError::new("the escapes of a field do not spell UTF-8").into())
}

fn take_number(rest: &mut &[u8], radix: u32, max_digits: usize) -> u8 {
    let digits = rest.iter().take(max_digits);
    let digits = digits.map_while(|byte| char::from(*byte).to_digit(radix));
    let (number, length) =
        digits.fold((0, 0), |(n, length), digit| (n * radix + digit, length + 1));
    *rest = &rest[length..];
    // PostgreSQL too keeps only the low byte of `\777`.
    number as u8
}

pub(super) fn to_postgres(text: &str, separator: &str, out: &mut Vec<u8>) {
    // At the top of a file it would pass for a byte order mark.
    let rest = text.strip_prefix('\u{feff}');
    if rest.is_some() {
        out.extend_from_slice(br"\357\273\277");
    }
    for character in rest.unwrap_or(text).chars() {
        let is_it = |(_, meaning): &&(u8, u8)| char::from(*meaning) == character;
        if let Some((letter, _)) = LETTERS.iter().find(is_it) {
            out.extend_from_slice(&[b'\\', *letter]);
            continue;
        }
        if character == '\\' || separator.contains(character) {
            out.push(b'\\');
        }
        out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn postgres_escapes_are_letters_numbers_or_the_character_itself() {
        let plain = from_postgres(r"a\tb\\\101\x42\xg\303\251\,").unwrap();
        assert_eq!(plain, "a\tb\\ABxgé,");
        assert!(from_postgres(r"\377").is_err());
    }
}
