//! Rows on their way to a file that cannot be appended to or cut back. Each value is a tag and its
//! bytes, and each row has its length in front. Half-written outputs hold the tags, so each must
//! stay.

pub(crate) mod digits;
pub(crate) mod items;
pub(crate) mod times;

use std::io::{BufRead, BufReader, Read};

use batch_core::error::{Context, Result};
use batch_core::record::Value;
use batch_core::store::ObjectReader;
use jiff::civil::{Date, Time};
use jiff::{SignedDuration, Timestamp};

pub(crate) const DAMAGED: &str = "the partial output is damaged";

/// Appends a row of the values that `fill` appends.
#[inline]
pub(crate) fn append_row(
    out: &mut Vec<u8>,
    fill: impl FnOnce(&mut Vec<u8>) -> Result<()>,
) -> Result<()> {
    let start = out.len();
    out.extend([0; 4]);
    fill(out)?;
    let length = u32::try_from(out.len() - start - 4)
        .map_err(|_| super::unfit("the item is larger than 4 GiB"))?;
    out[start..start + 4].copy_from_slice(&length.to_le_bytes());
    Ok(())
}

#[inline]
pub(crate) fn append_value(value: Value<'_>, out: &mut Vec<u8>) {
    let mut put = |tag: u8, head: &[u8], bytes: &[u8]| {
        out.push(tag);
        out.extend_from_slice(head);
        out.extend_from_slice(bytes);
    };
    let length = |bytes: &[u8]| (bytes.len() as u32).to_le_bytes();
    match value {
        Value::Null => put(0, &[], &[]),
        Value::Bool(truth) => put(1 + u8::from(truth), &[], &[]),
        Value::Int(number) => put(3, &number.to_le_bytes(), &[]),
        Value::Float(number) => put(4, &number.to_le_bytes(), &[]),
        Value::Bytes(bytes) => put(5, &length(bytes), bytes),
        Value::Text(text) => put(6, &length(text.as_bytes()), text.as_bytes()),
        Value::Decimal(digits) | Value::BigInt(digits) => {
            put(7, &length(digits.as_bytes()), digits.as_bytes())
        }
        Value::Date(date) => put(8, &date_bytes(date), &[]),
        Value::Time(time) => put(9, &time_bytes(time), &[]),
        Value::DateTime(both) => put(10, &date_bytes(both.date()), &time_bytes(both.time())),
        Value::Timestamp(instant) => put(11, &instant.as_nanosecond().to_le_bytes(), &[]),
        Value::Json(_) | Value::List(_) | Value::Map(_) => {
            value.with_text(|json| put(12, &length(json.as_bytes()), json.as_bytes()))
        }
    }
}

/// Gives `visit` each value with its column, and `None` at the end of each row.
pub(crate) fn scan(
    file: ObjectReader,
    mut visit: impl FnMut(Option<(usize, Value<'_>)>) -> Result<()>,
) -> Result<()> {
    let mut file = BufReader::with_capacity(256 << 10, file);
    let mut row = Vec::new();
    let mut length = [0; 4];
    while !file.fill_buf()?.is_empty() {
        file.read_exact(&mut length)?;
        row.resize(u32::from_le_bytes(length) as usize, 0);
        file.read_exact(&mut row)?;
        let mut rest = &row[..];
        let mut column = 0;
        while !rest.is_empty() {
            visit(Some((column, next_value(&mut rest).context(DAMAGED)?)))?;
            column += 1;
        }
        visit(None)?;
    }
    Ok(())
}

#[inline]
fn next_value<'r>(rest: &mut &'r [u8]) -> Option<Value<'r>> {
    Some(match *rest.split_off_first()? {
        0 => Value::Null,
        tag @ (1 | 2) => Value::Bool(tag == 2),
        3 => Value::Int(i64::from_le_bytes(next_bytes(rest)?)),
        4 => Value::Float(f64::from_le_bytes(next_bytes(rest)?)),
        5 => Value::Bytes(next_slice(rest)?),
        6 => Value::Text(simdutf8::basic::from_utf8(next_slice(rest)?).ok()?),
        7 => Value::Decimal(str::from_utf8(next_slice(rest)?).ok()?),
        8 => Value::Date(next_date(rest)?),
        9 => Value::Time(next_time(rest)?),
        10 => Value::DateTime(next_date(rest)?.to_datetime(next_time(rest)?)),
        11 => Value::Timestamp(
            Timestamp::from_nanosecond(i128::from_le_bytes(next_bytes(rest)?)).ok()?,
        ),
        12 => Value::Json(simdutf8::basic::from_utf8(next_slice(rest)?).ok()?),
        _ => return None,
    })
}

#[inline]
fn next_bytes<const N: usize>(rest: &mut &[u8]) -> Option<[u8; N]> {
    rest.split_off(..N)?.try_into().ok()
}

#[inline]
fn next_slice<'r>(rest: &mut &'r [u8]) -> Option<&'r [u8]> {
    let length = u32::from_le_bytes(next_bytes(rest)?) as usize;
    rest.split_off(..length)
}

fn date_bytes(date: Date) -> [u8; 4] {
    let [low, high] = date.year().to_le_bytes();
    [low, high, date.month() as u8, date.day() as u8]
}

fn next_date(rest: &mut &[u8]) -> Option<Date> {
    let [low, high, month, day] = next_bytes(rest)?;
    Date::new(i16::from_le_bytes([low, high]), month as i8, day as i8).ok()
}

fn time_bytes(time: Time) -> [u8; 8] {
    (time.duration_since(Time::MIN).as_nanos() as i64).to_le_bytes()
}

fn next_time(rest: &mut &[u8]) -> Option<Time> {
    Time::MIN
        .checked_add(SignedDuration::from_nanos(i64::from_le_bytes(next_bytes(
            rest,
        )?)))
        .ok()
}
