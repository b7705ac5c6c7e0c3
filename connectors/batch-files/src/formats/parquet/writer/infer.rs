//! The type of a column that only its values can tell.

use batch_core::record::Value;

use super::fit::MAX_EXACT_INTEGER;
use super::schema::UNTYPED;
use super::types::{DECIMAL_DIGITS, DEFAULT_SCALE, ParquetType as Type};
use crate::formats::spool::digits::{Digits, exact_float};

/// Stands for every decimal until the digits are known.
const DECIMAL: Type = Type::Decimal(DECIMAL_DIGITS, 0);

/// How a type may change to hold another value. All but the last are for an output that format
/// version 1 began, which ends with the types that it would have had.
#[derive(Clone, Copy, PartialEq)]
enum Rule {
    Never,
    /// From integers to decimals.
    Unsigned,
    /// To text.
    Loose,
    /// To a kind of number that holds both, or else to text.
    Numeric,
}

pub(super) struct Inferred {
    /// Absent until a value has shown it.
    own: Option<Type>,
    rule: Rule,
    /// The most digits before and after the point, of a number or of a time's seconds.
    whole_digits: usize,
    scale: usize,
    /// Whether a double would change one of the numbers.
    needs_exact: bool,
}

impl Inferred {
    /// Format version 1 has the names of Rust's types for labels.
    pub fn of(label: &str) -> Self {
        let (own, rule) = match label {
            UNTYPED => (None, Rule::Numeric),
            "bool" => (Some(Type::Bool), Rule::Never),
            "i8" | "i16" | "i32" | "i64" | "isize" | "u8" | "u16" | "u32" => {
                (Some(Type::Int64), Rule::Never)
            }
            "u64" | "usize" => (Some(Type::Int64), Rule::Unsigned),
            "f32" | "f64" => (Some(Type::Double), Rule::Never),
            "String" | "str" => (Some(Type::Text), Rule::Never),
            "Date" => (Some(Type::Date), Rule::Never),
            "Decimal" => (Some(DECIMAL), Rule::Never),
            "DateTime" => (Some(Type::DateTime), Rule::Never),
            "Timestamp" => (Some(Type::Timestamp), Rule::Never),
            _ => (None, Rule::Loose),
        };
        Self {
            own,
            rule,
            whole_digits: 0,
            scale: 0,
            needs_exact: false,
        }
    }

    pub fn depends_on_values(&self) -> bool {
        self.rule != Rule::Never
            || matches!(self.own, Some(DECIMAL | Type::DateTime | Type::Timestamp))
    }

    /// Makes it wide enough to hold this value exactly.
    pub fn widen(&mut self, value: Value<'_>) {
        let Some(new) = type_of(value) else { return };
        let own = match (self.rule, self.own.unwrap_or(new), new) {
            (Rule::Unsigned, _, Type::Text | DECIMAL) => DECIMAL,
            (Rule::Never | Rule::Unsigned, own, _) => own,
            (_, own, _) if own == new => own,
            (Rule::Numeric, Type::Int64 | DECIMAL, Type::Int64 | DECIMAL) => DECIMAL,
            (Rule::Numeric, Type::Int64 | DECIMAL, Type::Double)
            | (Rule::Numeric, Type::Double, Type::Int64 | DECIMAL) => Type::Double,
            // In a sheet, a date and time at midnight is a date.
            (Rule::Numeric, Type::Date | Type::DateTime, Type::Date | Type::DateTime) => {
                Type::DateTime
            }
            _ => Type::Text,
        };
        self.own = Some(own);
        if own != Type::Text {
            self.measure(value);
        }
    }

