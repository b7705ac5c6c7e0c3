//! Functions that work on a whole chunk at once. The loop then takes their results in input
//! order, so skips, counts and restart are as on one thread.

#[cfg(feature = "async")]
mod concurrent;
mod threads;

use std::cell::RefCell;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use batch_core::error::{Error, Result};
use batch_core::item::StepContext;
#[cfg(feature = "async")]
pub use concurrent::{async_by_ref, async_by_value};

use super::function::Ahead;

/// The results of the chunk in hand, by the items' places.
struct Prepared<T>(RefCell<Vec<Option<Result<T>>>>);

impl<T> Prepared<T> {
    fn new() -> Self {
        Self(RefCell::default())
    }

    fn fill(&self, len: usize, results: impl IntoIterator<Item = (usize, Result<T>)>) {
        let mut slots = self.0.borrow_mut();
        slots.clear();
        slots.resize_with(len, || None);
        for (index, result) in results {
            // Its attempts are used up, and the loop must not count them again.
            slots[index] = Some(result.map_err(Error::with_retries_exhausted));
        }
    }

    fn take(&self, index: usize) -> Option<Result<T>> {
        self.0.borrow_mut().get_mut(index)?.take()
    }
}

/// The first item whose error will fail the step. Items after it are not started.
struct FirstFatal(AtomicUsize);

impl FirstFatal {
    fn new() -> Self {
        Self(usize::MAX.into())
    }

    fn allows(&self, index: usize) -> bool {
        index < self.0.load(Relaxed)
    }

    fn note<T>(&self, index: usize, result: &Result<T>, ahead: &Ahead<'_>) {
        if result.as_ref().is_err_and(ahead.is_fatal) {
            self.0.fetch_min(index, Relaxed);
        }
    }
}

impl Ahead<'_> {
    fn context_of(&self, index: usize) -> StepContext {
        let mut context = self.context.clone();
        context.set_record_number((self.record_of)(index));
        context
    }
}
