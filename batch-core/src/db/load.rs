//! A writer's running account of what its table must hold.

use super::connection::Deletions;
use super::loaded::{Tally, count_up_to};
use super::witnesses::Witnesses;
use super::{Database, Db, Loaded, OnConflict, Table};
use crate::error::Result;
use crate::record::Rows;

/// A writer's running account of what its table must hold, by which it notices lost rows.
#[derive(Default)]
pub struct Load {
    /// Whether others may take rows out of the table.
    pub allow_emptied: bool,
    /// Keeps the values of rows out of the checkpoint.
    pub is_sensitive: bool,
    database: Option<Database>,
    deletions: Deletions,
    loaded: Loaded,
    marked: (Tally, Witnesses),
}

impl Load {
    /// Fails if the table has lost the rows of the checkpoint. `adds_rows` is false for an upsert.
    pub fn open(
        &mut self,
        db: &Db,
        table: &Table,
        checkpoint: Option<Loaded>,
        adds_rows: bool,
    ) -> Result<()> {
        self.loaded =
            checkpoint
                .unwrap_or_default()
                .resume(db, table, adds_rows, self.allow_emptied)?;
        self.database = Some(db.database().clone());
        self.deletions = db.deletions();
        self.mark();
        Ok(())
    }

    /// Counts rows that were inserted or updated.
    pub fn add(&mut self, table: &Table, written: u64) {
        let tally = &mut self.loaded.tally;
        tally.written += written;
        if table.keeps_every_row {
            tally.held = tally.held.max(written.min(1));
        }
    }

    /// Picks witnesses among the rows at `stored`. `field_of` gives the place of a column's value
    /// in a row.
    pub fn note_rows(
        &mut self,
        table: &Table,
        on_conflict: &OnConflict,
        rows: &Rows,
        stored: impl DoubleEndedIterator<Item = usize> + Clone,
        field_of: impl Fn(&str) -> Option<usize>,
    ) {
        if self.allow_emptied || !table.keeps_every_row {
            return;
        }
        if self.loaded.witnesses.is_empty() {
            self.loaded.witnesses =
                choose_columns(table, on_conflict, |column| field_of(column).is_some());
        }
        self.loaded.witnesses.note(rows, stored, field_of);
    }

    /// Where neither the items nor witnesses tell, the rows are counted each time that the items
    /// have doubled.
    pub fn is_count_due(&self, more: u64) -> bool {
        let Tally {
            written,
            held,
            counted_at,
        } = self.loaded.tally;
        let has_witnesses = !self.is_sensitive && !self.loaded.witnesses.is_empty();
        !has_witnesses && self.loaded.needs_counting() && written + more > 2 * held.max(counted_at)
    }

    /// Counts the table's rows, if [that is due](Self::is_count_due).
    pub fn count_if_due(&mut self, db: &Db) -> Result<()> {
        if self.is_count_due(0) {
            let Tally { written, held, .. } = self.loaded.tally;
            let found = count_up_to(db, &self.loaded.loaded_table, written)?;
            self.loaded.tally = Tally {
                written,
                held: held.max(found),
                counted_at: written,
            };
        }
        Ok(())
    }

    /// Notes the point that `undo` returns to.
    pub fn mark(&mut self) {
        self.marked = (self.loaded.tally, self.loaded.witnesses.clone());
    }

    /// Forgets the rows since the last `mark`.
    pub fn undo(&mut self) {
        (self.loaded.tally, self.loaded.witnesses) = self.marked.clone();
    }

    /// What the writer stores with each chunk.
    pub fn checkpoint(&mut self) -> Loaded {
        self.loaded.step_deletes |= self.deletions.any();
        let mut checkpoint = self.loaded.clone();
        if self.is_sensitive {
            checkpoint.witnesses = Witnesses::default();
        }
        checkpoint
    }

    /// For the writer's `finish`: fails if the table has lost rows.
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
        match &self.database {
            Some(database) if self.loaded.is_unlogged() => self.loaded.verify(&database.connect()?),
            _ => Ok(()),
        }
    }
}

/// The columns in which the table is sure to show what was written.
fn choose_columns(
    table: &Table,
    on_conflict: &OnConflict,
    is_filled: impl Fn(&str) -> bool,
) -> Witnesses {
    let usable = || {
        table
            .comparable
            .iter()
            .filter(|column| is_filled(column))
            .cloned()
    };
    let is_usable = |key: &&Vec<String>| {
        !key.is_empty()
            && key
                .iter()
                .all(|part| usable().any(|column| column == *part))
    };
    let is_named = |key: &[String], names: &[String]| {
        key.len() == names.len()
            && key
                .iter()
                .all(|part| names.iter().any(|name| name.eq_ignore_ascii_case(part)))
    };
    let mut keys = table.unique_keys.iter().filter(is_usable);
    let by_key = |key: &Vec<String>| Witnesses::new(key, std::iter::empty());
    let witnesses = match on_conflict {
        OnConflict::Refuse => keys
            .next()
            .map(by_key)
            .or_else(|| Some(Witnesses::new(&[], usable()))),
        OnConflict::Update(names) => keys
            .find(|key| is_named(key, names))
            .map(|key| Witnesses::new(key, usable())),
        // Of an ignored item the table has only the key that it collided with.
        OnConflict::Ignore(names) => keys
            .find(|key| table.unique_keys.len() == 1 || is_named(key, names))
            .map(by_key),
    };
    witnesses.unwrap_or_default()
}
