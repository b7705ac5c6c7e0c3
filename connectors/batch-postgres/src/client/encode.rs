//! Values go to the server as text, which it parses into whatever type the column has.

use std::borrow::Cow;
use std::collections::HashSet;

use batch_core::error::BoxError;
use batch_core::record::{List, Rows, Value};
use bytes::BytesMut;
use serde_json::value::RawValue;
use tokio_postgres::types::{Format, IsNull, Kind, ToSql, Type, to_sql_checked};

/// The kinds of column whose text differs from a value's own.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Target {
    Integer,
    Bytes,
    Json,
    Array,
    JsonArray,
    BytesArray,
    Other,
}

impl Target {
    pub fn of(ty: &Type) -> Self {
        match (ty.kind(), ty) {
            (Kind::Domain(base), _) => Self::of(base),
            (Kind::Array(element), _) if Self::of(element) == Self::Json => Self::JsonArray,
            (Kind::Array(element), _) if Self::of(element) == Self::Bytes => Self::BytesArray,
            (Kind::Array(_), _) => Self::Array,
            (_, &Type::INT2 | &Type::INT4 | &Type::INT8) => Self::Integer,
            (_, &Type::BYTEA) => Self::Bytes,
            (_, &Type::JSON | &Type::JSONB) => Self::Json,
            _ => Self::Other,
        }
    }

    fn element(self) -> Self {
        match self {
            Self::JsonArray => Self::Json,
            Self::BytesArray => Self::Bytes,
            _ => Self::Other,
        }
    }

    /// Gives `keep` the text of a value that is not null.
    #[inline]
    pub fn with_text<T>(self, value: Value<'_>, keep: impl FnOnce(&str) -> T) -> T {
        match (value, self) {
            (Value::Text(text), Self::Bytes) if is_bytes_literal(text) => keep(text),
            (Value::Text(text), Self::Bytes) => keep(&Value::Bytes(text.as_bytes()).to_string()),
            // Text is a list as a text format or SQLite keeps it, or else the server's own literal.
            (
                Value::Json(json) | Value::Text(json),
                Self::Array | Self::JsonArray | Self::BytesArray,
            ) => keep(&array_literal(json, self.element())),
            (Value::Json(json), Self::Bytes) => keep(
                &bytes_literal(json).unwrap_or_else(|| Value::Bytes(json.as_bytes()).to_string()),
            ),
            (Value::Bytes(bytes), Self::Array) => {
                keep(&array_literal(&format!("{bytes:?}"), Self::Other))
            }
            (Value::List(list), Self::Array | Self::JsonArray | Self::BytesArray) => {
                keep(&list_literal(list, self == Self::JsonArray))
            }
            (Value::Text(text), _) => keep(text),
            (Value::Int(number), _) => keep(itoa::Buffer::new().format(number)),
            (Value::Bool(truth), Self::Integer) => keep(if truth { "1" } else { "0" }),
            (Value::Float(number), Self::Integer) => keep(&number.to_string()),
            (Value::Float(number), _) => keep(zmij::Buffer::new().format(number)),
            (other, _) => other.with_text(keep),
        }
    }
}

/// Whether text is bytes as PostgreSQL prints them, and as we write them in text formats.
fn is_bytes_literal(text: &str) -> bool {
    text.strip_prefix(r"\x")
        .is_some_and(|hex| hex.len() % 2 == 0 && hex.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

/// JSON has bytes as a list of numbers.
fn bytes_literal(json: &str) -> Option<String> {
    let bytes: Vec<u8> = serde_json::from_str(json).ok()?;
    Some(Value::Bytes(&bytes).to_string())
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\""))
}

fn list_literal(list: List<'_>, of_json: bool) -> String {
    let element = |element| match element {
        Value::Null => "NULL".to_owned(),
        Value::List(inner) => list_literal(inner, of_json),
        Value::Text(text) if of_json => quoted(&serde_json::Value::from(text).to_string()),
        other => other.with_text(quoted),
    };
    format!(
        "{{{}}}",
        list.iter().map(element).collect::<Vec<_>>().join(",")
    )
}

/// A JSON list as an array literal. Anything else is left for the server to refuse.
fn array_literal(json: &str, of: Target) -> Cow<'_, str> {
    let Ok(elements) = serde_json::from_str::<Vec<&RawValue>>(json) else {
        return json.into();
    };
    let element = |element: &RawValue| match element.get() {
        "null" => "NULL".to_owned(),
        json if of == Target::Json => quoted(json),
        list if list.starts_with('[') => {
            match bytes_literal(list).filter(|_| of == Target::Bytes) {
                Some(bytes) => quoted(&bytes),
                None => array_literal(list, of).into_owned(),
            }
        }
        other => quoted(
            serde_json::from_str::<String>(other)
                .as_deref()
                .unwrap_or(other),
        ),
    };
    format!(
        "{{{}}}",
        elements
            .into_iter()
            .map(element)
            .collect::<Vec<_>>()
            .join(",")
    )
    .into()
}

/// A copy of rows in which the characters past `max_char` are escaped as in JSON.
pub(super) fn escaped(rows: &Rows, max_char: char) -> Rows {
    let escape = |text: &str| -> String {
        let one = |c: char| match c <= max_char {
            true => c.to_string(),
            false => c
                .encode_utf16(&mut [0; 2])
                .iter()
                .map(|unit| format!("\\u{unit:04x}"))
                .collect(),
        };
        text.chars().map(one).collect()
    };
    let mut copy = Rows::default();
    copy.reset(rows.names().to_vec());
    for row in 0..rows.len() {
        // It cannot fail: the row is as wide as the one that it copies.
        let _ = copy.push_row(|values| {
            rows.row(row).for_each(|value| match value {
                Value::Text(text) => values.push(Value::Text(&escape(&text.replace('…', "...")))),
                Value::Json(json) => values.push(Value::Json(&escape(json))),
                value => values.push(value),
            });
            Ok(())
        });
    }
    copy
}

#[derive(Debug)]
pub(super) struct Parameter<'a>(pub Value<'a>);

impl ToSql for Parameter<'_> {
    fn to_sql(&self, ty: &Type, out: &mut BytesMut) -> Result<IsNull, BoxError> {
        if self.0 == Value::Null {
            return Ok(IsNull::Yes);
        }
        Target::of(ty).with_text(self.0, |text| out.extend_from_slice(text.as_bytes()));
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    fn encode_format(&self, _: &Type) -> Format {
        Format::Text
    }

    to_sql_checked!();
}

/// Bytes that are already in the wire format of their parameter.
#[derive(Debug)]
pub(super) struct Encoded(pub BytesMut);

impl ToSql for Encoded {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Result<IsNull, BoxError> {
        out.extend_from_slice(&self.0);
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

/// The places at which a key comes again. With `restart`, earlier keys are forgotten at each such
/// place.
pub(super) fn repeats(keys: impl Iterator<Item = Option<u64>>, restart: bool) -> Vec<usize> {
    let mut seen = HashSet::new();
    let is_repeat = |(place, key): (usize, Option<u64>)| {
        let repeat = (!seen.insert(key?)).then_some(place);
        if repeat.is_some() && restart {
            seen = HashSet::from([key?]);
        }
        repeat
    };
    keys.enumerate().filter_map(is_repeat).collect()
}
