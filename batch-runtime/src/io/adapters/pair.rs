//! Two writers in one transaction.

use std::collections::HashSet;
use std::ops::Range;
use std::path::Path;

use batch_core::error::{Error, Result};
use batch_core::item::{Chunk, Effects, Summary, WriteSetup, Writer};

use crate::step::Guarded;

/// Gives every item to two writers. An item that either refuses is in neither, as far as they can
/// undo.
#[derive(Debug)]
pub struct Tee<A, B>(Pair<A, B>);

impl<A, B> Tee<A, B> {
    /// Writes to both. Nest it for more.
    pub fn new(first: A, second: B) -> Self {
        Self(Pair::new(first, second))
    }
}

/// Gives each item to one of two writers.
#[derive(Debug)]
pub struct Route<F, A, B>(Pair<A, B>, F);

impl<F, A, B> Route<F, A, B> {
    /// Items that pass the test go to `passed`, and the rest to `others`. Nest it for more.
    pub fn new<T>(test: F, passed: A, others: B) -> Self
    where
        F: Fn(&T) -> bool,
    {
        Self(Pair::new(passed, others), test)
    }
}

#[derive(Debug)]
struct Pair<A, B> {
    first: Side<A>,
    second: Side<B>,
}

#[derive(Debug)]
struct Side<W> {
    writer: Guarded<W>,
    /// The items of this chunk that a writer which cannot undo has accepted.
    accepted: HashSet<String>,
    /// Set if the step's transaction is on a database that only the other side names.
    is_barred_from_db: bool,
}

impl<A, B> Pair<A, B> {
    fn new(first: A, second: B) -> Self {
        Self {
            first: Side::new(first),
            second: Side::new(second),
        }
    }
}

impl<W> Side<W> {
    fn new(writer: W) -> Self {
        Self {
            writer: Guarded::new(writer),
            accepted: HashSet::new(),
            is_barred_from_db: false,
        }
    }

    fn write<T>(&mut self, items: &[T], part: Range<usize>, chunk: &mut Chunk<'_>) -> Result<()>
    where
        W: Writer<T>,
    {
        chunk.refer_to(items);
        let key = self
            .writer
            .effects()
            .is_irreversible()
            .then(|| chunk.item_key(part.start));
        if key.as_ref().is_some_and(|key| self.accepted.contains(key)) {
            return Ok(());
        }
        let mut has_used_db = false;
        let written = chunk.for_part(part.clone(), |own| {
            let items = &items[part];
            own.refer_to(items);
            let written = self.writer.write(items, own);
            has_used_db = own.has_used_db();
            written
        });
        if has_used_db && self.is_barred_from_db {
            return Err(two_databases());
        }
        // What it did in the transaction may yet be undone, and must then be done again.
        written.map(|()| self.accepted.extend(key.filter(|_| !has_used_db)))
    }
}

fn two_databases() -> Error {
    let message = "its two writers name different databases, which cannot share a transaction; \
        give both the same, or use two steps";
    Error::without_values(message.to_owned()).fatal()
}

/// All of `Writer` but `write`, which is the same for both kinds of pair.
macro_rules! both {
    () => {
        type Checkpoint = (Option<A::Checkpoint>, Option<B::Checkpoint>);

        fn effects(&self) -> Effects {
            self.0
                .first
                .writer
                .effects()
                .and(self.0.second.writer.effects())
        }

        fn open(
            &mut self,
            checkpoint: Option<Self::Checkpoint>,
            setup: &WriteSetup<'_>,
        ) -> Result<()> {
            let is_elsewhere = self.database()?.is_some();
            self.0.first.is_barred_from_db =
                is_elsewhere && self.0.first.writer.database()?.is_none();
            self.0.second.is_barred_from_db =
                is_elsewhere && self.0.second.writer.database()?.is_none();
            let (first, second) = checkpoint.unzip();
            self.0.first.writer.open(first, setup)?;
            self.0.second.writer.open(second, setup)
        }

        fn mark(&mut self) {
            self.0.first.writer.mark();
            self.0.second.writer.mark();
        }

        fn undo(&mut self) {
            self.0.first.writer.undo();
            self.0.second.writer.undo();
        }

        fn checkpoint(&mut self, flush: bool) -> Result<Self::Checkpoint> {
            self.0.first.accepted.clear();
            self.0.second.accepted.clear();
            Ok((
                self.0.first.writer.checkpoint(flush)?,
                self.0.second.writer.checkpoint(flush)?,
            ))
        }

        fn finish(&mut self, summary: &Summary<'_>) -> Result<()> {
            self.0.first.writer.finish(summary)?;
            self.0.second.writer.finish(summary)
        }

        fn publish(&mut self) -> Result<()> {
            self.0.first.writer.publish()?;
            self.0.second.writer.publish()
        }

        fn describe(&self) -> String {
            format!(
                "{} and {}",
                self.0.first.writer.describe(),
                self.0.second.writer.describe()
            )
        }

        fn preview(&self, item: &T) -> Option<String> {
            self.0
                .first
                .writer
                .preview(item)
                .or_else(|| self.0.second.writer.preview(item))
        }

        fn database(&self) -> Result<Option<&Path>> {
            let first = &self.0.first.writer;
            let second = &self.0.second.writer;
            let clash = match (first.database()?, second.database()?) {
                (Some(a), Some(b)) => a != b,
                (Some(_), None) => second.effects() == Effects::Database,
                (None, Some(_)) => first.effects() == Effects::Database,
                (None, None) => false,
            };
            if clash {
                return Err(two_databases());
            }
            Ok(first.database()?.or(second.database()?))
        }

        fn abort(&mut self) {
            self.0.first.writer.abort();
            self.0.second.writer.abort();
        }
    };
}

impl<T, A: Writer<T>, B: Writer<T>> Writer<T> for Tee<A, B> {
    both!();

    fn write(&mut self, items: &[T], chunk: &mut Chunk<'_>) -> Result<()> {
        let Pair { first, second } = &mut self.0;
        // What can be undone goes first, so that an item it refuses is never sent.
        if first.writer.effects() > second.writer.effects() {
            second.write(items, 0..items.len(), chunk)?;
            return first.write(items, 0..items.len(), chunk);
        }
        first.write(items, 0..items.len(), chunk)?;
        second.write(items, 0..items.len(), chunk)
    }
}

impl<T, F: Fn(&T) -> bool, A: Writer<T>, B: Writer<T>> Writer<T> for Route<F, A, B> {
    both!();

    fn write(&mut self, items: &[T], chunk: &mut Chunk<'_>) -> Result<()> {
        let (passed, mut start): (Vec<bool>, _) = (items.iter().map(&self.1).collect(), 0);
        for run in passed.chunk_by(PartialEq::eq) {
            let part = start..start + run.len();
            start = part.end;
            if run[0] {
                self.0.first.write(items, part, chunk)
            } else {
                self.0.second.write(items, part, chunk)
            }?;
        }
        Ok(())
    }
}