    fn measure(&mut self, value: Value<'_>) {
        let of_nanos = |nanos: i32| (0, if nanos % 1000 == 0 { 6 } else { 9 });
        let decimals = |text: &str| {
            let fraction = text.split_once('.').map_or("", |(_, fraction)| fraction);
            fraction.trim_end_matches('Z').len()
        };
        let (whole_digits, scale) = match value {
            Value::Int(number) => {
                self.needs_exact |= number.unsigned_abs() > MAX_EXACT_INTEGER;
                let log = number.unsigned_abs().checked_ilog10();
                (log.map_or(0, |log| log as usize + 1), 0)
            }
            Value::Decimal(text) | Value::BigInt(text) => {
                self.needs_exact |= exact_float(text).is_none();
                let whole = Digits::parse(text).map_or(0, |digits| digits.whole.len());
                (whole, decimals(text))
            }
            Value::Text(text) => (0, decimals(text)),
            Value::Time(time) => of_nanos(time.subsec_nanosecond()),
            Value::DateTime(time) => of_nanos(time.subsec_nanosecond()),
            Value::Timestamp(time) => of_nanos(time.subsec_nanosecond()),
            _ => return,
        };
        self.whole_digits = self.whole_digits.max(whole_digits);
        self.scale = self.scale.max(scale);
    }

    /// The type that holds all values so far, if there has been one.
    pub fn result(&self) -> Option<Type> {
        let decimal = |scale: usize| Type::Decimal(DECIMAL_DIGITS, scale as u8);
        let fits = |scale: &usize| {
            self.scale <= *scale && self.whole_digits + scale <= DECIMAL_DIGITS.into()
        };
        let float = if self.needs_exact {
            Type::Text
        } else {
            Type::Double
        };
        Some(match (self.rule, self.own?) {
            (Rule::Numeric, DECIMAL) => [DEFAULT_SCALE.into(), self.scale]
                .into_iter()
                .find(fits)
                .map_or(float, decimal),
            (Rule::Numeric, Type::Double) => float,
            (_, DECIMAL) => decimal(self.scale.min(DECIMAL_DIGITS.into())),
            (_, own) => own.with_scale(self.scale),
        })
    }
}

fn type_of(value: Value<'_>) -> Option<Type> {
    Some(match value {
        Value::Null => return None,
        Value::Bool(_) => Type::Bool,
        Value::Int(_) => Type::Int64,
        Value::Float(_) => Type::Double,
        Value::Bytes(_) => Type::Bytes,
        Value::Decimal(text) | Value::BigInt(text) if Digits::parse(text).is_some() => DECIMAL,
        Value::Date(_) => Type::Date,
        Value::Time(_) => Type::Time,
        Value::DateTime(_) => Type::DateTime,
        Value::Timestamp(_) => Type::Timestamp,
        // A number with an exponent comes from JSON as it was written.
        Value::Json(text) if text.contains(['e', 'E']) && exact_float(text).is_some() => {
            Type::Double
        }
        Value::Json(_) | Value::List(_) | Value::Map(_) => Type::Json,
        _ => Type::Text,
    })
}

#[cfg(test)]
mod tests {
    use batch_core::record::Value::{Decimal, Float, Int, Json, Null, Text};

    use super::*;

    fn after(label: &str, values: &[Value<'_>]) -> Type {
        let mut column = Inferred::of(label);
        values.iter().for_each(|value| column.widen(*value));
        column.result().unwrap()
    }

    #[test]
    fn a_column_widens_only_to_what_holds_each_value_exactly() {
        let tiny = Decimal("0.00000000000000000001");
        assert_eq!(after(UNTYPED, &[Int(1), Null, Float(0.5)]), Type::Double);
        assert_eq!(
            after(UNTYPED, &[Decimal("2.5"), Json("1e-7")]),
            Type::Double
        );
        assert_eq!(
            after(UNTYPED, &[Int(1), Decimal("2.5")]),
            Type::Decimal(38, 18)
        );
        assert_eq!(after(UNTYPED, &[Int(1), tiny]), Type::Decimal(38, 20));
        assert_eq!(after(UNTYPED, &[Float(0.5), Int(i64::MAX)]), Type::Text);
        assert_eq!(after(UNTYPED, &[Int(i64::MAX), tiny]), Type::Text);
    }

    #[test]
    fn a_column_of_version_1_gets_the_type_that_it_had_there() {
        assert_eq!(
            after("Decimal", &[Text("1.5"), Text("0.25")]),
            Type::Decimal(38, 2)
        );
        assert_eq!(
            after("u64", &[Int(1), Text("18446744073709551615")]),
            DECIMAL
        );
        assert_eq!(
            after("Timestamp", &[Text("2026-04-03T12:00:00.1234567Z")]),
            Type::TimestampNanos
        );
        assert_eq!(after("", &[Int(1), Float(0.5)]), Type::Text);
    }
}
