use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use batch_core::error::Result;
use batch_core::item::{Chunk, Effects, WriteSetup, Writer};

/// A writer that keeps its items in memory, exactly once each. Clones share them.
#[derive(Debug)]
pub struct Collector<T> {
    kept: Arc<Mutex<Vec<T>>>,
    staged: Vec<T>,
    marked: usize,
}

impl<T> Collector<T> {
    /// An empty one.
    pub fn new() -> Self {
        Self {
            kept: Arc::default(),
            staged: Vec::new(),
            marked: 0,
        }
    }

    /// The items of the chunks so far.
    pub fn items(&self) -> Vec<T>
    where
        T: Clone,
    {
        self.kept().clone()
    }

    fn kept(&self) -> MutexGuard<'_, Vec<T>> {
        self.kept.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T> Default for Collector<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Clone for Collector<T> {
    fn clone(&self) -> Self {
        Self {
            kept: Arc::clone(&self.kept),
            ..Self::new()
        }
    }
}

impl<T: Clone> Writer<T> for Collector<T> {
    type Checkpoint = usize;

    fn effects(&self) -> Effects {
        Effects::Staged
    }

    fn open(&mut self, checkpoint: Option<usize>, _: &WriteSetup<'_>) -> Result<()> {
        self.staged.clear();
        self.kept().truncate(checkpoint.unwrap_or(0));
        Ok(())
    }

    fn mark(&mut self) {
        self.marked = self.staged.len();
    }

    fn write(&mut self, items: &[T], _: &mut Chunk<'_>) -> Result<()> {
        self.staged.extend_from_slice(items);
        Ok(())
    }

    fn undo(&mut self) {
        self.staged.truncate(self.marked);
    }

    fn checkpoint(&mut self, _: bool) -> Result<usize> {
        let staged = std::mem::take(&mut self.staged);
        let mut kept = self.kept();
        kept.extend(staged);
        Ok(kept.len())
    }
}
