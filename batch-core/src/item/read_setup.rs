//! What a reader is given when it opens.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::StepContext;
use super::databases::Databases;
use crate::db::{Database, OpenMode};
use crate::error::Result;
use crate::record::{Storable, stored};

/// What a reader may use while it opens.
pub struct ReadSetup<'a> {
    step: ReadEnvironment<'a>,
    overlap: Option<Arc<SliceOverlap>>,
}

/// What a [`ReadSetup`] is made from.
pub struct ReadEnvironment<'a> {
    /// The step's context.
    pub context: &'a StepContext,
    /// The databases of the execution.
    pub databases: &'a Databases,
    /// The database of the step's transaction.
    pub target: &'a Database,
    /// Whether the text of skipped records is kept.
    pub keeps_text: bool,
    /// What the step's readers kept at its first start. They add to it.
    pub remembered: &'a mut Remembered,
    /// The records that earlier runs of the step have committed.
    pub already_read: u64,
    /// Looks up the last checkpoint of a series.
    pub previous: &'a dyn Fn(&str) -> Result<Option<String>>,
}

impl<'a> From<ReadEnvironment<'a>> for ReadSetup<'a> {
    fn from(step: ReadEnvironment<'a>) -> Self {
        Self {
            step,
            overlap: None,
        }
    }
}

impl ReadSetup<'_> {
    /// The step's context.
    pub fn context(&self) -> &StepContext {
        self.step.context
    }

    /// The database at a location, or the job's own.
    pub fn database(&self, location: Option<&Path>) -> Result<Database> {
        self.step.databases.get(location, OpenMode::Existing)
    }

    /// The database of the step's transaction.
    pub fn target(&self) -> &Database {
        self.step.target
    }

    /// How many records earlier runs of the step have committed.
    pub fn already_read(&self) -> u64 {
        self.step.already_read
    }

    /// For a reader of one slice: present if a reader of groups is around it.
    pub fn slice_overlap(&self) -> Option<&Arc<SliceOverlap>> {
        self.overlap.as_ref()
    }

    /// For a reader of groups: opens the reader inside it, which tells `overlap` where its slice
    /// ends.
    pub fn with_slice_overlap<T>(
        &mut self,
        overlap: &Arc<SliceOverlap>,
        open: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let outer = self.overlap.replace(Arc::clone(overlap));
        let opened = open(self);
        self.overlap = outer;
        opened
    }

    /// Whether the text of skipped records is kept, so that [`Origin::text`](super::Origin::text)
    /// is worth making.
    pub fn keeps_text(&self) -> bool {
        self.step.keeps_text
    }

    /// A value that is made when the step first starts and is the same on every restart, such as a
    /// list of files. Several are told apart by the order of the calls.
    pub fn remember<T: Storable>(&mut self, make: impl FnOnce() -> Result<T>) -> Result<T> {
        self.step.remembered.calls += 1;
        self.remember_as(&format!("#{}", self.step.remembered.calls), make)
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
        } = &mut *self.step.remembered;
        if !values.contains_key(name) {
            let text = unnamed
                .take()
                .map_or_else(|| stored::to_text(&make()?), Ok)?;
            values.insert(name.to_owned(), text);
        }
        stored::from_text(&values[name])
    }

    /// For an input that can be told from another only by its length: the least that any of the
    /// step's readers gave at its first start.
    pub fn remember_length(&mut self, length: usize) -> Result<usize> {
        let stored = self
            .step
            .remembered
            .values
            .entry("length".to_owned())
            .or_insert_with(|| length.to_string());
        if self.step.already_read == 0 {
            *stored = length.min(stored.parse()?).to_string();
        }
        Ok(stored.parse()?)
    }

    /// The last checkpoint of this step in the job's latest completed instance that asked for the
    /// same `series`.
    pub fn previous_checkpoint<T: Storable>(&self, series: &str) -> Result<Option<T>> {
        (self.step.previous)(series)?
            .map(|text| stored::from_text(&text))
            .transpose()
    }
}

/// The values that a step's readers keep from its first start.
#[derive(Default)]
pub struct Remembered {
    /// Each as it is stored, by its name.
    pub values: BTreeMap<String, String>,
    /// The one value that format version 1 kept. It goes to the first reader that asks.
    pub unnamed: Option<String>,
    calls: u32,
}

/// What a reader of one slice tells the reader of groups around it. A group that crosses the end of
/// a slice belongs to that slice, so the first reads on, and the next passes over its first group.
#[derive(Default)]
pub struct SliceOverlap {
    /// Whether the inner reader reads a slice at all.
    pub is_sliced: AtomicBool,
    /// Whether reading begins where an earlier slice ends.
    pub follows_another: AtomicBool,
    /// Whether the last record came after the first record of the next slice.
    pub is_past_end: AtomicBool,
}
