use std::any::{Any, TypeId, type_name};
use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Effects, OutputClaim, OutputRegistry, StepContext};
use crate::db::{Db, Reply};
use crate::disk;
use crate::error::{Context, Error, Result, fail};
use crate::record::Storable;

/// A target for items.
///
/// A step calls `open`; for each chunk `mark` and `write`, once or in pieces, with `undo` after a
/// piece that must not stay, and then `checkpoint`; and at the end `finish`, `checkpoint` and
/// `publish`. If it does not get that far, it calls `abort`.
///
/// ```
/// use batch_runtime::{Chunk, Effects, prelude::*};
///
/// struct Debits;
///
/// impl Writer<(i64, i64)> for Debits {
///     type Checkpoint = ();
///
///     fn effects(&self) -> Effects {
///         Effects::Database
///     }
///
///     fn write(&mut self, debits: &[(i64, i64)], chunk: &mut Chunk) -> Result<()> {
///         for debit in debits {
///             chunk.db().execute("UPDATE accounts SET cents = cents - ?2 WHERE id = ?1", debit)?;
///         }
///         Ok(())
///     }
///
///     fn checkpoint(&mut self, _flush: bool) -> Result<()> {
///         Ok(())
///     }
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot write the `{T}` that this step gives",
    note = "`TableWriter` and the file writers take any item that has `#[derive(Serialize)]`"
)]
pub trait Writer<T> {
    /// What it needs to go on after a restart, which commits with each chunk. Often `()`.
    type Checkpoint: Storable;

    /// Whether a write can be taken back. It decides how failures are isolated, so a writer around
    /// another passes it on, and one around several combines theirs with [`Effects::and`].
    fn effects(&self) -> Effects;

    /// Writes some or all of a chunk's items.
    fn write(&mut self, items: &[T], chunk: &mut Chunk<'_>) -> Result<()>;

    /// Called before each commit. With `flush`, what was written must be on the disk when it
    /// returns.
    fn checkpoint(&mut self, flush: bool) -> Result<Self::Checkpoint>;

    /// Gets ready to write from the start, or goes back to a checkpoint. It is called again when
    /// a whole chunk has to be written anew.
    fn open(
        &mut self,
        _checkpoint: Option<Self::Checkpoint>,
        _setup: &WriteSetup<'_>,
    ) -> Result<()> {
        Ok(())
    }

    /// For [`Effects::Staged`]: notes the point that `undo` returns to.
    fn mark(&mut self) {}

    /// For [`Effects::Staged`]: forgets what was written since the last `mark`.
    fn undo(&mut self) {}

    /// Called after the last chunk and the step's check, before one more checkpoint.
    fn finish(&mut self, _summary: &Summary<'_>) -> Result<()> {
        Ok(())
    }

    /// Makes the output visible. It may follow `open` alone: after a kill, and for a partition,
    /// whose output the launching process publishes once all partitions have ended and passed their
    /// check.
    fn publish(&mut self) -> Result<()> {
        Ok(())
    }

    /// Called when the step fails or stops, to let go of what the writer holds. What its
    /// checkpoints describe must stay, since a restart goes on from there.
    fn abort(&mut self) {}

    /// Names the target. A restart of a half-done step is refused if this has changed.
    fn describe(&self) -> String {
        String::new()
    }

    /// Shows an item to a person, for a dry run.
    fn preview(&self, _item: &T) -> Option<String> {
        None
    }

    /// The database that the step's transaction must be on, if it is not the repository's.
    fn database(&self) -> Result<Option<&Path>> {
        Ok(None)
    }
}

/// The chunk that a writer is writing.
pub struct Chunk<'a> {
    pub(crate) db: &'a Db,
    pub(crate) context: &'a StepContext,
    /// For each item, the number of its record and its place among that record's outputs.
    pub(crate) origin_of: &'a dyn Fn(usize) -> (u64, usize),
    pub(crate) blamed: Option<usize>,
    pub(crate) omitted: Vec<(usize, Error)>,
    /// When the write's last statement may fail.
    pub(crate) reply: Reply,
    /// Whether the writer has left a statement unanswered, as `reply` allows.
    pub(crate) is_unanswered: bool,
    /// Whether the writer has asked for the transaction, whatever its `Effects` say.
    pub(crate) has_used_db: Cell<bool>,
}

impl<'a> Chunk<'a> {
    pub(crate) fn new(
        db: &'a Db,
        context: &'a StepContext,
        origin_of: &'a dyn Fn(usize) -> (u64, usize),
    ) -> Self {
        Self {
            db,
            context,
            origin_of,
            blamed: None,
            omitted: Vec::new(),
            reply: Reply::Now,
            is_unanswered: false,
            has_used_db: Cell::new(false),
        }
    }

