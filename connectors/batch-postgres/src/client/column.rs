//! What a table's column can take.

use batch_core::error::{Result, fail};
use batch_core::record::{DataType, Schema, Value};
use serde::Deserialize;

use super::encode::Target;

#[derive(Clone, Deserialize)]
pub(super) struct Column {
    pub name: String,
    /// The type under any domain, and without a length: a cast to `varchar(5)` would cut the text,
    /// where assigning refuses it.
    pub cast: String,
    /// The type as it was declared, with its collation.
    pub declared: String,
    /// The type's modifier, such as a length or the fields of an interval, or -1.
    modifier: i32,
    /// PostgreSQL's letter for the type's family.
    category: char,
    pub not_null: bool,
    /// If no field fills it, `COPY` would not check the domain's constraints.
    pub is_domain: bool,
    /// The length of a `varchar(n)` or `char(n)`.
    length: Option<usize>,
    /// The digits that a `numeric(p, s)` has before its point.
    whole_digits: Option<i32>,
    /// `COPY` would write to it, where `INSERT` refuses.
    always_generated: bool,
}

pub(super) const COLUMNS: &str = "
    WITH RECURSIVE columns AS (
        SELECT attnum, attname, attnotnull, attidentity, atttypmod, atttypid AS type,
            format_type(atttypid, atttypmod) || coalesce(
                (SELECT format(' COLLATE %s.%I', collnamespace::regnamespace, collname) FROM pg_collation WHERE oid = attcollation), '') AS declared, false AS is_domain
        FROM pg_attribute
        WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped
        UNION ALL
        SELECT attnum, attname, attnotnull, attidentity, greatest(atttypmod, typtypmod), typbasetype, declared, true
        FROM columns JOIN pg_type t ON t.oid = type AND typtype = 'd')
    SELECT attname AS name, format_type(type, -1) AS cast, typcategory AS category, attnotnull AS not_null, attidentity = 'a' AS always_generated,
        declared, is_domain, atttypmod AS modifier,
        CASE WHEN type IN ('varchar'::regtype, 'bpchar'::regtype) AND atttypmod > 4 THEN atttypmod - 4 END AS length,
        CASE WHEN type = 'numeric'::regtype AND atttypmod > 4 THEN ((atttypmod - 4) >> 16) - ((((atttypmod - 4) & 2047) # 1024) - 1024) END AS whole_digits
    FROM columns JOIN pg_type t ON t.oid = type AND typtype <> 'd' ORDER BY attnum";

impl Column {
    pub fn target(&self) -> Target {
        match self.cast.as_str() {
            "smallint" | "integer" | "bigint" => Target::Integer,
            "bytea" => Target::Bytes,
            "json" | "jsonb" => Target::Json,
            "json[]" | "jsonb[]" => Target::JsonArray,
            "bytea[]" => Target::BytesArray,
            _ if self.category == 'A' => Target::Array,
            _ => Target::Other,
        }
    }

    /// SQL that turns a text into the column's value as `INSERT` does a literal. Only in an
    /// interval does the modifier change how the text is read: `3` is three days in an
    /// `interval day`.
    pub fn parse(&self, text: &str) -> String {
        match self.cast.as_str() {
            "interval" if self.modifier >= 0 => {
                format!("interval_in({text}::cstring, 0, {})", self.modifier)
            }
            cast => format!("{text}::{cast}"),
        }
    }

    /// Whether `COPY` does to it what `INSERT` does. It reads the elements of an array with their
    /// modifier.
    pub fn can_copy(&self) -> bool {
        !self.always_generated && (self.cast != "interval[]" || self.modifier < 0)
    }

    /// Refuses a field whose type can never go into this column, which would otherwise be skipped
    /// row after row.
    pub fn check_fit(&self, schema: &Schema, field: usize, table: &str) -> Result<()> {
        let data_type = schema.types()[field];
        let rust_type = schema.rust_type(field);
        let target = self.target();
        let category = self.category;
        let fits = match data_type {
            _ if category == 'S' || target == Target::Json => true,
            DataType::Bool => category == 'B' || target == Target::Integer,
            DataType::Float | DataType::Decimal => category == 'N',
            DataType::Int | DataType::BigInt => matches!(category, 'N' | 'B' | 'T'),
            _ if rust_type.is_wide_integer() => matches!(category, 'N' | 'B' | 'T'),
            DataType::List | DataType::Bytes => category == 'A' || target == Target::Bytes,
            DataType::Date | DataType::Time | DataType::DateTime | DataType::Timestamp => {
                matches!(category, 'D' | 'T')
            }
            _ if rust_type.is_temporal() => matches!(category, 'D' | 'T'),
            _ => true,
        };
        if !fits {
            fail!(
                "the field `{}` is a `{}`, which cannot go into the {} column `{}` of table \
                 {table}",
                schema.names()[field],
                if rust_type.is_known() {
                    rust_type.to_string()
                } else {
                    format!("{data_type:?}")
                },
                self.cast,
                self.name
            );
        }
        Ok(())
    }

    /// What the server would refuse without saying which row has it.
    #[inline]
    pub fn unfit(&self, value: Value<'_>) -> Option<String> {
        let why = match value {
            Value::Text(text)
                if memchr::memchr(0, text.as_bytes()).is_some() && self.cast != "bytea" =>
            {
                "PostgreSQL cannot store the character NUL".to_owned()
            }
            _ if self.whole_digits.is_some() => {
                let found = Target::Other.with_text(value, count_whole_digits);
                let most = self.whole_digits?.max(0) as usize;
                (found > most).then(|| {
                    format!("the number is too large, with {found} digits before the point where {most} fit")
                })?
            }
            Value::Int(number) if i16::try_from(number).is_ok() => return None,
            Value::Int(number)
                if self.cast == "smallint"
                    || (i32::try_from(number).is_err() && self.cast == "integer") =>
            {
                format!("{number} is out of range for {}", self.cast)
            }
            // The server cuts spaces off without complaint.
            Value::Text(text) => {
                let most = self.length.filter(|most| {
                    text.len() > *most && text.trim_end_matches(' ').chars().count() > *most
                })?;
                format!(
                    "the text is too long, with {} characters where {most} fit",
                    text.chars().count()
                )
            }
            _ => return None,
        };
        Some(format!("column `{}`: {why}", self.name))
    }
}

/// Zero for a number with an exponent, which is left to the server.
fn count_whole_digits(number: &str) -> usize {
    let digits = number
        .trim_start_matches(['+', '-'])
        .trim_start_matches('0')
        .bytes();
    if number.contains(['e', 'E']) {
        0
    } else {
        digits.take_while(u8::is_ascii_digit).count()
    }
}
