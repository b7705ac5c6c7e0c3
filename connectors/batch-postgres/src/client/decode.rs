//! Values come from the server in its binary formats.

use std::fmt::Write;

use batch_core::error::{BoxError, Context, Error, Result};
use batch_core::record::{DataType, Precision, Rows, Schema, Value, Values};
use jiff::civil::{DateTime, Time};
use jiff::{SignedDuration, Timestamp};
use postgres_protocol::types as wire;
use tokio_postgres::fallible_iterator::FallibleIterator;
use tokio_postgres::types::{FromSql, Kind, Type};
use tokio_postgres::{Column, Row};

const EPOCH: DateTime = DateTime::constant(2000, 1, 1, 0, 0, 0, 0);

const MICROS_PER_DAY: i64 = 86_400_000_000;

struct Raw<'a>(&'a [u8]);

impl<'a> FromSql<'a> for Raw<'a> {
    fn from_sql(_: &Type, raw: &'a [u8]) -> Result<Self, BoxError> {
        Ok(Self(raw))
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}

pub(super) fn schema(columns: &[Column]) -> Schema {
    columns
        .iter()
        .map(|column| (column.name(), data_type(column.type_())))
        .collect::<Schema>()
        .with_precisions(columns.iter().map(precision))
}

/// The modifier of `numeric(p, s)` is 4 more than `p` and `s` as its two halves.
fn precision(column: &Column) -> Option<Precision> {
    let modifier = column
        .type_modifier()
        .checked_sub(4)
        .filter(|_| *column.type_() == Type::NUMERIC)?;
    Some(Precision {
        digits: (modifier >> 16).try_into().ok()?,
        scale: (modifier & 0xffff).try_into().ok()?,
    })
}

fn data_type(ty: &Type) -> DataType {
    match (ty, ty.kind()) {
        (&Type::INT8 | &Type::INT4 | &Type::INT2 | &Type::OID, _) => DataType::Int,
        (&Type::BOOL, _) => DataType::Bool,
        (&Type::FLOAT8 | &Type::FLOAT4, _) => DataType::Float,
        (&Type::NUMERIC, _) => DataType::Decimal,
        (&Type::BYTEA, _) => DataType::Bytes,
        (&Type::JSON | &Type::JSONB, _) => DataType::Json,
        (&Type::DATE, _) => DataType::Date,
        (&Type::TIME, _) => DataType::Time,
        (&Type::TIMESTAMP, _) => DataType::DateTime,
        (&Type::TIMESTAMPTZ, _) => DataType::Timestamp,
        (_, Kind::Domain(base)) => data_type(base),
        (_, Kind::Array(_)) => DataType::List,
        _ => DataType::Text,
    }
}

pub(super) fn push_row(row: &Row, out: &mut Rows) -> Result<()> {
    let mut text = String::new();
    out.push_row(|values| {
        for (index, column) in row.columns().iter().enumerate() {
            let raw = row.try_get::<_, Option<Raw<'_>>>(index)?;
            push(column.type_(), raw.map(|raw| raw.0), &mut text, values)
                .with_context(|| format!("column `{}`", column.name()))
                .map_err(Error::fatal)?;
        }
        Ok(())
    })
}

/// `text` is room for what has to be spelled out.
fn push(
    ty: &Type,
    raw: Option<&[u8]>,
    text: &mut String,
    out: &mut Values,
) -> Result<(), BoxError> {
    text.clear();
    match (raw, ty.kind()) {
        (None, _) => out.push(Value::Null),
        (Some(_), Kind::Domain(base)) => push(base, raw, text, out)?,
        (Some(raw), Kind::Array(element)) => array(element, raw, text, out)?,
        (Some(raw), _) => out.push(decode(ty, raw, text)?),
    }
    Ok(())
}

fn decode<'a>(ty: &Type, raw: &'a [u8], text: &'a mut String) -> Result<Value<'a>, BoxError> {
    Ok(match (ty, ty.kind()) {
        (&Type::INT8, _) => Value::Int(wire::int8_from_sql(raw)?),
        (&Type::INT4, _) => Value::Int(wire::int4_from_sql(raw)?.into()),
        (&Type::INT2, _) => Value::Int(wire::int2_from_sql(raw)?.into()),
        (&Type::OID, _) => Value::Int(wire::oid_from_sql(raw)?.into()),
        (&Type::BOOL, _) => Value::Bool(wire::bool_from_sql(raw)?),
        (&Type::FLOAT8, _) => Value::Float(wire::float8_from_sql(raw)?),
        (&Type::FLOAT4, _) => Value::Float(wire::float4_from_sql(raw)?.to_string().parse()?),
        (&Type::BYTEA, _) => Value::Bytes(raw),
        (&Type::VOID, _) => Value::Null,
        (&Type::JSON, _) => Value::Json(str::from_utf8(raw)?.trim_ascii()),
        // After one byte that gives the format's version.
        (&Type::JSONB, _) => Value::Json(str::from_utf8(raw.get(1..).unwrap_or_default())?),
        (&Type::NUMERIC, _) => numeric(raw, text).map(|()| Value::Decimal(text))?,
        (&Type::CHAR | &Type::XML, _) | (_, Kind::Enum(_)) => Value::Text(str::from_utf8(raw)?),
        _ if <&str>::accepts(ty) => Value::Text(<&str>::from_sql(ty, raw)?),
        (&Type::DATE, _) => date(wire::date_from_sql(raw)?, text)?,
        (&Type::TIMESTAMP, _) => timestamp(wire::timestamp_from_sql(raw)?, false, text)?,
        (&Type::TIMESTAMPTZ, _) => timestamp(wire::timestamp_from_sql(raw)?, true, text)?,
        (&Type::TIME, _) => time(wire::time_from_sql(raw)?)?,
        (&Type::UUID, _) => {
            let hex = format!("{:032x}", u128::from_be_bytes(wire::uuid_from_sql(raw)?));
            write!(
                text,
                "{}-{}-{}-{}-{}",
                &hex[..8],
                &hex[8..12],
                &hex[12..16],
                &hex[16..20],
                &hex[20..]
            )?;
            Value::Text(text)
        }
        _ => {
            return Err(format!(
                "the type {ty} cannot be read as it is; cast it to text in the query, or leave the \
                 column out"
            )
            .into());
        }
    })
}

