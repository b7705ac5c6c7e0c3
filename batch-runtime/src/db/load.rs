//! A writer's running account of what its table must hold.

use super::loaded::{Tally, count_up_to};
use super::{Database, Db, Loaded, Table};
use crate::error::Result;

#[derive(Default)]
pub(crate) struct Load {
    pub allow_emptied: bool,
    target: Option<(Table, Database)>,
    loaded: Loaded,
    marked: Tally,
}

impl Load {
    /// Fails if the table has lost the rows of the checkpoint. `adds_rows` is false for an upsert.
    pub fn open(&mut self, db: &Db, table: Table, checkpoint: Option<Loaded>, adds_rows: bool) -> Result<()> {
        self.loaded = checkpoint.unwrap_or_default().resume(db, &table, adds_rows, self.allow_emptied)?;
        self.marked = self.loaded.tally;
        self.target = Some((table, db.database().clone()));
        Ok(())
    }

    pub fn table(&self) -> Option<&Table> {
        self.target.as_ref().map(|(table, _)| table)
    }

    pub fn add(&mut self, written: u64) {
        self.loaded.tally.written += written;
        self.note_distinct(written.min(1));
    }

    /// Notes that this many of the written rows are known to differ in their keys.
    pub fn note_distinct(&mut self, rows: u64) {
        if self.table().is_some_and(|table| table.keeps_every_row) {
            self.loaded.tally.held = self.loaded.tally.held.max(rows);
        }
    }

    /// Where not every item adds a row, the rows are counted each time that the items have doubled.
    pub fn is_count_due(&self, more: u64) -> bool {
        let Tally { written, held, counted_at } = self.loaded.tally;
        self.loaded.needs_counting() && written + more > 2 * held.max(counted_at)
    }

    pub fn count_if_due(&mut self, db: &Db) -> Result<()> {
        if let Some(table) = self.table().filter(|_| self.is_count_due(0)) {
            let Tally { written, held, .. } = self.loaded.tally;
            let found = count_up_to(db, &table.name.to_string(), written)?;
            self.loaded.tally = Tally { written, held: held.max(found), counted_at: written };
        }
        Ok(())
    }

    pub fn mark(&mut self) {
        self.marked = self.loaded.tally;
    }

    pub fn undo(&mut self) {
        self.loaded.tally = self.marked;
    }

    pub fn checkpoint(&self) -> Loaded {
        self.loaded.clone()
    }

    pub fn finish(&self, db: &Db) -> Result<()> {
        match self.loaded.verify(db) {
            // An outage takes nothing from a logged table, and the step's last commit can retry it.
            Err(outage) if outage.is_outage() && !self.loaded.is_unlogged() => {
                db.fail_next_transaction(outage);
                Ok(())
            }
            outcome => outcome,
        }
    }

    /// The step's last commit comes after `finish`, and may have been retried through a crash.
    pub fn publish(&self) -> Result<()> {
        match &self.target {
            Some((_, database)) if self.loaded.is_unlogged() => self.loaded.verify(&database.connect()?),
            _ => Ok(()),
        }
    }
}
