//! The ways in which a number is kept in a field.

use std::fmt::Write;

use batch_core::file::Charset;

/// With an exponent, which no one takes for a thousands separator.
pub(super) fn with_point(text: &str, places: usize) -> Option<String> {
    let digits = text.trim_matches(['+', '-']);
    let sign = if text.contains('-') { "-" } else { "" };
    (digits.bytes().all(|byte| byte.is_ascii_digit()) && text.len() - digits.len() < 2)
        .then(|| format!("{sign}{digits}e-{places}"))
}

pub(super) fn zero_padded(number: &str, places: usize, width: usize) -> Option<String> {
    let (sign, digits) = number
        .strip_prefix('-')
        .map_or(("", number), |digits| ("-", digits));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let fraction = if places == 0 {
        fraction
    } else {
        fraction.trim_end_matches('0')
    };
    let all_digits = whole
        .bytes()
        .chain(fraction.bytes())
        .all(|byte| byte.is_ascii_digit())
        && !whole.is_empty();
    let digits = match places {
        0 => digits.to_owned(),
        _ => format!(
            "{}{fraction}{}",
            whole.trim_start_matches('0'),
            "0".repeat(places.checked_sub(fraction.len())?)
        ),
    };
    all_digits.then(|| format!("{sign}{digits:0>0$}", width.saturating_sub(sign.len())))
}

/// The sign and exactly `count` digits of a number with implied decimals.
fn signed_digits(number: &str, places: usize, count: usize) -> Option<(bool, String)> {
    // Without places, `zero_padded` would keep a fraction.
    let number = match number.split_once('.') {
        Some((whole, zeros)) if places == 0 && zeros.bytes().all(|byte| byte == b'0') => whole,
        _ => number,
    };
    let magnitude = number.strip_prefix('-');
    let digits = zero_padded(magnitude.unwrap_or(number), places, count)?;
    let fits = digits.len() == count && digits.bytes().all(|byte| byte.is_ascii_digit());
    fits.then_some((magnitude.is_some(), digits))
}

fn spelled(is_negative: bool, digits: &str, places: usize) -> Option<String> {
    // A negative zero would not fill an unsigned field.
    let sign = if is_negative && digits.contains(|digit| digit != '0') {
        "-"
    } else {
        ""
    };
    let whole = format!("{sign}{digits}");
    match places {
        _ if !digits.bytes().all(|byte| byte.is_ascii_digit()) => None,
        0 => Some(whole),
        _ => with_point(&whole, places),
    }
}

/// The last digit of a positive and of a negative number, from 0 to 9. In EBCDIC they are the bytes
/// from 0xC0 and 0xD0, whose zeros are letters in some countries.
fn punches(charset: Charset) -> [[char; 10]; 2] {
    let mut zeros = String::new();
    if !(charset.is_ebcdic() && charset.decode(&[0xc0, 0xd0], &mut zeros)) {
        zeros += "{}";
    }
    let mut punches =
        [b'@', b'I'].map(|base| std::array::from_fn(|digit| char::from(base + digit as u8)));
    punches
        .iter_mut()
        .zip(zeros.chars())
        .for_each(|(row, zero)| row[0] = zero);
    punches
}

pub(super) fn from_overpunch(text: &str, places: usize, charset: Charset) -> Option<String> {
    let mut rest = text.chars();
    let last = rest.next_back()?;
    let [positive, negative] = punches(charset).map(|row| row.iter().position(|own| *own == last));
    let (is_negative, digit) = match last {
        '0'..='9' => (false, last as usize - '0' as usize),
        // COBOL compilers for ASCII machines write these.
        'p'..='y' if !charset.is_ebcdic() => (true, last as usize - 'p' as usize),
        _ => (negative.is_some(), positive.or(negative)?),
    };
    spelled(is_negative, &format!("{}{digit}", rest.as_str()), places)
}

pub(super) fn to_overpunch(
    number: &str,
    places: usize,
    width: usize,
    charset: Charset,
) -> Option<String> {
    let (is_negative, mut digits) = signed_digits(number, places, width)?;
    let last = digits.pop()?.to_digit(10)?;
    digits.push(punches(charset)[usize::from(is_negative)][last as usize]);
    Some(digits)
}

pub(super) fn hex(bytes: &[u8]) -> String {
    bytes.iter().fold(String::new(), |mut text, byte| {
        let _ = write!(text, "{byte:02X}");
        text
    })
}

pub(super) fn from_packed(bytes: &[u8], places: usize) -> Option<String> {
    let mut digits = hex(bytes);
    let is_negative = match digits.pop()? {
        'A' | 'C' | 'E' | 'F' => false,
        'B' | 'D' => true,
        _ => return None,
    };
    spelled(is_negative, &digits, places)
}

pub(super) fn to_packed(
    number: &str,
    places: usize,
    bytes: usize,
    is_signed: bool,
) -> Option<Vec<u8>> {
    let (is_negative, digits) = signed_digits(number, places, (2 * bytes).checked_sub(1)?)?;
    let sign = match (is_signed, is_negative) {
        (true, false) => 0xc,
        (true, true) => 0xd,
        (false, false) => 0xf,
        (false, true) => return None,
    };
    let nibbles: Vec<u8> = digits
        .bytes()
        .map(|digit| digit - b'0')
        .chain([sign])
        .collect();
    Some(
        nibbles
            .chunks(2)
            .map(|pair| pair[0] << 4 | pair[1])
            .collect(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sign_is_in_the_last_digit() {
        let ascii = Charset::default();
        assert_eq!(to_overpunch("-12.5", 2, 6, ascii).unwrap(), "00125}");
        assert_eq!(to_overpunch("19", 0, 2, ascii).unwrap(), "1I");
        assert_eq!(to_overpunch("100", 0, 2, ascii), None);
        assert_eq!(from_overpunch("12J", 1, ascii).unwrap(), "-121e-1");
        assert_eq!(from_overpunch("12r", 0, ascii).unwrap(), "-122");
        assert_eq!(from_overpunch("-12", 0, ascii), None);
        let german = Charset::for_label("ibm273").unwrap();
        assert_eq!(from_overpunch("1ü", 0, german).unwrap(), "-10");
    }

    #[test]
    fn two_digits_are_packed_in_a_byte() {
        assert_eq!(
            to_packed("-123.45", 2, 3, true).unwrap(),
            [0x12, 0x34, 0x5d]
        );
        assert_eq!(to_packed("7", 0, 2, false).unwrap(), [0x00, 0x7f]);
        for unfit in ["-1", "1000", "1.5", "x"] {
            assert_eq!(to_packed(unfit, 0, 2, false), None);
        }
        assert_eq!(from_packed(&[0x01, 0x0d], 0).unwrap(), "-010");
        assert_eq!(from_packed(&[0x1a, 0x0c], 0), None);
        assert_eq!(from_packed(&[0x12, 0x34], 0), None);
    }
}
