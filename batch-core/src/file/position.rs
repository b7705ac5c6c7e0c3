//! A place in a file, and the proof of what lies before it.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::item::Ignored;
use crate::record::Guess;

/// Where a [`Cursor`](super::Cursor) stands, with hashes of all that it has read. It is a file
/// reader's checkpoint.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Position {
    /// Which of the reader's files.
    pub file: usize,
    /// How much has been read, in a unit of the format's choice, such as bytes or rows. It grows
    /// with each record.
    pub offset: u64,
    /// The line on which the next record starts.
    pub line: u64,
    /// Of all that was read.
    pub hash: u64,
    /// Whether the last record ran up to the end of a text, so that appended text would be part of
    /// it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) mid_line: bool,
    /// What the format keeps in [`Input::state`](super::Input::state).
    #[serde(default, skip_serializing_if = "is_default")]
    pub state: u64,
    /// For each part, the hashes of its name and of its content.
    #[serde(default, skip_serializing_if = "is_default")]
    parts: Vec<(u64, u64)>,
    /// What was guessed of this file. The reader sets it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub guess: Option<Guess>,
    /// What was passed over up to here. The reader sets it.
    #[serde(default, skip_serializing_if = "Ignored::is_empty")]
    pub ignored: Ignored,
    /// Whether that includes what follows the last record. The reader sets it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_counted_to_end: bool,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Position {
    /// A position at an offset, before a line. The hash must be the same in every run, and in every
    /// release.
    pub fn new(offset: u64, line: u64, hash: u64) -> Self {
        Self {
            offset,
            line,
            hash,
            ..Self::default()
        }
    }

    /// Adds the hash of a part that not every program reads, such as a column. A restart compares
    /// only the parts that it reads too. Name every part from the first position on.
    #[must_use]
    pub fn with_part(mut self, name: &str, hash: u64) -> Self {
        self.parts.push((xxh3_64(name.as_bytes()), hash));
        self
    }

    /// How much has been read, in a unit of the format's choice, such as bytes or rows. It grows
    /// with each record.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// A position past the end of any file.
    pub fn end() -> Self {
        Self::new(u64::MAX, 0, 0)
    }

    /// Whether it names any part.
    pub fn has_parts(&self) -> bool {
        !self.parts.is_empty()
    }

    /// This position in a file that follows others, which ended at `earlier`.
    pub fn after(mut self, earlier: &Self) -> Self {
        self.hash ^= earlier.hash.rotate_left(1);
        for (name, hash) in &earlier.parts {
            match self.parts.iter_mut().find(|(own, _)| own == name) {
                Some((_, own)) => *own ^= hash.rotate_left(1),
                None => self.parts.push((*name, hash.rotate_left(1))),
            }
        }
        self
    }

    /// Whether both are the same place after the same content.
    pub fn matches(&self, other: &Self) -> bool {
        let agrees = |(name, hash): &(u64, u64)| {
            other
                .parts
                .iter()
                .all(|part| part.0 != *name || part.1 == *hash)
        };
        self.offset == other.offset && self.hash == other.hash && self.parts.iter().all(agrees)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(parts: &[(&str, u64)]) -> Position {
        parts
            .iter()
            .fold(Position::new(5, 6, 7), |position, (name, hash)| {
                position.with_part(name, *hash)
            })
    }

    #[test]
    fn only_shared_parts_are_compared() {
        assert!(at(&[("a", 1)]).matches(&at(&[("b", 2), ("a", 1)])));
        assert!(!at(&[("a", 1), ("b", 3)]).matches(&at(&[("b", 2), ("a", 1)])));
    }

    #[test]
    fn earlier_files_count() {
        let after = |earlier: &[(&str, u64)]| at(&[("a", 1)]).after(&at(earlier));
        assert!(after(&[("a", 2)]).matches(&after(&[("a", 2), ("b", 3)])));
        assert!(!after(&[("a", 2)]).matches(&after(&[("a", 3)])));
        assert!(!after(&[("b", 2)]).matches(&after(&[("b", 3)])));
    }
}
