//! Rows on their way to a Parquet file, which cannot be appended to or cut back. Each value is a
//! tag and its bytes, and each row has its length in front.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek};

use crate::error::{Context, Result};
use crate::record::Value;

pub(super) fn append<'v>(values: impl Iterator<Item = Value<'v>>, out: &mut Vec<u8>) {
    let start = out.len();
    out.extend([0; 4]);
    for value in values {
        let mut put = |tag: u8, head: &[u8], bytes: &[u8]| {
            out.push(tag);
            out.extend_from_slice(head);
            out.extend_from_slice(bytes);
        };
        match value {
            Value::Null => put(0, &[], &[]),
            Value::Bool(truth) => put(1 + u8::from(truth), &[], &[]),
            Value::Int(number) => put(3, &number.to_le_bytes(), &[]),
            Value::Float(number) => put(4, &number.to_le_bytes(), &[]),
            Value::Bytes(bytes) => put(5, &(bytes.len() as u32).to_le_bytes(), bytes),
            other => other.with_text(|text| put(6, &(text.len() as u32).to_le_bytes(), text.as_bytes())),
        }
    }
    let length = (out.len() - start - 4) as u32;
    out[start..start + 4].copy_from_slice(&length.to_le_bytes());
}

/// Gives `visit` each value with its column, and `None` at the end of each row.
pub(super) fn scan(mut file: &File, mut visit: impl FnMut(Option<(usize, Value<'_>)>) -> Result<()>) -> Result<()> {
    file.rewind()?;
    let mut file = BufReader::with_capacity(256 << 10, file);
    let mut row = Vec::new();
    let mut length = [0; 4];
    while !file.fill_buf()?.is_empty() {
        file.read_exact(&mut length)?;
        row.resize(u32::from_le_bytes(length) as usize, 0);
        file.read_exact(&mut row)?;
        let (mut rest, mut column) = (&row[..], 0);
        while !rest.is_empty() {
            visit(Some((column, next_value(&mut rest).context("the partial output is damaged")?)))?;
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
        3 => Value::Int(i64::from_le_bytes(rest.split_off(..8)?.try_into().ok()?)),
        4 => Value::Float(f64::from_le_bytes(rest.split_off(..8)?.try_into().ok()?)),
        tag => {
            let length = u32::from_le_bytes(rest.split_off(..4)?.try_into().ok()?) as usize;
            let bytes = rest.split_off(..length)?;
            if tag == 5 { Value::Bytes(bytes) } else { Value::Text(simdutf8::basic::from_utf8(bytes).ok()?) }
        }
    })
}
