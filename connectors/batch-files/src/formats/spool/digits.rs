//! Exact decimals, as the text that they travel in.

/// A decimal without the zeros that do not count.
#[derive(Debug, PartialEq)]
pub(crate) struct Digits<'a> {
    pub is_negative: bool,
    pub whole: &'a str,
    pub fraction: &'a str,
}

impl<'a> Digits<'a> {
    /// Reads plain digits, such as `-12.50`.
    #[inline]
    pub fn parse(text: &'a str) -> Option<Self> {
        let unsigned = text.strip_prefix('-').unwrap_or(text);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let are_digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
        (!whole.is_empty() && are_digits(whole) && are_digits(fraction)).then(|| Self {
            is_negative: unsigned.len() < text.len(),
            whole: whole.trim_start_matches('0'),
            fraction: fraction.trim_end_matches('0'),
        })
    }
}

/// The float that prints as this number again, if there is one.
pub(crate) fn exact_float(text: &str) -> Option<f64> {
    let significant = |text: &str| {
        let mantissa = text.split(['e', 'E']).next().unwrap_or(text);
        let digits: String = mantissa.chars().filter(char::is_ascii_digit).collect();
        digits.trim_matches('0').to_owned()
    };
    let number = text
        .parse()
        .ok()
        .filter(|number: &f64| number.is_finite())?;
    let is_short = text.len() <= f64::DIGITS as usize && number.is_normal();
    (is_short || significant(text) == significant(zmij::Buffer::new().format(number)))
        .then_some(number)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_digits_are_read() {
        let digits = Digits::parse("-012.50").unwrap();
        assert_eq!(
            (digits.is_negative, digits.whole, digits.fraction),
            (true, "12", "5")
        );
        for text in ["", "-", ".5", "NaN", "1e3", "1.2.3"] {
            assert_eq!(Digits::parse(text), None, "{text}");
        }
    }

    #[test]
    fn a_float_must_keep_every_digit() {
        assert_eq!(exact_float("1e-7"), Some(1e-7));
        assert_eq!(exact_float("0.30000000000000004"), Some(0.1 + 0.2));
        assert_eq!(exact_float("0.0"), Some(0.0));
        for text in ["9007199254740993", "1e-400", "1e400", "NaN"] {
            assert_eq!(exact_float(text), None, "{text}");
        }
    }
}
