//! The text of values that Parquet stores as numbers or bytes.

use batch_core::error::{Result, fail};
use batch_core::record::Value;
use serde::de::IgnoredAny;

/// Divides an integer's digits by ten to the power of `scale`.
pub(super) fn place_point(digits: &mut String, scale: usize) {
    let sign = usize::from(digits.starts_with('-'));
    while digits.len() - sign <= scale {
        digits.insert(sign, '0');
    }
    if scale > 0 {
        digits.insert(digits.len() - scale, '.');
    }
}

pub(super) fn uuid(bytes: [u8; 16]) -> String {
    let mut text = format!("{:032x}", u128::from_be_bytes(bytes));
    for place in [20, 16, 12, 8] {
        text.insert(place, '-');
    }
    text
}

/// Months, days and milliseconds as an ISO 8601 duration. A part that is zero is left out, since a
/// type without a calendar refuses even `0D`.
pub(super) fn interval(bytes: [u8; 12]) -> String {
    // The format has no signs, but a writer that is given a negative part stores it as one.
    let [months, days, millis] = [0, 4, 8]
        .map(|at| u32::from_le_bytes([bytes[at], bytes[at + 1], bytes[at + 2], bytes[at + 3]]));
    let part = |count: u32, unit: char| match count.cast_signed() {
        0 => String::new(),
        count => format!("{count}{unit}"),
    };
    let date = part(months, 'M') + &part(days, 'D');
    match millis {
        0 if !date.is_empty() => format!("P{date}"),
        _ => format!("P{date}T{}S", f64::from(millis) / 1000.0),
    }
}

/// A date or time outside the calendar. DuckDB stores its infinities as the largest numbers.
#[cold]
pub(super) fn infinity(count: i64, largest: i64) -> Result<Value<'static>> {
    match count {
        _ if count == largest => Ok(Value::Text("infinity")),
        _ if count <= -largest => Ok(Value::Text("-infinity")),
        _ => fail!("a date or time is outside the years -9999 to 9999"),
    }
}

/// What is not valid JSON stays text.
pub(super) fn json(text: &str) -> Value<'_> {
    match serde_json::from_str::<IgnoredAny>(text) {
        Ok(_) => Value::Json(text),
        Err(_) => Value::Text(text),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_decimal_keeps_its_scale_and_sign() {
        for (unscaled, scale, expected) in [
            ("0", 0, "0"),
            ("0", 2, "0.00"),
            ("-5", 3, "-0.005"),
            ("1250", 2, "12.50"),
        ] {
            let mut digits = unscaled.to_owned();
            place_point(&mut digits, scale);
            assert_eq!(digits, expected);
        }
    }

    #[test]
    fn an_interval_has_the_parts_that_are_not_zero() {
        let of =
            |parts: [u32; 3]| interval(parts.map(u32::to_le_bytes).concat().try_into().unwrap());
        assert_eq!(of([14, 2, 3004]), "P14M2DT3.004S");
        assert_eq!(of([0, 1, 0]), "P1D");
        assert_eq!(of([0, 0, 0]), "PT0S");
    }
}
