//! A footer with the totals of its own file.

use std::any::TypeId;

use batch_core::error::{Remedy, Result, fail};
use batch_core::file::Encode;
use batch_core::item::{Chunk, Effects, Summary, WriteSetup, Writer};
use batch_core::record::{Storable, stored};

use super::{FileWriter, Footer, OutputCheckpoint};

type Add<T, S> = Box<dyn Fn(&mut S, &T) + Send>;

/// A file writer that adds up the items of each file, from [`FileWriter::footer_with_totals`].
#[must_use]
pub struct TotalsWriter<F, T, S> {
    inner: FileWriter<F>,
    add: Add<T, S>,
    /// Of the last file.
    totals: S,
    marked: S,
}

fn restored<S: Storable + Default>(text: Option<&str>) -> Result<S> {
    text.map_or_else(|| Ok(S::default()), stored::from_text)
}

impl<F> FileWriter<F> {
    /// As [`footer`](Self::footer), but its `state` is what `add` has made of the items in that
    /// one file. An item that is skipped is not added. Give it after all other options.
    ///
    /// ```
    /// # use batch_runtime::prelude::*;
    /// let payments = CsvWriter::new("payments.csv").rollover(1000).footer_with_totals(
    ///     |sum: &mut i64, (_, cents): &(String, i64)| *sum += cents,
    ///     |end| format!("TOTAL,{},{}", end.items, end.state),
    /// );
    /// ```
    pub fn footer_with_totals<T, S: Storable + Default + Clone>(
        mut self,
        add: impl Fn(&mut S, &T) + Send + 'static,
        make: impl Fn(&Footer<'_, S>) -> String + Send + 'static,
    ) -> TotalsWriter<F, T, S> {
        let make = move |items, totals: Option<&str>, summary: &Summary<'_>| {
            Ok(make(&Footer {
                items,
                counts: summary.counts,
                state: &restored(totals)?,
            }))
        };
        self.footer = Some((TypeId::of::<()>(), "", Box::new(make)));
        TotalsWriter {
            inner: self,
            add: Box::new(add),
            totals: S::default(),
            marked: S::default(),
        }
    }
}

impl<T, F: Encode<T>, S: Storable + Default + Clone> Writer<T> for TotalsWriter<F, T, S> {
    type Checkpoint = OutputCheckpoint;

    fn effects(&self) -> Effects {
        self.inner.effects()
    }

    fn open(&mut self, checkpoint: Option<OutputCheckpoint>, setup: &WriteSetup<'_>) -> Result<()> {
        let totals = checkpoint
            .as_ref()
            .filter(|earlier| !earlier.files.is_empty())
            .map(|earlier| earlier.totals.as_deref());
        if totals == Some(None) {
            fail!(
                "{} is half written without totals; change that back, or begin again with {}",
                self.inner.given.display(),
                Remedy::NewInstance
            );
        }
        self.totals = restored(totals.flatten())?;
        self.inner.open(checkpoint, setup)
    }

    fn mark(&mut self) {
        self.marked.clone_from(&self.totals);
        self.inner.mark();
    }

    fn write(&mut self, items: &[T], chunk: &mut Chunk<'_>) -> Result<()> {
        self.inner.write_each(items, chunk, |item, ended| {
            if let Some(ended) = ended {
                ended.totals = Some(stored::to_text(&std::mem::take(&mut self.totals))?);
            }
            (self.add)(&mut self.totals, item);
            Ok(())
        })
    }

    fn undo(&mut self) {
        self.totals.clone_from(&self.marked);
        self.inner.undo();
    }

    fn checkpoint(&mut self, flush: bool) -> Result<OutputCheckpoint> {
        self.inner.buffer.totals = Some(stored::to_text(&self.totals)?);
        self.inner.checkpoint(flush)
    }

    fn finish(&mut self, summary: &Summary<'_>) -> Result<()> {
        self.inner.finish(summary)
    }

    fn publish(&mut self) -> Result<()> {
        self.inner.publish()
    }

    fn abort(&mut self) {
        self.inner.abort();
    }

    fn describe(&self) -> String {
        self.inner.describe()
    }

    fn preview(&self, item: &T) -> Option<String> {
        self.inner.preview(item)
    }
}

impl<F, T, S> std::fmt::Debug for TotalsWriter<F, T, S> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.inner.fmt(f)
    }
}