/// What no `Date` holds is spelled out, so that it is for the one item to take or refuse.
fn date(days: i32, text: &mut String) -> Result<Value<'_>, BoxError> {
    // The calendar repeats itself every 400 years.
    const DAYS_PER_CYCLE: i32 = 146_097;
    let after = |days: i32| {
        EPOCH
            .date()
            .checked_add(SignedDuration::from_hours(24 * i64::from(days)))
    };
    Ok(match (days, after(days)) {
        (_, Ok(date)) => Value::Date(date),
        (i32::MAX, _) => Value::Text("infinity"),
        (i32::MIN, _) => Value::Text("-infinity"),
        _ => {
            let date = after(days % DAYS_PER_CYCLE)?;
            let year = i32::from(date.year()) + 400 * (days / DAYS_PER_CYCLE);
            write!(text, "{year}-{:02}-{:02}", date.month(), date.day())?;
            Value::Text(text)
        }
    })
}

fn timestamp(micros: i64, is_utc: bool, text: &mut String) -> Result<Value<'_>, BoxError> {
    const EPOCH_IN_UTC: Timestamp = Timestamp::constant(946_684_800, 0);
    let since = SignedDuration::from_micros(micros);
    let typed = match is_utc {
        true => EPOCH_IN_UTC.checked_add(since).map(Value::Timestamp),
        false => EPOCH.checked_add(since).map(Value::DateTime),
    };
    Ok(match (micros, typed) {
        (_, Ok(value)) => value,
        (i64::MAX, _) => Value::Text("infinity"),
        (i64::MIN, _) => Value::Text("-infinity"),
        _ => {
            let day = date(micros.div_euclid(MICROS_PER_DAY).try_into()?, text)?;
            let time = time(micros.rem_euclid(MICROS_PER_DAY))?;
            *text = format!("{day}T{time}{}", if is_utc { "Z" } else { "" });
            Value::Text(text)
        }
    })
}

fn time(micros: i64) -> Result<Value<'static>, BoxError> {
    Ok(match micros {
        MICROS_PER_DAY => Value::Text("24:00:00"),
        _ => Value::Time(Time::MIN.checked_add(SignedDuration::from_micros(micros))?),
    })
}

/// A header of four 16-bit numbers (count, weight, sign, scale), then digits in base 10,000.
fn numeric(raw: &[u8], text: &mut String) -> Result<(), BoxError> {
    let words: Vec<i16> = raw
        .as_chunks()
        .0
        .iter()
        .map(|word| i16::from_be_bytes(*word))
        .collect();
    let [_, weight, sign, scale, ref digits @ ..] = words[..] else {
        return Err("a numeric value is cut short".into());
    };
    *text += match sign as u16 {
        0 => "",
        0x4000 => "-",
        0xD000 => "Infinity",
        0xF000 => "-Infinity",
        _ => "NaN",
    };
    if text.len() > 1 {
        return Ok(());
    }
    let weight = i32::from(weight);
    let scale = usize::from(scale as u16);
    let digit = |power: i32| {
        usize::try_from(weight - power)
            .ok()
            .and_then(|place| digits.get(place))
            .unwrap_or(&0)
    };
    write!(text, "{}", digit(weight.max(0)))?;
    (0..weight)
        .rev()
        .try_for_each(|power| write!(text, "{:04}", digit(power)))?;
    if scale > 0 {
        let end = text.len() + 1 + scale;
        text.push('.');
        (1..=scale.div_ceil(4) as i32)
            .try_for_each(|place| write!(text, "{:04}", digit(-place)))?;
        text.truncate(end);
    }
    Ok(())
}

/// As a list, nested for each dimension.
fn array(element: &Type, raw: &[u8], text: &mut String, out: &mut Values) -> Result<(), BoxError> {
    let array = wire::array_from_sql(raw)?;
    let lengths: Vec<i32> = array
        .dimensions()
        .map(|dimension| Ok(dimension.len))
        .collect()?;
    let holds_decimals = data_type(element) == DataType::Decimal;
    let mut elements = array.values();
    dimension(
        &lengths,
        out,
        &mut |out| match elements.next()?.ok_or("an array is cut short")? {
            // A list is often passed on as JSON, whose readers would round a number.
            Some(raw) if holds_decimals => {
                text.clear();
                numeric(raw, text).map(|()| out.push(Value::Text(text)))
            }
            raw => push(element, raw, text, out),
        },
    )
}

fn dimension(
    lengths: &[i32],
    out: &mut Values,
    push_element: &mut dyn FnMut(&mut Values) -> Result<(), BoxError>,
) -> Result<(), BoxError> {
    out.push_list(|list| match lengths {
        [] => Ok(()),
        [length] => (0..*length).try_for_each(|_| push_element(list)),
        [length, inner @ ..] => (0..*length).try_for_each(|_| dimension(inner, list, push_element)),
    })
}
