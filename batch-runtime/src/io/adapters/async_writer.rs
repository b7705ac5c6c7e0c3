use batch_core::error::Result;
use batch_core::item::{Chunk, Effects, Writer};
use futures_util::{StreamExt, stream};

use crate::fault::block_on;

/// Awaits an async closure for each item, outside any transaction: at least once.
///
/// Its second argument is a key that a restart repeats, for a service that can drop duplicates.
#[derive(Debug)]
#[must_use]
pub struct AsyncWriter<F> {
    write: F,
    concurrency: usize,
}

impl<F> AsyncWriter<F> {
    /// Writes with this closure, one item at a time.
    pub fn new<T>(write: F) -> Self
    where
        F: AsyncFn(&T, &str) -> Result<()>,
    {
        Self {
            write,
            concurrency: 1,
        }
    }

    /// How many calls may be in flight. With more than one, items may arrive out of order.
    pub fn concurrency(self, calls: usize) -> Self {
        Self {
            concurrency: calls.max(1),
            ..self
        }
    }
}

impl<T, F: AsyncFn(&T, &str) -> Result<()>> Writer<T> for AsyncWriter<F> {
    type Checkpoint = ();

    fn effects(&self) -> Effects {
        // Calls in flight together cannot be sent one by one, so each failed item is reported by
        // itself.
        if self.concurrency == 1 {
            Effects::External
        } else {
            Effects::AllOrNothing
        }
    }

    fn write(&mut self, items: &[T], chunk: &mut Chunk<'_>) -> Result<()> {
        let write = &self.write;
        chunk.refer_to(items);
        let keys = &*chunk;
        let calls = stream::iter(items.iter().enumerate())
            .map(|(index, item)| async move { (index, write(item, &keys.item_key(index)).await) });
        for (index, written) in
            block_on(calls.buffer_unordered(self.concurrency).collect::<Vec<_>>())?
        {
            written.unwrap_or_else(|error| chunk.omit(index, error));
        }
        Ok(())
    }

    fn checkpoint(&mut self, _: bool) -> Result<()> {
        Ok(())
    }
}
