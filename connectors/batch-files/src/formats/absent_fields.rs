//! Where records name their own fields, a misspelt `Option` is `None` throughout. This finds the
//! fields that no record has, for the summary.

use batch_core::file::Tally;
use batch_core::record::{Fields, same_name};
use serde::de::DeserializeOwned;

#[derive(Default)]
pub(super) struct AbsentFields {
    /// Each with its aliases. Most files leave none after a few records.
    unseen: Vec<&'static [&'static str]>,
    is_struct: bool,
    tally: Tally,
}

impl AbsentFields {
    pub fn of<T: DeserializeOwned>(tally: Tally) -> Self {
        let unseen = Fields::of::<T>().with_aliases();
        Self {
            is_struct: !unseen.is_empty(),
            unseen,
            tally,
        }
    }

    /// Whether the next record must be shown to [`see`](Self::see).
    #[inline]
    pub fn is_watching(&self) -> bool {
        !self.unseen.is_empty() || (self.is_struct && self.tally.wants_fields())
    }

    /// Takes note of one record. `likely` is found quickly, and has at least the record's keys;
    /// only if a field is among those does `exact` parse the record, and tell each key.
    pub fn see<'r>(
        &mut self,
        mut likely: impl Iterator<Item = &'r str>,
        exact: impl FnOnce(&mut dyn FnMut(&str)),
    ) {
        let is_news = |key: &str| self.unseen.iter().any(|names| fills(key, names));
        let count = self.unseen.len();
        // An escape may stand for any letter.
        if likely.any(|key| is_news(key) || key.contains('\\')) {
            exact(&mut |key| self.unseen.retain(|names| !fills(key, names)));
        }
        if self.unseen.len() < count || self.tally.wants_fields() {
            let names: Vec<_> = self.unseen.iter().map(|names| names[0]).collect();
            self.tally.lack(&names);
        }
    }
}

fn fills(key: &str, names: &[&str]) -> bool {
    let differ = |a: Option<&u8>, b: Option<&u8>| {
        a.zip(b).is_some_and(|(a, b)| {
            !a.eq_ignore_ascii_case(b) && a.is_ascii_alphanumeric() && b.is_ascii_alphanumeric()
        })
    };
    names.iter().any(|name| {
        let (own, other) = (name.as_bytes(), key.as_bytes());
        !differ(own.first(), other.first())
            && !differ(own.last(), other.last())
            && same_name(name, key)
    })
}
