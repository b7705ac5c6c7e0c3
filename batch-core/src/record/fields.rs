//! What an item type wants from a row, found by asking its `Deserialize` before any record is read.

use std::cell::Cell;

use serde::de::{self, DeserializeOwned, DeserializeSeed, Error as _, IntoDeserializer, Visitor};

use super::decode::{DecodeError, ValueDecoder};
use super::{Column, ParseOptions, RustType, Value};
use crate::error::{Result, fail, fail_quoting};

/// Whether two names differ only in case, spacing or word separators.
pub fn same_name(a: &str, b: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = char> {
        name.chars()
            .filter(|c| !c.is_whitespace() && !matches!(c, '_' | '-' | '.' | '@' | '\u{feff}'))
            .flat_map(char::to_lowercase)
    }
    letters(a).eq(letters(b)) && (a == b || letters(a).next().is_some())
}

/// The fields of an item type.
#[derive(Debug, Clone, Copy)]
pub struct Fields {
    /// The names and aliases of a struct's fields; empty for a map or a tuple.
    pub names: &'static [&'static str],
    /// Tries to build an item from these fields with made-up values.
    trial: fn(&[&str], &Findings) -> Result<(), DecodeError>,
}

#[derive(Default)]
struct Findings {
    names: Cell<&'static [&'static str]>,
    optional: Cell<bool>,
    numeric: Cell<bool>,
}

impl Fields {
    /// Those of `T`.
    pub fn of<T: DeserializeOwned>() -> Self {
        let trial =
            |keys: &[&str], findings: &Findings| T::deserialize(Trial { keys, findings }).map(drop);
        let findings = Findings::default();
        let _ = trial(&[], &findings);
        Self {
            names: findings.names.get(),
            trial,
        }
    }

    /// How many of the fields this header names.
    pub fn named_in(&self, header: &[String]) -> usize {
        self.names
            .iter()
            .filter(|field| header.iter().any(|name| same_name(name, field)))
            .count()
    }

    /// Whether a field holds numbers.
    pub fn is_numeric(&self, field: &str) -> bool {
        self.examine(field).numeric.get()
    }

    /// Finds each field's column. `chosen` settles fields by hand; `optional` ones may have none,
    /// where the reader has that option.
    pub fn columns(
        &self,
        header: &[String],
        chosen: &[Column],
        optional: Option<&[String]>,
    ) -> Result<Vec<Column>> {
        let mut columns = chosen.to_vec();
        if let Some(column) = chosen.iter().find(|column| column.index >= header.len()) {
            fail!(
                "`{}` is set to column {}, but there are only {}",
                column.field,
                column.index.wrapping_add(1),
                header.len()
            );
        }
        let own_names: Vec<&str> = header
            .iter()
            .map(|name| name.trim())
            .filter(|name| !name.is_empty())
            .collect();
        for field in if self.names.is_empty() {
            &own_names
        } else {
            self.names
        } {
            if chosen.iter().any(|column| column.field == *field) {
                continue;
            }
            let places = |same: fn(&str, &str) -> bool| {
                (0..header.len())
                    .filter(|&i| same(&header[i], field))
                    .collect::<Vec<_>>()
            };
            let mut found = places(|name, field| name.trim() == field);
            if found.is_empty() {
                found = places(same_name);
                // A column that another field names exactly is that field's.
                found.retain(|&index| !self.names.contains(&header[index].trim()));
            }
            match found[..] {
                [] => {}
                [index] => columns.push(Column {
                    field: (*field).to_owned(),
                    index,
                }),
                [first, second, ..] => fail!(
                    "the column `{field}` appears twice, as column {0} and column {1}; choose one \
                     with .column({field:?}, {0})",
                    first + 1,
                    second + 1
                ),
            }
        }
        columns.sort_by_key(|column| column.index);
        // Two aliases of one field can find the same column.
        columns.dedup_by(|a, b| a.index == b.index && self.are_aliases(&a.field, &b.field));
        let present: Vec<&str> = columns.iter().map(|column| column.field.as_str()).collect();
        self.require(&present, header, optional)?;
        Ok(columns)
    }

