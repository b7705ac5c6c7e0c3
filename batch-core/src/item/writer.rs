use std::path::Path;

use serde::Serialize;

use super::{Chunk, Effects, Summary, WriteSetup};
use crate::error::Result;
use crate::record::Storable;

/// A target for items.
///
/// A step calls `open`; for each chunk `mark` and `write`, once or in pieces, with `undo` after a
/// piece that must not stay, and then `checkpoint`; and at the end `finish`, `checkpoint` and
/// `publish`. If it does not get that far, it calls `abort`.
///
/// A writer around another must pass on every method, those with a default too.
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

/// An item as JSON, for [`Writer::preview`].
pub fn preview_as_json<T: Serialize>(item: &T) -> Option<String> {
    serde_json::to_string(item).ok()
}
