//! What a reader has passed over without an error.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::AddAssign;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// The rows of an input that were not records, by reason, and the item's fields that no record had.
/// A reader gives it from [`Reader::ignored`](super::Reader::ignored). It is cheap to clone, and
/// can be part of a checkpoint.
///
/// ```
/// let mut ignored = batch_runtime::Ignored::default();
/// ignored.add("comment", 2);
/// ignored.add("comment", 1);
/// assert_eq!(ignored.rows().collect::<Vec<_>>(), [("comment", 3)]);
/// ```
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Ignored(Option<Arc<Totals>>);

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Totals {
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    rows: BTreeMap<String, u64>,
    /// `None` until a record has been looked at.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    absent_fields: Option<BTreeSet<String>>,
}

impl Ignored {
    /// Counts rows. The reason is a noun in the singular, such as `empty row`, and never holds
    /// data.
    pub fn add(&mut self, reason: &str, rows: u64) {
        if rows == 0 {
            return;
        }
        let counts = &mut self.totals().rows;
        match counts.get_mut(reason) {
            Some(count) => *count += rows,
            None => drop(counts.insert(reason.to_owned(), rows)),
        }
    }

    /// Says which fields some records lack. Only those that every call names stay absent.
    pub fn lack(&mut self, fields: &[&str]) {
        self.totals()
            .absent_fields
            .get_or_insert_with(|| fields.iter().map(|&field| field.to_owned()).collect())
            .retain(|field| fields.contains(&field.as_str()));
    }

    /// Each reason with its count.
    pub fn rows(&self) -> impl Iterator<Item = (&str, u64)> {
        let rows = self.0.iter().flat_map(|totals| &totals.rows);
        rows.map(|(reason, count)| (reason.as_str(), *count))
    }

    /// The fields that no record has had.
    pub fn absent_fields(&self) -> impl Iterator<Item = &str> {
        let fields = self.0.iter().flat_map(|totals| &totals.absent_fields);
        fields.flatten().map(String::as_str)
    }

    /// Whether nothing has been noted.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    fn totals(&mut self) -> &mut Totals {
        Arc::make_mut(self.0.get_or_insert_default())
    }
}

/// Joins what two readers, or two partitions, have ignored.
impl AddAssign<&Self> for Ignored {
    fn add_assign(&mut self, more: &Self) {
        more.rows()
            .for_each(|(reason, rows)| self.add(reason, rows));
        if more
            .0
            .as_ref()
            .is_some_and(|totals| totals.absent_fields.is_some())
        {
            self.lack(&more.absent_fields().collect::<Vec<_>>());
        }
    }
}

impl Serialize for Ignored {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.as_deref().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Ignored {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(Option::deserialize(deserializer)?.map(Arc::new)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_are_summed_and_a_field_is_absent_only_if_it_is_everywhere() {
        let part = |absent: Option<&[&str]>| {
            let mut ignored = Ignored::default();
            ignored.add("empty row", 2);
            absent.inspect(|fields| ignored.lack(fields));
            ignored
        };
        let mut whole = part(Some(&["a", "b"]));
        whole += &part(None);
        whole += &part(Some(&["b", "c"]));
        assert_eq!(whole.rows().collect::<Vec<_>>(), [("empty row", 6)]);
        assert_eq!(whole.absent_fields().collect::<Vec<_>>(), ["b"]);
    }
}
