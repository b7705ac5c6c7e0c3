//! Counting the rows of a file that are not records.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::item::Ignored;

/// Where a [`Format`](super::Format) counts what it passes over, from
/// [`InputFile::tally`](super::InputFile::tally). Clones count together.
///
/// Count a row in `open` or `find`, when the cursor passes it and not when it is only looked at.
/// The reader keeps the counts exact through restarts and slices.
#[derive(Debug, Clone, Default)]
pub struct Tally(Arc<Shared>);

#[derive(Debug, Default)]
struct Shared {
    totals: Mutex<Ignored>,
    has_fields: AtomicBool,
}

impl Tally {
    /// Counts rows that are not records, as [`Ignored::add`] does.
    #[cold]
    pub fn ignore(&self, reason: &str, rows: u64) {
        self.lock().add(reason, rows);
    }

    /// Says which fields the records so far lack, as [`Ignored::lack`] does.
    #[cold]
    pub fn lack(&self, fields: &[&str]) {
        self.lock().lack(fields);
        self.0.has_fields.store(true, Relaxed);
    }

    /// Whether the totals were put back since [`lack`](Self::lack) was called, so that a format
    /// which calls it only for news must call it again.
    #[inline]
    pub fn wants_fields(&self) -> bool {
        !self.0.has_fields.load(Relaxed)
    }

    /// The totals so far.
    pub fn get(&self) -> Ignored {
        self.lock().clone()
    }

    /// Goes back to earlier totals.
    pub fn set(&self, totals: Ignored) {
        *self.lock() = totals;
        self.0.has_fields.store(false, Relaxed);
    }

    fn lock(&self) -> MutexGuard<'_, Ignored> {
        self.0.totals.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
