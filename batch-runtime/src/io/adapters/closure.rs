use batch_core::db::Db;
use batch_core::error::Result;
use batch_core::item::{Chunk, Effects, Writer};

/// Writes nothing, for a step that only checks or totals its input. Its items count as written.
#[derive(Debug, Clone, Copy, Default)]
pub struct Discard;

impl<T> Writer<T> for Discard {
    type Checkpoint = ();

    fn effects(&self) -> Effects {
        Effects::None
    }

    fn write(&mut self, _: &[T], _: &mut Chunk<'_>) -> Result<()> {
        Ok(())
    }

    fn checkpoint(&mut self, _: bool) -> Result<()> {
        Ok(())
    }
}

/// Calls a closure for each item, outside any transaction: at least once.
///
/// Its second argument is a key that a restart repeats, for a service that can drop duplicates.
#[derive(Debug)]
pub struct FnWriter<F>(F);

impl<F> FnWriter<F> {
    /// Writes with this closure.
    pub fn new<T>(write: F) -> Self
    where
        F: FnMut(&T, &str) -> Result<()>,
    {
        Self(write)
    }
}

impl<T, F: FnMut(&T, &str) -> Result<()>> Writer<T> for FnWriter<F> {
    type Checkpoint = ();

    fn effects(&self) -> Effects {
        Effects::External
    }

    fn write(&mut self, items: &[T], chunk: &mut Chunk<'_>) -> Result<()> {
        chunk.refer_to(items);
        items.iter().enumerate().try_for_each(|(index, item)| {
            (self.0)(item, &chunk.item_key(index)).map_err(|error| chunk.blame(index, error))
        })
    }

    fn checkpoint(&mut self, _: bool) -> Result<()> {
        Ok(())
    }
}

/// Calls a closure for each item with the chunk's transaction: exactly once, for what it does
/// there.
#[derive(Debug)]
pub struct DbWriter<F>(F);

impl<F> DbWriter<F> {
    /// Writes with this closure.
    pub fn new<T, Any>(write: F) -> Self
    where
        F: FnMut(&T, &Db) -> Result<Any>,
    {
        Self(write)
    }
}

impl<T, Any, F: FnMut(&T, &Db) -> Result<Any>> Writer<T> for DbWriter<F> {
    type Checkpoint = ();

    fn effects(&self) -> Effects {
        Effects::Database
    }

    fn write(&mut self, items: &[T], chunk: &mut Chunk<'_>) -> Result<()> {
        chunk.refer_to(items);
        items.iter().enumerate().try_for_each(|(index, item)| {
            (self.0)(item, chunk.db())
                .map(drop)
                .map_err(|error| chunk.blame(index, error))
        })
    }

    fn checkpoint(&mut self, _: bool) -> Result<()> {
        Ok(())
    }
}
