use batch_core::error::Result;
use batch_core::item::{Chunk, Effects, Summary, WriteSetup, Writer};

/// Keeps a dry run away from a writer that cannot take its writes back.
#[derive(Debug)]
pub(crate) struct Guarded<W> {
    pub inner: W,
    muted: bool,
}

impl<W> Guarded<W> {
    pub fn new(inner: W) -> Self {
        Self {
            inner,
            muted: false,
        }
    }

    fn unless_muted(&mut self, call: impl FnOnce(&mut W) -> Result<()>) -> Result<()> {
        if self.muted {
            Ok(())
        } else {
            call(&mut self.inner)
        }
    }
}

impl<T, W: Writer<T>> Writer<T> for Guarded<W> {
    type Checkpoint = Option<W::Checkpoint>;

    fn effects(&self) -> Effects {
        if self.muted {
            Effects::None
        } else {
            self.inner.effects()
        }
    }

    fn open(&mut self, checkpoint: Option<Self::Checkpoint>, setup: &WriteSetup<'_>) -> Result<()> {
        self.muted = setup.context().is_dry_run() && self.inner.effects().is_irreversible();
        self.unless_muted(|inner| inner.open(checkpoint.flatten(), setup))
    }

    fn write(&mut self, items: &[T], chunk: &mut Chunk<'_>) -> Result<()> {
        self.unless_muted(|inner| inner.write(items, chunk))
    }

    fn checkpoint(&mut self, flush: bool) -> Result<Self::Checkpoint> {
        (!self.muted)
            .then(|| self.inner.checkpoint(flush))
            .transpose()
    }

    fn mark(&mut self) {
        if !self.muted {
            self.inner.mark();
        }
    }

    fn undo(&mut self) {
        if !self.muted {
            self.inner.undo();
        }
    }

    fn finish(&mut self, summary: &Summary<'_>) -> Result<()> {
        self.unless_muted(|inner| inner.finish(summary))
    }

    fn publish(&mut self) -> Result<()> {
        self.unless_muted(W::publish)
    }

    fn abort(&mut self) {
        if !self.muted {
            self.inner.abort();
        }
    }

    fn preview(&self, item: &T) -> Option<String> {
        self.inner.preview(item)
    }

    fn describe(&self) -> String {
        self.inner.describe()
    }

    fn database(&self) -> Result<Option<&std::path::Path>> {
        self.inner.database()
    }
}