    /// The chunk's transaction, for a writer with [`Effects::Database`].
    pub fn db(&self) -> &'a Db {
        self.has_used_db.set(true);
        self.db
    }

    /// The step's context.
    pub fn context(&self) -> &StepContext {
        self.context
    }

    /// A key for `items[index]` that no other item has and that a restart repeats.
    pub fn item_key(&self, index: usize) -> String {
        match (self.origin_of)(index) {
            (record, 0) => self.context.key_of(record),
            (record, place) => format!("{}-{place}", self.context.key_of(record)),
        }
    }

    /// Lends the chunk to an inner writer that is given `items[part]`. Its blame is passed on, and
    /// an item that it leaves out fails the call, so that the writers beside it drop that item too.
    pub fn for_part(
        &mut self,
        part: Range<usize>,
        write: impl FnOnce(&mut Chunk<'_>) -> Result<()>,
    ) -> Result<()> {
        let origin_of = self.origin_of;
        let origin_of = &|index| origin_of(part.start + index);
        let mut inner = Chunk::new(self.db, self.context, origin_of);
        let written = write(&mut inner);
        self.has_used_db
            .set(self.has_used_db.get() || inner.has_used_db.get());
        let (blamed, error) = match (
            written,
            inner.omitted.into_iter().min_by_key(|(index, _)| *index),
        ) {
            (Err(error), _) => (inner.blamed, error),
            (Ok(()), Some((index, error))) => (Some(index), error),
            (Ok(()), None) => return Ok(()),
        };
        self.blamed = blamed.map(|index| part.start + index);
        Err(error)
    }

    /// Names `items[index]` as the cause of the error that `write` is about to return, which
    /// saves a search for it: `return Err(chunk.blame(index, error))`.
    pub fn blame(&mut self, index: usize, error: impl Into<Error>) -> Error {
        self.blamed = Some(index);
        error.into()
    }

    /// Reports that `items[index]` failed and left no trace, while `write` goes on with the rest.
    pub fn omit(&mut self, index: usize, error: impl Into<Error>) {
        self.omitted.push((index, error.into()));
    }
}

/// What a writer may use while it opens.
pub struct WriteSetup<'a> {
    pub(crate) context: &'a StepContext,
    pub(crate) db: &'a Db,
    pub(crate) state: TypeId,
    pub(crate) outputs: Arc<dyn OutputRegistry>,
    /// What the step's writers have claimed so far.
    pub(crate) claimed: RefCell<Vec<PathBuf>>,
}

impl WriteSetup<'_> {
    /// Takes the sole right to replace this file. It fails if another writer of the job has it, and
    /// in a partition it puts `publish` off until all partitions have ended.
    ///
    /// A series of files numbered with five digits is claimed as `out-*.csv`.
    pub fn claim(&self, path: &Path) -> Result<OutputClaim> {
        let path = disk::resolve(path);
        let mut claimed = self.claimed.borrow_mut();
        if claimed
            .iter()
            .any(|other| super::output::overlap(other, &path))
        {
            fail!(
                "two outputs of this step go to {}, and one would replace the other; give each its \
                 own",
                path.display()
            );
        }
        self.outputs.claim(&path)?;
        claimed.push(path.clone());
        Ok(OutputClaim {
            registry: Arc::clone(&self.outputs),
            path: path.into(),
        })
    }

    /// Which start of the step this is, from 1. A run that has been taken over may still be alive,
    /// so put this in the name of what you stage, and never write to what an earlier start has
    /// open.
    pub fn generation(&self) -> u32 {
        self.context.identity.generation
    }

    /// The step's context.
    pub fn context(&self) -> &StepContext {
        self.context
    }

    /// A key of this step of this instance, for naming what must not be taken for another's.
    pub fn step_key(&self) -> String {
        format!("{:016x}", self.context.identity.key)
    }

    /// The step's database, outside any transaction.
    pub fn db(&self) -> &Db {
        self.db
    }

    /// Whether the step's `#[state]` is of this type.
    pub fn has_state(&self, state: TypeId) -> bool {
        self.state == state
    }
}

/// A step's counts, in input records and over all runs of its instance:
/// `read = written + filtered + skipped`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    /// Records taken from the input, bad ones included.
    pub read: u64,
    /// Records whose outputs were written.
    pub written: u64,
    /// Records for which the step function gave nothing.
    pub filtered: u64,
    /// Records that failed and were set aside.
    pub skipped: u64,
}

impl std::ops::AddAssign for Counts {
    fn add_assign(&mut self, more: Self) {
        self.read += more.read;
        self.written += more.written;
        self.filtered += more.filtered;
        self.skipped += more.skipped;
    }
}

/// A step's outcome, as its writer sees it at the end.
pub struct Summary<'a> {
    /// The final counts.
    pub counts: Counts,
    pub(crate) state: &'a dyn Any,
    pub(crate) db: &'a Db,
}

impl Summary<'_> {
    /// The step's database, outside any transaction.
    pub fn db(&self) -> &Db {
        self.db
    }

    /// The step's `#[state]`.
    pub fn state<S: Any>(&self) -> Result<&S> {
        self.state
            .downcast_ref()
            .with_context(|| format!("the step's #[state] is not a `{}`", type_name::<S>()))
    }
}

/// An output does not hold what its checkpoint says. The step tries its last flushed checkpoint
/// next.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct TailLost(pub String);
