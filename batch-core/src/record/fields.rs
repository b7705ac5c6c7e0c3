//! What an item type wants from a row, found by asking its `Deserialize` before any record is read.

use serde::de::DeserializeOwned;

use super::Column;
use super::decode::DecodeError;
use super::trial::{Findings, Trial};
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
    /// How many values a tuple variant has.
    pub length: Option<usize>,
    /// The variant of an enum that they are of.
    variant: Option<&'static str>,
    /// Tries to build an item from some fields with made-up values.
    build: fn(Trial<'_>) -> Result<(), DecodeError>,
}

impl Fields {
    /// Those of `T`.
    pub fn of<T: DeserializeOwned>() -> Self {
        let mut fields = Self {
            names: &[],
            length: None,
            variant: None,
            build: |trial| T::deserialize(trial).map(drop),
        };
        fields.names = fields.examine(&[]).names.get();
        fields
    }

    /// Those of one variant of the enum `T`.
    ///
    /// # Errors
    ///
    /// If it has no such variant.
    pub fn of_variant<T: DeserializeOwned>(name: &str) -> Result<Self> {
        let mut fields = Self::of::<T>();
        let variants = fields.examine(&[]).variants.get();
        fields.variant = variants.iter().copied().find(|variant| *variant == name);
        if fields.variant.is_none() {
            fail!("the item is not an enum with a variant `{name}`");
        }
        let findings = fields.examine(&[]);
        fields.names = findings.names.get();
        fields.length = findings.length.get();
        Ok(fields)
    }

    /// One name for each field, in the struct's order.
    pub fn in_order(&self) -> Vec<String> {
        let mut names = self.names.to_vec();
        names.dedup_by(|a, b| self.are_aliases(a, b));
        names.into_iter().map(str::to_owned).collect()
    }

    /// How many of the fields this header names.
    pub fn named_in(&self, header: &[String]) -> usize {
        self.names
            .iter()
            .filter(|field| header.iter().any(|name| same_name(name, field)))
            .count()
    }

    /// Whether a column of this name fills a field that is not an `Option`.
    pub fn requires(&self, column: &str) -> bool {
        let mut fields = self.names.iter().filter(|field| same_name(column, field));
        fields.any(|field| !self.examine(&[field]).optional.get())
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
        match self.trial(present, &Findings::default()) {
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
            if self.examine(&[field]).optional.get()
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

    /// Each field with its aliases, except those of a type whose aliases cannot be told.
    pub fn with_aliases(&self) -> Vec<&'static [&'static str]> {
        // Serde lists the names of one field together.
        let fields = self.names.chunk_by(|a, b| self.are_aliases(a, b));
        let is_told = |names: &&[&str]| {
            let twice = self.trial(&[names[0], names[0]], &Findings::default());
            matches!(twice, Err(DecodeError::Twice(_)))
        };
        fields.filter(is_told).collect()
    }

    fn are_aliases(&self, a: &str, b: &str) -> bool {
        a == b
            || matches!(
                self.trial(&[a, b], &Findings::default()),
                Err(DecodeError::Twice(_))
            )
    }

    fn trial(&self, keys: &[&str], findings: &Findings) -> Result<(), DecodeError> {
        (self.build)(Trial {
            keys,
            variant: self.variant,
            findings,
        })
    }

    fn examine(&self, keys: &[&str]) -> Findings {
        let findings = Findings::default();
        let _ = self.trial(keys, &findings);
        findings
    }
}