    fn require(
        &self,
        present: &[&str],
        header: &[String],
        optional: Option<&[String]>,
    ) -> Result<()> {
        let found = || {
            header
                .iter()
                .take(200)
                .map(|name| format!("`{name:.100}`"))
                .collect::<Vec<_>>()
                .join(", ")
        };
        match (self.trial)(present, &Findings::default()) {
            Err(DecodeError::Missing(field)) => fail_quoting!(
                format!("the missing column `{field}`"),
                "there is no column `{field}`; the columns are {}",
                found()
            ),
            Err(error @ DecodeError::Twice(_)) => {
                fail_quoting!(error, "{error}; the columns are {}", found())
            }
            _ => {}
        }
        // Serde would fill an absent `Option` with `None`, and a misspelt header would lose a whole
        // column.
        for field in self.names.iter().filter(|field| !present.contains(field)) {
            let excused = present
                .iter()
                .copied()
                .chain(optional.into_iter().flatten().map(String::as_str));
            if self.examine(field).optional.get()
                && !excused
                    .into_iter()
                    .any(|other| self.are_aliases(field, other))
            {
                let fix = optional
                    .map(|_| format!(". If it may be absent, say .optional_columns([{field:?}])"));
                fail_quoting!(
                    format!("the missing column `{field}`"),
                    "there is no column `{field}`; the columns are {}{}",
                    found(),
                    fix.unwrap_or_default()
                );
            }
        }
        Ok(())
    }

    fn are_aliases(&self, a: &str, b: &str) -> bool {
        a == b
            || matches!(
                (self.trial)(&[a, b], &Findings::default()),
                Err(DecodeError::Twice(_))
            )
    }

    fn examine(&self, field: &str) -> Findings {
        let findings = Findings::default();
        let _ = (self.trial)(&[field], &findings);
        findings
    }
}

/// Offers a struct some of its fields.
struct Trial<'a> {
    keys: &'a [&'a str],
    findings: &'a Findings,
}

impl<'de> de::Deserializer<'de> for Trial<'_> {
    type Error = DecodeError;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, DecodeError> {
        Err(DecodeError::custom("not a struct"))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, DecodeError> {
        self.findings.names.set(names);
        visitor.visit_map(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, DecodeError> {
        visitor.visit_newtype_struct(self)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct
        seq tuple tuple_struct map enum identifier ignored_any
    }
}

impl<'de> de::MapAccess<'de> for Trial<'_> {
    type Error = DecodeError;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, DecodeError> {
        self.keys
            .split_off_first()
            .map(|key| seed.deserialize(key.into_deserializer()))
            .transpose()
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(
        &mut self,
        seed: V,
    ) -> Result<V::Value, DecodeError> {
        seed.deserialize(MadeUp(self.findings))
    }
}

/// A value that most types accept.
#[derive(Clone, Copy)]
struct MadeUp<'a>(&'a Findings);

impl MadeUp<'_> {
    fn text(text: &'static str) -> ValueDecoder<'static, 'static> {
        ValueDecoder {
            value: Value::Text(text),
            options: ParseOptions::exact(),
            depth: 0,
        }
    }
}

macro_rules! made_up_numbers {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DecodeError> {
            self.0.numeric.set(true);
            visitor.visit_u8(1)
        }
    )*};
}

impl<'de> de::Deserializer<'de> for MadeUp<'_> {
    type Error = DecodeError;

    made_up_numbers! {
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128 deserialize_f32
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128 deserialize_f64
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DecodeError> {
        let wanted = RustType::of::<V::Value>();
        self.0.numeric.set(wanted.is_decimal());
        Self::text(if wanted.is_date() {
            "2000-01-01T00:00:00+00:00"
        } else {
            "1"
        })
        .deserialize_str(visitor)
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DecodeError> {
        visitor.visit_bool(true)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DecodeError> {
        self.0.optional.set(true);
        self.0
            .numeric
            .set(RustType::of::<V::Value>().is_optional_fraction());
        visitor.visit_none()
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, DecodeError> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DecodeError> {
        Self::text("[]").deserialize_seq(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, DecodeError> {
        Self::text(variants.first().unwrap_or(&"")).deserialize_enum(name, variants, visitor)
    }

    serde::forward_to_deserialize_any! {
        char str string bytes byte_buf unit unit_struct tuple tuple_struct map struct identifier ignored_any
    }
}
