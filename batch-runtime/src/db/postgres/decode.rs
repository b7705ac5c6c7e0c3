//! Values come from the server in its binary formats.

use std::fmt::Write;

use jiff::SignedDuration;
use jiff::civil::{DateTime, Time};
use postgres_protocol::types as wire;
use tokio_postgres::Row;
use tokio_postgres::fallible_iterator::FallibleIterator;
use tokio_postgres::types::{FromSql, Kind, Type};

use crate::error::{BoxError, Context, Error, Result};
use crate::record::{Rows, Value};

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

pub(super) fn push_row(row: &Row, out: &mut Rows) -> Result<()> {
    let mut text = String::new();
    for (index, column) in row.columns().iter().enumerate() {
        text.clear();
        let value = row
            .try_get::<_, Option<Raw<'_>>>(index)?
            .map_or(Ok(Value::Null), |raw| decode(column.type_(), raw.0, &mut text));
        out.push_value(value.with_context(|| format!("column `{}`", column.name())).map_err(Error::fatal)?);
    }
    out.end_row();
    Ok(())
}

/// `text` holds what has to be spelled out.
fn decode<'a>(ty: &Type, raw: &'a [u8], text: &'a mut String) -> Result<Value<'a>, BoxError> {
    match (ty, ty.kind()) {
        (&Type::INT8, _) => return Ok(Value::Int(wire::int8_from_sql(raw)?)),
        (&Type::INT4, _) => return Ok(Value::Int(wire::int4_from_sql(raw)?.into())),
        (&Type::INT2, _) => return Ok(Value::Int(wire::int2_from_sql(raw)?.into())),
        (&Type::OID, _) => return Ok(Value::Int(wire::oid_from_sql(raw)?.into())),
        (&Type::BOOL, _) => return Ok(Value::Bool(wire::bool_from_sql(raw)?)),
        (&Type::FLOAT8, _) => return Ok(Value::Float(wire::float8_from_sql(raw)?)),
        (&Type::FLOAT4, _) => return Ok(Value::Float(wire::float4_from_sql(raw)?.to_string().parse()?)),
        (&Type::BYTEA, _) => return Ok(Value::Bytes(raw)),
        (&Type::VOID, _) => return Ok(Value::Null),
        (&Type::JSON, _) => return Ok(Value::Json(str::from_utf8(raw)?.trim_ascii())),
        // After one byte that gives the format's version.
        (&Type::JSONB, _) => return Ok(Value::Json(str::from_utf8(raw.get(1..).unwrap_or_default())?)),
        (&Type::NUMERIC, _) => return numeric(raw, text).map(|()| Value::Digits(text)),
        (_, Kind::Domain(base)) => return decode(base, raw, text),
        (_, Kind::Array(element)) => return array(element, raw, text).map(|()| Value::Json(text)),
        (&Type::CHAR | &Type::XML, _) | (_, Kind::Enum(_)) => return Ok(Value::Text(str::from_utf8(raw)?)),
        _ if <&str>::accepts(ty) => return Ok(Value::Text(<&str>::from_sql(ty, raw)?)),
        (&Type::DATE, _) => match wire::date_from_sql(raw)? {
            days @ (i32::MAX | i32::MIN) => *text += if days > 0 { "infinity" } else { "-infinity" },
            days => date(days.into(), text)?,
        },
        (&Type::TIMESTAMP | &Type::TIMESTAMPTZ, _) => match wire::timestamp_from_sql(raw)? {
            micros @ (i64::MAX | i64::MIN) => *text += if micros > 0 { "infinity" } else { "-infinity" },
            micros => {
                date(micros.div_euclid(MICROS_PER_DAY), text)?;
                text.push('T');
                time(micros.rem_euclid(MICROS_PER_DAY), text)?;
                text.extend((*ty == Type::TIMESTAMPTZ).then_some('Z'));
            }
        },
        (&Type::TIME, _) => time(wire::time_from_sql(raw)?, text)?,
        (&Type::UUID, _) => {
            let hex = format!("{:032x}", u128::from_be_bytes(wire::uuid_from_sql(raw)?));
            write!(text, "{}-{}-{}-{}-{}", &hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..])?;
        }
        _ => {
            return Err(format!(
                "the type {ty} cannot be read as it is; cast it to text in the query, or leave the column out"
            )
            .into());
        }
    }
    Ok(Value::Text(text))
}

/// A year past 9999 is spelled out too, so that it is for the one item to take or refuse.
fn date(days: i64, text: &mut String) -> Result<(), BoxError> {
    // The calendar repeats itself every 400 years.
    const DAYS_PER_CYCLE: i64 = 146_097;
    let cycles = days.max(0) / DAYS_PER_CYCLE;
    let date = EPOCH.date().checked_add(SignedDuration::from_hours(24 * (days - cycles * DAYS_PER_CYCLE)))?;
    match cycles {
        0 => write!(text, "{date}")?,
        _ => write!(text, "{}-{:02}-{:02}", i64::from(date.year()) + 400 * cycles, date.month(), date.day())?,
    }
    Ok(())
}

fn time(micros: i64, text: &mut String) -> Result<(), BoxError> {
    match micros {
        MICROS_PER_DAY => *text += "24:00:00",
        _ => write!(text, "{}", Time::MIN.checked_add(SignedDuration::from_micros(micros))?)?,
    }
    Ok(())
}

/// A header of four 16-bit numbers (count, weight, sign, scale), then digits in base 10,000.
fn numeric(raw: &[u8], text: &mut String) -> Result<(), BoxError> {
    let words: Vec<i16> = raw.as_chunks().0.iter().map(|word| i16::from_be_bytes(*word)).collect();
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
    let (weight, scale) = (i32::from(weight), usize::from(scale as u16));
    let digit = |power: i32| usize::try_from(weight - power).ok().and_then(|place| digits.get(place)).unwrap_or(&0);
    write!(text, "{}", digit(weight.max(0)))?;
    (0..weight).rev().try_for_each(|power| write!(text, "{:04}", digit(power)))?;
    if scale > 0 {
        let end = text.len() + 1 + scale;
        text.push('.');
        (1..=scale.div_ceil(4) as i32).try_for_each(|place| write!(text, "{:04}", digit(-place)))?;
        text.truncate(end);
    }
    Ok(())
}

/// As a JSON list, nested for each dimension.
fn array(element: &Type, raw: &[u8], text: &mut String) -> Result<(), BoxError> {
    let array = wire::array_from_sql(raw)?;
    let as_json = |raw: Option<&[u8]>| {
        Ok(match raw.map_or(Ok(Value::Null), |raw| decode(element, raw, text))? {
            Value::Json(json) => json.to_owned(),
            Value::Float(special) if !special.is_finite() => format!("\"{special}\""),
            value => serde_json::to_string(&value)?,
        })
        .inspect(|_| text.clear())
    };
    let mut parts: Vec<String> = array.values().map(as_json).collect()?;
    for length in
        array.dimensions().map(|dimension| Ok(dimension.len.max(1) as usize)).collect::<Vec<_>>()?.into_iter().rev()
    {
        parts = parts.chunks(length).map(|list| format!("[{}]", list.join(","))).collect();
    }
    *text = parts.pop().unwrap_or_else(|| "[]".to_owned());
    Ok(())
}
