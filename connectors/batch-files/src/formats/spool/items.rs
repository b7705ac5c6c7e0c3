//! Takes items apart into the columns of one output.

use std::collections::HashSet;

use batch_core::error::{Error, Result, fail};
use batch_core::record::{Mismatch, Rows, Value};
use serde::Serialize;

use crate::formats::unfit;

/// The columns of an output, and the values of its latest item.
#[derive(Default)]
pub(crate) struct ItemColumns {
    /// The names that the program has given. If there are any, other fields are left out.
    pub chosen: Vec<String>,
    row: Rows,
}

impl ItemColumns {
    pub fn check(&self) -> Result<()> {
        let mut seen = HashSet::new();
        if let Some(name) = self.chosen.iter().find(|name| !seen.insert(*name)) {
            fail!("the column `{name}` is named twice");
        }
        Ok(())
    }

    /// The names of the columns, for an output whose first item has these fields.
    pub fn names_for(&self, fields: &Rows) -> Result<Vec<String>> {
        require(fields, &self.chosen)?;
        Ok(match &self.chosen[..] {
            [] => fields.names().to_vec(),
            chosen => chosen.to_vec(),
        })
    }

    pub fn set_names(&mut self, names: Vec<String>) {
        self.row = Rows::new(match self.chosen[..] {
            [] => Mismatch::FillWithNull,
            _ => Mismatch::Select,
        });
        self.row.reset(names);
    }

    pub fn names(&self) -> &[String] {
        self.row.names()
    }

    /// The item's value for each column.
    #[inline]
    pub fn values_of<T: Serialize>(
        &mut self,
        item: &T,
    ) -> Result<impl Iterator<Item = (&String, Value<'_>)>> {
        self.row.clear();
        if !self.row.push(item).map_err(unfit)? {
            return Err(self.new_field(&fields_of(item)?));
        }
        // An item without names, such as a list, fills none of the chosen columns.
        if !self.chosen.is_empty() && self.row.row(0).all(|value| value == Value::Null) {
            fields_of(item)?;
        }
        Ok(self.row.names().iter().zip(self.row.row(0)))
    }

    #[cold]
    fn new_field(&self, fields: &Rows) -> Error {
        let name = fields
            .names()
            .iter()
            .find(|name| !self.names().contains(name));
        let error = unfit(format_args!(
            "the item's field `{}` is not among the file's columns, {}; list them all with \
             .columns([..])",
            name.map_or("", String::as_str),
            self.names().join(", ")
        ));
        // Every item of a struct would be skipped.
        if fields.has_fixed_fields() {
            error.fatal()
        } else {
            error
        }
    }
}

/// One item with the names and types of its own fields.
#[cold]
pub(crate) fn fields_of<T: Serialize>(item: &T) -> Result<Rows> {
    let mut fields = Rows::new(Mismatch::FillWithNull);
    fields.push(item).map_err(unfit)?;
    if fields.names().is_empty() || fields.names().iter().any(String::is_empty) {
        return Err(Error::msg(
            "the items of this format must be structs or maps, whose fields name the columns",
        ));
    }
    Ok(fields)
}

/// Refuses a name that a struct has no field for. A map may have it in a later item.
pub(crate) fn require<'n>(
    fields: &Rows,
    names: impl IntoIterator<Item = &'n String>,
) -> Result<()> {
    match names
        .into_iter()
        .find(|name| !fields.names().contains(name))
    {
        Some(name) if fields.has_fixed_fields() => Err(Error::msg(format_args!(
            "the item has no field for the column `{name}`; its fields are {}",
            fields.names().join(", ")
        ))
        .fatal()),
        _ => Ok(()),
    }
}
