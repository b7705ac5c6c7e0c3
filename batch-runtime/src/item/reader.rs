use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::{Databases, Origin, ReadChunk, StepContext};
use crate::db::{self, Database, Db};
use crate::error::Result;
use crate::record::{Storable, stored};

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
    /// [`fatal`](crate::Error::fatal).
    ///
    /// An [outage](crate::Transient::outage), or a transient error that leaves the checkpoint where
    /// it was, is no record. If the step retries such errors, it opens the reader again at that
    /// checkpoint.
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

/// What a reader may use while it opens.
pub struct ReadSetup<'a> {
    pub(crate) context: &'a StepContext,
    pub(crate) databases: &'a Databases,
    /// The database of the step's transaction.
    pub(crate) target: &'a Database,
    pub(crate) keeps_text: bool,
    pub(crate) remembered: Remembered,
    /// Set by a reader of groups, for a reader of one slice inside it.
    pub(crate) overlap: Option<Arc<SliceOverlap>>,
    pub(crate) already_read: u64,
    pub(crate) previous: &'a dyn Fn(&str) -> Result<Option<String>>,
}

impl ReadSetup<'_> {
    /// The step's context.
    pub fn context(&self) -> &StepContext {
        self.context
    }

    /// The database at a location, or the job's own.
    pub fn database(&self, location: Option<&Path>) -> Result<Database> {
        self.databases.get(location, db::Access::Visit)
    }

    /// Whether the text of skipped records is kept, so that [`Origin::text`] is worth making.
    pub fn keeps_text(&self) -> bool {
        self.keeps_text
    }

    /// A value that is made when the step first starts and is the same on every restart, such as a
    /// list of files. Several are told apart by the order of the calls.
    pub fn remember<T: Storable>(&mut self, make: impl FnOnce() -> Result<T>) -> Result<T> {
        self.remembered.calls += 1;
        self.remember_as(&format!("#{}", self.remembered.calls), make)
    }

    /// As [`remember`](Self::remember), under a name, for a reader that may be one of several
    /// inside another.
    pub fn remember_as<T: Storable>(
        &mut self,
        name: &str,
        make: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let Remembered {
            values, unnamed, ..
        } = &mut self.remembered;
        if !values.contains_key(name) {
            let text = unnamed
                .take()
                .map_or_else(|| stored::to_text(&make()?), Ok)?;
            values.insert(name.to_owned(), text);
        }
        stored::from_text(&values[name])
    }

    /// The least of the lengths that the step's iterators had at its first start.
    pub(crate) fn remember_length(&mut self, length: usize) -> Result<usize> {
        let stored = self
            .remembered
            .values
            .entry("length".to_owned())
            .or_insert_with(|| length.to_string());
        if self.already_read == 0 {
            *stored = length.min(stored.parse()?).to_string();
        }
        Ok(stored.parse()?)
    }

    /// The last checkpoint of this step in the job's latest completed instance that asked for the
    /// same `series`.
    pub fn previous_checkpoint<T: Storable>(&self, series: &str) -> Result<Option<T>> {
        (self.previous)(series)?
            .map(|text| stored::from_text(&text))
            .transpose()
    }
}

/// The values that a step's readers keep from its first start.
#[derive(Default)]
pub(crate) struct Remembered {
    pub values: BTreeMap<String, String>,
    /// The one value that format version 1 kept. It goes to the first reader that asks.
    pub unnamed: Option<String>,
    pub calls: u32,
}

/// What a reader of one slice tells the reader of groups around it. A group that crosses the end of
/// a slice belongs to that slice, so the first reads on, and the next passes over its first group.
#[derive(Default)]
pub(crate) struct SliceOverlap {
    pub is_sliced: AtomicBool,
    /// Whether reading begins where an earlier slice ends.
    pub follows_another: AtomicBool,
    /// Whether the last record came after the first record of the next slice.
    pub is_past_end: AtomicBool,
}
