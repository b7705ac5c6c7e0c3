//! Which Parquet type a column gets: from its declared type, and as far as that leaves it open from
//! its values.

use batch_core::record::{DataType, Schema, Value};

/// A double holds every integer up to this.
pub(super) const MAX_EXACT_INTEGER: u64 = 1 << 53;

/// The most digits of a decimal.
pub(super) const DECIMAL_DIGITS: u8 = 38;

/// The word for a column's declared type. Checkpoints hold it, so each word must stay.
pub(super) fn label(schema: &Schema, column: usize) -> &'static str {
    let is_field = schema.rust_type(column).is_known();
    match schema.types()[column] {
        DataType::Bool => "bool",
        DataType::Int => "i64",
        DataType::BigInt => "u64",
        DataType::Float => "f64",
        DataType::Text => "String",
        DataType::Date => "Date",
        DataType::Decimal => "Decimal",
        DataType::DateTime => "DateTime",
        DataType::Timestamp => "Timestamp",
        _ if is_field => "",
        DataType::Time => "time",
        DataType::Bytes => "bytes",
        _ => "any",
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// No value has shown it yet.
    Unknown,
    Bool,
    Int,
    Float,
    Text,
    Bytes,
    Date,
    Decimal,
    Time,
    DateTime,
    Timestamp,
}

/// How a kind may change to hold another value.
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

pub(super) struct ColumnType {
    pub kind: Kind,
    /// The most digits after the point, of a decimal or of a time's seconds.
    pub scale: usize,
    rule: Rule,
    has_long_integer: bool,
    /// The most digits before the point, counted only where the kind may still become text.
    whole_digits: usize,
}

impl ColumnType {
    /// Format version 1 has the names of Rust's types for labels.
    pub fn of(label: &str) -> Self {
        let (kind, rule) = match label {
            "bool" => (Kind::Bool, Rule::Never),
            "i8" | "i16" | "i32" | "i64" | "isize" | "u8" | "u16" | "u32" => {
                (Kind::Int, Rule::Never)
            }
            "u64" | "usize" => (Kind::Int, Rule::Unsigned),
            "f32" | "f64" => (Kind::Float, Rule::Never),
            "String" | "str" => (Kind::Text, Rule::Never),
            "Date" => (Kind::Date, Rule::Never),
            "Decimal" => (Kind::Decimal, Rule::Never),
            "DateTime" => (Kind::DateTime, Rule::Never),
            "Timestamp" => (Kind::Timestamp, Rule::Never),
            "time" => (Kind::Time, Rule::Never),
            "bytes" => (Kind::Bytes, Rule::Never),
            "any" => (Kind::Unknown, Rule::Numeric),
            _ => (Kind::Unknown, Rule::Loose),
        };
        Self {
            kind,
            scale: 0,
            rule,
            has_long_integer: false,
            whole_digits: 0,
        }
    }

    pub fn depends_on_values(&self) -> bool {
        self.rule != Rule::Never
            || matches!(
                self.kind,
                Kind::Decimal | Kind::Time | Kind::DateTime | Kind::Timestamp
            )
    }

    pub fn needs_nanoseconds(&self) -> bool {
        self.scale > 6
    }

    /// Makes it wide enough to hold this value exactly.
    pub fn widen(&mut self, value: Value<'_>) {
        let own = match value {
            Value::Null => return,
            Value::Bool(_) => Kind::Bool,
            Value::Int(_) => Kind::Int,
            Value::Float(_) => Kind::Float,
            Value::Bytes(_) => Kind::Bytes,
            Value::Decimal(_) => Kind::Decimal,
            Value::Date(_) => Kind::Date,
            Value::Time(_) => Kind::Time,
            Value::DateTime(_) => Kind::DateTime,
            Value::Timestamp(_) => Kind::Timestamp,
            _ => Kind::Text,
        };
        self.has_long_integer |=
            matches!(value, Value::Int(number) if number.unsigned_abs() > MAX_EXACT_INTEGER);
        self.kind = match (self.rule, self.kind, own) {
            (Rule::Unsigned, _, Kind::Text | Kind::Decimal) => Kind::Decimal,
            (Rule::Never | Rule::Unsigned, kind, _) => kind,
            (_, kind, _) if kind == own || kind == Kind::Unknown => own,
            (Rule::Numeric, Kind::Int, Kind::Decimal)
            | (Rule::Numeric, Kind::Decimal, Kind::Int) => Kind::Decimal,
            (Rule::Numeric, Kind::Int, Kind::Float) | (Rule::Numeric, Kind::Float, Kind::Int)
                if !self.has_long_integer =>
            {
                Kind::Float
            }
            // In a sheet, a date and time at midnight is a date.
            (Rule::Numeric, Kind::Date, Kind::DateTime)
            | (Rule::Numeric, Kind::DateTime, Kind::Date) => Kind::DateTime,
            _ => Kind::Text,
        };
        if matches!(
            self.kind,
            Kind::Decimal | Kind::Time | Kind::DateTime | Kind::Timestamp
        ) {
            self.scale = self.scale.max(scale_of(value));
        }
        if self.rule == Rule::Numeric {
            self.whole_digits = self.whole_digits.max(whole_digits_of(value));
            if self.kind == Kind::Decimal && self.whole_digits + self.scale > DECIMAL_DIGITS.into()
            {
                self.kind = Kind::Text;
            }
        }
    }
}

fn whole_digits_of(value: Value<'_>) -> usize {
    match value {
        Value::Int(number) => number
            .unsigned_abs()
            .checked_ilog10()
            .map_or(0, |log| log as usize + 1),
        Value::Decimal(text) => text
            .trim_start_matches(['-', '0'])
            .bytes()
            .take_while(u8::is_ascii_digit)
            .count(),
        _ => 0,
    }
}

fn scale_of(value: Value<'_>) -> usize {
    let of_nanos = |nanos: i32| if nanos % 1000 == 0 { 6 } else { 9 };
    match value {
        Value::Time(time) => of_nanos(time.subsec_nanosecond()),
        Value::DateTime(time) => of_nanos(time.subsec_nanosecond()),
        Value::Timestamp(time) => of_nanos(time.subsec_nanosecond()),
        _ => value.with_text(|text| {
            text.split_once('.')
                .map_or(0, |(_, digits)| digits.trim_end_matches('Z').len())
        }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(label: &str, values: &[Value<'_>]) -> (Kind, usize) {
        let mut column = ColumnType::of(label);
        values.iter().for_each(|value| column.widen(*value));
        (column.kind, column.scale)
    }

    #[test]
    fn a_column_widens_only_to_what_holds_each_value_exactly() {
        assert_eq!(
            after("Decimal", &[Value::Text("1.5"), Value::Decimal("0.25")]),
            (Kind::Decimal, 2)
        );
        assert_eq!(
            after("u64", &[Value::Int(1), Value::Text("18446744073709551615")]),
            (Kind::Decimal, 0)
        );
        assert_eq!(
            after("any", &[Value::Int(1), Value::Null, Value::Float(0.5)]).0,
            Kind::Float
        );
        assert_eq!(
            after("any", &[Value::Float(0.5), Value::Int(i64::MAX)]).0,
            Kind::Text
        );
        assert_eq!(
            after(
                "any",
                &[
                    Value::Int(i64::MAX),
                    Value::Decimal("0.00000000000000000001")
                ]
            )
            .0,
            Kind::Text
        );
        assert_eq!(after("", &[Value::Int(1), Value::Float(0.5)]).0, Kind::Text);
    }
}
