use batch_runtime::{Access, Origin, ReadChunk, ReadSetup, prelude::*};

/// A reader that calls a function before each chunk, with the number of those before it. Tests use
/// it to know, or to say, where the reading thread is.
pub struct Hooked<R, F> {
    inner: R,
    before_chunk: F,
    chunks: usize,
}

impl<R, F: FnMut(usize) + Send> Hooked<R, F> {
    pub fn new(inner: R, before_chunk: F) -> Self {
        Self {
            inner,
            before_chunk,
            chunks: 0,
        }
    }
}

impl<R: Reader, F: FnMut(usize) + Send> Reader for Hooked<R, F> {
    type Item = R::Item;
    type Checkpoint = R::Checkpoint;

    fn open(&mut self, checkpoint: Option<R::Checkpoint>, setup: &mut ReadSetup) -> Result<()> {
        self.inner.open(checkpoint, setup)
    }

    fn read(&mut self) -> Result<Option<R::Item>> {
        self.inner.read()
    }

    fn read_chunk(&mut self, chunk: &mut ReadChunk<R::Item>) -> Result<()> {
        (self.before_chunk)(self.chunks);
        self.chunks += 1;
        self.inner.read_chunk(chunk)
    }

    fn checkpoint(&mut self) -> R::Checkpoint {
        self.inner.checkpoint()
    }

    fn origin(&self) -> Origin<'_> {
        self.inner.origin()
    }

    fn access(&self) -> Access {
        self.inner.access()
    }
}
