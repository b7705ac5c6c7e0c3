//! Values as JSON text on one line: the form of a list in a single column, and of a skipped row.

use std::borrow::Cow;

use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use super::{RustType, Value};

/// Appends a value. NaN and infinity, which JSON has no numbers for, become strings.
pub(crate) fn write(value: Value<'_>, out: &mut Vec<u8>) {
    match value {
        Value::Float(number) if !number.is_finite() => write(Value::Text(&number.to_string()), out),
        Value::List(list) => write_all(*b"[]", list.iter(), out, write),
        Value::Map(map) => write_object(map.iter(), out),
        // A single value always serializes, and a vector takes any bytes.
        single => drop(serde_json::to_writer(out, &single)),
    }
}

/// Appends keys and values as an object.
pub fn write_object<'v>(members: impl Iterator<Item = (Value<'v>, Value<'v>)>, out: &mut Vec<u8>) {
    write_all(*b"{}", members, out, |(key, value), out| {
        key.with_text(|key| write(Value::Text(key), out));
        out.push(b':');
        write(value, out);
    });
}

fn write_all<T>(
    brackets: [u8; 2],
    parts: impl Iterator<Item = T>,
    out: &mut Vec<u8>,
    each: impl Fn(T, &mut Vec<u8>),
) {
    out.push(brackets[0]);
    for (index, part) in parts.enumerate() {
        if index > 0 {
            out.push(b',');
        }
        each(part, out);
    }
    out.push(brackets[1]);
}

/// Serializes text as the JSON that it is, if the output is JSON too, and otherwise as a string.
pub(super) fn serialize_verbatim<S: Serializer>(
    text: &str,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    if RustType::of::<S>().is_json_serializer() {
        // In valid JSON a line break can only be white space.
        let has_breaks = text.contains(['\n', '\r']);
        let line = if has_breaks {
            Cow::Owned(text.replace(['\n', '\r'], " "))
        } else {
            Cow::Borrowed(text)
        };
        if let Ok(raw) = serde_json::from_str::<&RawValue>(&line) {
            return raw.serialize(serializer);
        }
    }
    serializer.serialize_str(text)
}
