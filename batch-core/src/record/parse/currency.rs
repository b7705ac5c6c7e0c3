//! Amounts such as `$4,000` and `12,50 EUR`. A column may have one currency.

use std::borrow::Cow;

use serde::de::Error as _;

use super::{DecodeError, ParseOptions};

const SIGNS: [char; 15] = [
    '$', '€', '£', '¥', '￥', '₹', '₩', '₽', '₺', '₪', '₫', '₱', '₴', '₦', '฿',
];

/// Any three capitals would also take units, and marks of debit and credit.
const NAMES: [&str; 36] = [
    "AED", "AUD", "BRL", "CAD", "CHF", "CNY", "CZK", "DKK", "EUR", "GBP", "HKD", "HUF", "IDR",
    "ILS", "INR", "JPY", "KRW", "MXN", "MYR", "NOK", "NZD", "PHP", "PLN", "RON", "RUB", "SAR",
    "SEK", "SGD", "THB", "TRY", "TWD", "USD", "ZAR", "kr", "zł", "Kč",
];

/// The number without its currency, and the currency if there is one.
pub(super) fn split(text: &str) -> (Cow<'_, str>, Option<&str>) {
    if text.bytes().all(|byte| byte <= b'9' && byte != b'$') {
        return (text.into(), None);
    }
    let is_part = |c: char| c.is_alphabetic() || SIGNS.contains(&c);
    let (before, rest) = text.split_at(text.find(is_part).unwrap_or(text.len()));
    let (word, after) = rest.split_at(rest.find(|c| !is_part(c)).unwrap_or(rest.len()));
    // As in `R$` and `US$`.
    let is_dollar = word.strip_suffix('$').is_some_and(|country| {
        country.len() <= 2 && country.bytes().all(|byte| byte.is_ascii_uppercase())
    });
    let is_sign = word.chars().count() == 1 && word.starts_with(SIGNS);
    let has_digits = |part: &str| part.contains(|c: char| c.is_ascii_digit());
    // In `Rs. 5` or `kr. 5` the point is no decimal mark.
    let is_abbreviated = after.starts_with('.') && !word.ends_with(SIGNS);
    if (is_sign || is_dollar || NAMES.contains(&word))
        && has_digits(before) != has_digits(after)
        && !is_abbreviated
    {
        let number = [before.trim_end(), after.trim_start()].concat();
        (number.into(), Some(word))
    } else {
        (text.into(), None)
    }
}

fn second_currency(first: &str) -> DecodeError {
    DecodeError::Ambiguous(format!(
        "earlier amounts are in {first}; to keep each one's currency, make the field a String"
    ))
}

impl ParseOptions {
    pub(super) fn without_currency<'t>(&self, text: &'t str) -> Result<Cow<'t, str>, DecodeError> {
        let (number, Some(currency)) = split(text) else {
            return Ok(text.into());
        };
        if let Some(mut evidence) = self.guesser.evidence() {
            evidence.note_amount(text, currency);
            return Ok(number);
        }
        let settled = self.guesser.settled();
        match settled.map_or(&[][..], |settled| &settled.currencies) {
            known if known.iter().any(|(_, known)| known == currency) => Ok(number),
            [(_, first), ..] => Err(second_currency(first)),
            [] => Err(DecodeError::custom(
                "not a number; a currency is read only if the first records of a file show it, so \
                 make the field a String",
            )),
        }
    }

    /// Whether the values of a row must go through `check_currency`.
    #[inline]
    pub(in crate::record) fn tells_currencies_apart(&self) -> bool {
        let settled = self.guesser.settled();
        settled.is_none_or(|settled| settled.currencies.len() > 1)
    }

    /// Refuses an amount in the currency of another column.
    pub(in crate::record) fn check_currency(
        &self,
        column: &str,
        text: &str,
    ) -> Result<(), DecodeError> {
        if let Some(mut evidence) = self.guesser.evidence() {
            evidence.place_amount(text, column);
        } else if let Some(settled) = self.guesser.settled()
            && let Some((_, first)) = settled.currencies.iter().find(|(own, _)| own == column)
            && split(text).1.is_some_and(|currency| currency != first)
        {
            return Err(second_currency(first));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::split;

    #[test]
    fn a_currency_stands_before_or_after_the_digits() {
        for (text, number, currency) in [
            ("-$5", "-5", "$"),
            ("($ 5.00)", "(5.00)", "$"),
            ("12,50\u{a0}€", "12,50", "€"),
            ("R$ 3", "3", "R$"),
            ("EUR -3", "-3", "EUR"),
        ] {
            assert_eq!(split(text), (number.into(), Some(currency)));
        }
        for text in ["5$5", "5 PCS", "$", "1e5", "kr. 5"] {
            assert_eq!(split(text), (text.into(), None));
        }
    }
}
