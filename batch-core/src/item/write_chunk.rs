//! One call of a writer.

use std::cell::Cell;
use std::ops::Range;

use serde::Serialize;

use super::StepContext;
use crate::db::{BulkInsert, Db, Load, Reply};
use crate::error::{Error, Result};

/// The chunk that a writer is writing.
pub struct Chunk<'a> {
    call: WriteCall<'a>,
    /// The address and length of the slice that the indexes are to be of.
    items: Option<(usize, usize)>,
    /// Whether a writer has been given another, so that its indexes say nothing of this one.
    has_other_items: bool,
    blamed: Option<usize>,
    omitted: Vec<(usize, Error)>,
    is_unanswered: bool,
    has_used_db: Cell<bool>,
}

/// What the step gives to one call of a writer.
#[derive(Clone, Copy)]
pub struct WriteCall<'a> {
    /// The chunk's transaction.
    pub db: &'a Db,
    /// The step's context.
    pub context: &'a StepContext,
    /// For each item, the number of its record and its place among that record's outputs.
    pub origin_of: &'a dyn Fn(usize) -> (u64, usize),
    /// Whether only the commit follows, and the step would write the chunk again if that failed.
    pub is_last: bool,
}

/// What came of one call of a writer.
pub struct WriteReport {
    /// What it returned.
    pub outcome: Result<()>,
    /// The item that it named as the cause of its error.
    pub blamed: Option<usize>,
    /// The items that it left out.
    pub omitted: Vec<(usize, Error)>,
    /// Whether it has left an insert for the commit to answer.
    pub is_unanswered: bool,
    /// Whether it has asked for the transaction, whatever its `Effects` say.
    pub has_used_db: bool,
}

impl WriteCall<'_> {
    /// Makes the call.
    pub fn run(self, write: impl FnOnce(&mut Chunk<'_>) -> Result<()>) -> WriteReport {
        let mut chunk = Chunk {
            call: self,
            items: None,
            has_other_items: false,
            blamed: None,
            omitted: Vec::new(),
            is_unanswered: false,
            has_used_db: Cell::new(false),
        };
        let mut outcome = write(&mut chunk);
        if chunk.has_other_items {
            chunk.blamed = None;
            let first = chunk.omitted.drain(..).next();
            outcome = outcome.and(first.map_or(Ok(()), |(_, error)| Err(error)));
        }
        WriteReport {
            outcome,
            blamed: chunk.blamed,
            omitted: chunk.omitted,
            is_unanswered: chunk.is_unanswered,
            has_used_db: chunk.has_used_db.get(),
        }
    }
}

impl<'a> Chunk<'a> {
    /// The chunk's transaction, for a writer with [`Effects::Database`](super::Effects::Database).
    pub fn db(&self) -> &'a Db {
        self.has_used_db.set(true);
        self.call.db
    }

    /// Whether [`db`](Self::db) has been called, so that a rollback may take back what was written.
    pub fn has_used_db(&self) -> bool {
        self.has_used_db.get()
    }

    /// The step's context.
    pub fn context(&self) -> &StepContext {
        self.call.context
    }

    /// A key for `items[index]` that no other item has and that a restart repeats.
    pub fn item_key(&self, index: usize) -> String {
        match (self.call.origin_of)(index) {
            (record, 0) => self.call.context.key_of(record),
            (record, place) => format!("{}-{place}", self.call.context.key_of(record)),
        }
    }

    /// Lends the chunk to an inner writer that is given `items[part]`, or one item for each of
    /// those, in order. Its blame is passed on, and an item that it leaves out fails the call, so
    /// that the writers beside it drop that item too.
    pub fn for_part(
        &mut self,
        part: Range<usize>,
        write: impl FnOnce(&mut Chunk<'_>) -> Result<()>,
    ) -> Result<()> {
        let origin_of = self.call.origin_of;
        let origin_of = &|index| origin_of(part.start + index);
        let inner = WriteCall {
            origin_of,
            is_last: false,
            ..self.call
        }
        .run(write);
        self.has_used_db
            .set(self.has_used_db.get() || inner.has_used_db);
        let (blamed, error) = match (
            inner.outcome,
            inner.omitted.into_iter().min_by_key(|(index, _)| *index),
        ) {
            (Err(error), _) => (inner.blamed, error),
            (Ok(()), Some((index, error))) => (Some(index), error),
            (Ok(()), None) => return Ok(()),
        };
        self.blamed = blamed.map(|index| part.start + index);
        Err(error)
    }

    /// Inserts all of the chunk's items as `TableWriter` does: those that the table refuses are
    /// [omitted](Self::omit), `load` counts the others, and a server gets them together with the
    /// commit. [`Db::insert`] is the simpler way.
    ///
    /// # Errors
    ///
    /// If the insert fails without naming the rows at fault.
    pub fn insert<T: Serialize>(
        &mut self,
        bulk: &mut BulkInsert,
        items: &[T],
        load: &mut Load,
    ) -> Result<()> {
        self.refer_to(items);
        let db = self.db();
        let can_wait = self.call.is_last && !load.is_count_due(items.len() as u64);
        self.is_unanswered |= can_wait && db.dialect().can_reply_later();
        let reply = if can_wait {
            Reply::WithCommit
        } else {
            Reply::Now
        };
        self.omitted
            .extend(bulk.write(db, items, reply, Some(load))?);
        load.count_if_due(db)
    }

    /// Says which items the indexes of [`blame`](Self::blame) and [`omit`](Self::omit) are of. Call
    /// it first in a `write` that uses those.
    ///
    /// A writer around yours may have sorted or filtered the step's items. The step then sets your
    /// indexes aside, and searches for the bad items itself.
    pub fn refer_to<T>(&mut self, items: &[T]) {
        let slice = (items.as_ptr().addr(), items.len());
        self.has_other_items |= *self.items.get_or_insert(slice) != slice;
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
