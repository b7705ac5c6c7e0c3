use std::any::type_name;
use std::ops::Range;

use batch_core::error::{Error, Remedy, Result, fail};
use batch_core::item::{ReadSetup, Reader};

/// Reads from an iterator. A restart passes over the items that were committed, so the iterator
/// must give the same items in the same order each time. It is refused one that has become shorter,
/// and one over a `HashMap` or `HashSet`.
#[derive(Debug)]
pub struct IterReader<I> {
    items: I,
    taken: u64,
    /// The latest run of equal errors: their message and their items.
    errors: (String, Range<u64>),
}

/// Counting items is no sign that an iterator moves on: `BufRead::lines` can give one error for
/// ever.
const MAX_EQUAL_ERRORS: u64 = 100_000;

impl<I: Iterator> IterReader<I> {
    /// The items themselves cannot be compared, but the two usual ways to get others show.
    fn check_is_the_same(&self, committed: u64, setup: &mut ReadSetup<'_>) -> Result<()> {
        let (least, most) = self.items.size_hint();
        let least_at_first = setup.remember_length(least)?;
        if committed > 0 && most.is_some_and(|most| most < least_at_first) {
            fail!(
                "the iterator had {least_at_first} items when the step began and has fewer now, \
                 so passing over the {committed} that were committed would lose others; get the \
                 items from an earlier step, whose result is stored"
            );
        }
        if committed > 0
            && ["hash::map::", "hash::set::"]
                .iter()
                .any(|path| type_name::<I>().contains(path))
        {
            fail!(
                "a HashMap or HashSet has another order in each run, so the step cannot go on; \
                 sort the items, and begin again with {new_instance}",
                new_instance = Remedy::NewInstance
            );
        }
        Ok(())
    }

    #[cold]
    fn unless_endless(&mut self, error: Error) -> Error {
        let message = error.to_string();
        let (last, items) = &self.errors;
        let first = if *last == message && items.end == self.taken {
            items.start
        } else {
            self.taken
        };
        self.errors = (message, first..self.taken + 1);
        if self.taken + 1 - first < MAX_EQUAL_ERRORS || self.items.size_hint().1.is_some() {
            return error;
        }
        error
            .context(format_args!(
                "an iterator of unknown length gave the same error {MAX_EQUAL_ERRORS} times in a \
                 row"
            ))
            .fatal()
    }
}

impl IterReader<()> {
    /// Reads these items.
    pub fn new<T>(
        items: impl IntoIterator<Item = T>,
    ) -> IterReader<impl Iterator<Item = Result<T>>> {
        IterReader {
            items: items.into_iter().map(Ok),
            taken: 0,
            errors: Default::default(),
        }
    }

    /// Reads these results. Each error stands for one record, which the step may skip.
    pub fn fallible<T, E: Into<Error>>(
        items: impl IntoIterator<Item = Result<T, E>>,
    ) -> IterReader<impl Iterator<Item = Result<T>>> {
        IterReader {
            items: items.into_iter().map(|item| item.map_err(Into::into)),
            taken: 0,
            errors: Default::default(),
        }
    }
}

impl<T: Send + 'static, I: Iterator<Item = Result<T>> + Send> Reader for IterReader<I> {
    type Item = T;
    type Checkpoint = u64;

    fn open(&mut self, checkpoint: Option<u64>, setup: &mut ReadSetup<'_>) -> Result<()> {
        let committed = checkpoint.unwrap_or(0);
        if self.taken == 0 {
            self.check_is_the_same(committed, setup)?;
        }
        while self.taken < committed && self.items.next().is_some() {
            self.taken += 1;
        }
        if self.taken != committed {
            fail!(
                "{committed} items were committed, but the iterator is at item {} and cannot go on \
                 from there",
                self.taken
            );
        }
        Ok(())
    }

    #[inline]
    fn read(&mut self) -> Result<Option<T>> {
        self.items
            .next()
            .inspect(|_| self.taken += 1)
            .transpose()
            .map_err(|error| self.unless_endless(error))
    }

    fn checkpoint(&mut self) -> u64 {
        self.taken
    }

    fn progress(&self) -> Option<f64> {
        match self.items.size_hint() {
            (left, Some(most)) if left == most => {
                Some(self.taken as f64 / (self.taken as f64 + left as f64))
            }
            _ => None,
        }
    }
}
