use super::{Ignored, Origin, ReadChunk, ReadSetup};
use crate::db::Db;
use crate::error::Result;
use crate::record::Storable;

/// A source of items that can go on from a checkpoint.
///
/// A step calls `open`; for each chunk `read` and `origin` for each record, and then `checkpoint`;
/// and at the end `close`. After an outage it calls `open` again, with the last checkpoint that
/// committed.
///
/// ```
/// use batch_runtime::{ReadSetup, prelude::*};
///
/// struct Countdown(u32);
///
/// impl Reader for Countdown {
///     type Item = u32;
///     type Checkpoint = u32;
///
///     fn open(&mut self, checkpoint: Option<u32>, _: &mut ReadSetup) -> Result<()> {
///         self.0 = checkpoint.unwrap_or(self.0);
///         Ok(())
///     }
///
///     fn read(&mut self) -> Result<Option<u32>> {
///         Ok(self.0.checked_sub(1).inspect(|next| self.0 = *next))
///     }
///
///     fn checkpoint(&mut self) -> u32 {
///         self.0
///     }
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a reader",
    note = "use a reader such as `CsvReader::new(path)`, or `IterReader::new(items)` for a collection"
)]
pub trait Reader: Send {
    /// What it reads.
    type Item: Send + 'static;

    /// Its position, which commits with each chunk.
    type Checkpoint: Storable;

    /// Gets ready to read from the start, or from just after a checkpoint.
    fn open(
        &mut self,
        checkpoint: Option<Self::Checkpoint>,
        setup: &mut ReadSetup<'_>,
    ) -> Result<()>;

    /// The next item, or `None` at the end. After an error that is one record's fault, the next
    /// call must go on with the record after it; mark any other error
    /// [`fatal`](crate::error::Error::fatal).
    ///
    /// An [outage](crate::error::Transient::outage), or a transient error that leaves the
    /// checkpoint where it was, is no record. If the step retries such errors, it opens the reader
    /// again at that checkpoint.
    fn read(&mut self) -> Result<Option<Self::Item>>;

    /// The position after everything read so far. A step that skips or retries asks before each
    /// `read`.
    fn checkpoint(&mut self) -> Self::Checkpoint;

    /// Names the input. A restart of a half-done step is refused if this has changed.
    fn describe(&self) -> String {
        String::new()
    }

    /// Where the last item or error came from.
    #[inline]
    fn origin(&self) -> Origin<'_> {
        Origin::default()
    }

    /// How much of the input has been read, from 0 to 1.
    fn progress(&self) -> Option<f64> {
        None
    }

    /// What it has passed over since the start of the input, for the step's summary. The totals
    /// cover earlier runs too, so keep them in the checkpoint. Asked after each chunk.
    #[inline]
    fn ignored(&self) -> Ignored {
        Ignored::default()
    }

    /// How the step may use this reader. Asked after `open`.
    fn access(&self) -> Access {
        Access::OnDemand
    }

    /// For [`Access::InTransaction`]: loads the next `count` items through the chunk's transaction.
    fn fetch(&mut self, _db: &Db, _count: usize) -> Result<()> {
        Ok(())
    }

    /// Fills one chunk. The default calls [`read`](Self::read) for each record; a reader that gets
    /// many at once, or can leave their decoding to another thread, may do better.
    ///
    /// # Errors
    ///
    /// An error that it returns is no record. The step commits what the chunk holds, with the
    /// checkpoint of that moment, and then retries by opening the reader there, or fails.
    fn read_chunk(&mut self, chunk: &mut ReadChunk<'_, Self::Item>) -> Result<()> {
        chunk.read_each(self)
    }

    /// Called when the step has read all that it will, or has failed or stopped.
    fn close(&mut self) -> Result<()> {
        Ok(())
    }
}

/// When a reader may be called.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    /// At the start of each chunk, inside its transaction, through [`Reader::fetch`].
    InTransaction,
    /// Only when the chunk before has committed.
    OnDemand,
    /// Ahead of time on another thread: reading has no effects, and does not block for long.
    Ahead,
    /// As `Ahead`, and the input will still be there after a power loss, as a file is. Commits
    /// then need not each wait for the disk.
    Replayable,
}
