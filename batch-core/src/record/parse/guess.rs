//! What is guessed once for a file, and then holds for all of it.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use serde::{Deserialize, Serialize};

use super::evidence::Evidence;

/// The conventions of one file that its first records show. It is part of the checkpoint.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Guess {
    /// The byte between fields, in a delimited file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub separator: Option<u8>,
    /// The offset at which the header starts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub header: Option<u64>,
    pub(super) mark: Mark,
    /// Of dates such as `3.4.2026`.
    pub(super) dotted: Order,
    /// Of dates such as `03/04/2026` and `03-04-2026`.
    pub(super) slashed: Order,
}

/// How numbers are read where the user has named no decimal mark.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Mark {
    /// A point, for lack of evidence: `1.250` is 1.25, and `1,250` is refused.
    #[default]
    Assumed,
    /// `1,250` is 1250.
    Point,
    /// `1,250` is 1.25, and `1.250` is refused.
    Comma,
    /// Only numbers with one reading are read.
    Open,
    /// The file contradicts itself. As `Open`, but a decimal comma is taken only in a number whose
    /// groups confirm it, such as `1.200,50`.
    Mixed,
}

/// The order of day and month.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Order {
    #[default]
    Open,
    DayFirst,
    MonthFirst,
    Mixed,
}

impl Guess {
    /// Keeps each choice by which an earlier run may have read a value that has two readings. Where
    /// that run refused such values, the file may since have been fixed.
    fn after(mut self, earlier: Self) -> Self {
        self.mark = match (earlier.mark, self.mark) {
            (Mark::Open | Mark::Mixed, now) | (Mark::Assumed, now @ Mark::Point) => now,
            (before, _) => before,
        };
        if earlier.dotted == Order::DayFirst {
            self.dotted = earlier.dotted;
        }
        if matches!(earlier.slashed, Order::DayFirst | Order::MonthFirst) {
            self.slashed = earlier.slashed;
        }
        self
    }
}

/// Makes the [`Guess`] of one file. Clones share it.
///
/// While a file is being opened, each value that is decoded with its options is taken as evidence.
/// The guess is then fixed, before any record is given out.
#[derive(Debug, Clone, Default)]
pub struct Guesser(Option<Arc<Shared>>);

#[derive(Debug, Default)]
struct Shared {
    earlier: Option<Guess>,
    evidence: Mutex<Evidence>,
    settled: OnceLock<Settled>,
}

#[derive(Debug)]
pub(super) struct Settled {
    pub guess: Guess,
    /// Each column of amounts, with the currency of its first. They need not be stored, since a
    /// restart finds the same first amounts in what was committed.
    pub currencies: Vec<(String, String)>,
}

impl Guesser {
    /// A guess is made from this many records.
    pub const RECORDS: usize = 100;

    /// For values that are of no file.
    pub const NONE: Self = Self(None);

    /// For one file, with what an earlier run guessed of it.
    pub fn new(earlier: Option<Guess>) -> Self {
        Self(Some(Arc::new(Shared {
            earlier,
            ..Shared::default()
        })))
    }

    /// What an earlier run guessed of this file, if the step goes on in it.
    pub fn earlier(&self) -> Option<Guess> {
        self.0.as_ref()?.earlier
    }

    /// The guess, once the file is open.
    pub fn guess(&self) -> Option<Guess> {
        Some(self.0.as_ref()?.settled.get()?.guess)
    }

    /// Takes the separator and the header's offset that a format has found.
    pub fn note_layout(&self, separator: u8, header: Option<u64>) {
        if let Some(mut evidence) = self.evidence() {
            evidence.separator = Some(separator);
            evidence.header = header;
            evidence.is_needed = true;
        }
    }

    /// Takes the first texts of a column as evidence, whether or not the item reads it.
    pub fn note_column(&self, texts: &[&str]) {
        if let Some(mut evidence) = self.evidence() {
            evidence.note_column(texts);
        }
    }

    /// Whether a text that depends on the guess, or a table's layout, has been seen.
    pub(crate) fn is_needed(&self) -> bool {
        self.evidence().is_some_and(|evidence| evidence.is_needed)
    }

    /// Whether to look at another record, after this many.
    pub(crate) fn wants_more(&self, records: usize) -> bool {
        self.evidence()
            .is_some_and(|mut evidence| evidence.wants_more(records))
    }

    /// Fixes the guess.
    pub(crate) fn settle(&self) {
        let (Some(shared), Some(mut evidence)) = (&self.0, self.evidence()) else {
            return;
        };
        let evidence = std::mem::take(&mut *evidence);
        let guess = evidence.guess();
        shared.settled.get_or_init(|| Settled {
            guess: shared.earlier.map_or(guess, |earlier| guess.after(earlier)),
            currencies: evidence.currencies(),
        });
    }

    /// `None` while evidence is being gathered.
    #[inline]
    pub(super) fn settled(&self) -> Option<&Settled> {
        static PLAIN: Settled = Settled {
            guess: Guess {
                separator: None,
                header: None,
                mark: Mark::Assumed,
                dotted: Order::Open,
                slashed: Order::Open,
            },
            currencies: Vec::new(),
        };
        self.0
            .as_ref()
            .map_or(Some(&PLAIN), |shared| shared.settled.get())
    }

    /// `None` once the guess is fixed.
    pub(super) fn evidence(&self) -> Option<MutexGuard<'_, Evidence>> {
        let evidence = &self
            .0
            .as_ref()
            .filter(|_| self.settled().is_none())?
            .evidence;
        Some(evidence.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_restart_keeps_what_values_were_read_by() {
        let with = |mark, slashed| Guess {
            mark,
            slashed,
            ..Guess::default()
        };
        let now = with(Mark::Comma, Order::MonthFirst);
        let relied_on = with(Mark::Assumed, Order::DayFirst);
        assert_eq!(now.after(relied_on), relied_on);
        assert_eq!(now.after(with(Mark::Open, Order::Mixed)), now);
    }
}
