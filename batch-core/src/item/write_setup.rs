use std::any::TypeId;
use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::output::OutputRegistry;
use super::{OutputClaim, StepContext};
use crate::db::Db;
use crate::error::{Context, Result, fail};
use crate::path;

/// What a writer may use while it opens.
pub struct WriteSetup<'a> {
    context: &'a StepContext,
    db: &'a Db,
    location: Option<&'a Path>,
    state: TypeId,
    outputs: Arc<dyn OutputRegistry>,
    /// What the step's writers have claimed so far.
    claimed: RefCell<Vec<PathBuf>>,
}

impl<'a> WriteSetup<'a> {
    /// The setup for the writers of a step whose `#[state]` is of this type, and whose `db` is at
    /// `location` unless it is the repository's.
    ///
    /// # Errors
    ///
    /// If the context is not that of a running step.
    pub fn new(
        context: &'a StepContext,
        db: &'a Db,
        location: Option<&'a Path>,
        state: TypeId,
    ) -> Result<Self> {
        let identity = &context.identity;
        let outputs = identity
            .outputs
            .clone()
            .context("the step has not started")?;
        let rejects = identity.reject_file.iter().map(|file| path::resolve(file));
        Ok(Self {
            context,
            db,
            location,
            state,
            outputs,
            claimed: RefCell::new(rejects.collect()),
        })
    }

    /// Takes the sole right to replace this file. It fails if another writer of the job has it, and
    /// in a partition it puts `publish` off until all partitions have ended.
    ///
    /// After `publish`, the step fails unless the claim [says so](OutputClaim::record_published).
    ///
    /// A series of files numbered with five digits is claimed as `out-*.csv`.
    pub fn claim(&self, path: &Path) -> Result<OutputClaim> {
        let path = path::resolve(path);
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
        let number = claimed.len() - self.context.identity.reject_file.iter().len();
        claimed.push(path.clone());
        Ok(OutputClaim {
            registry: Arc::clone(&self.outputs),
            path: path.into(),
            number,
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

    /// As [`db`](Self::db), for a writer whose [`database`](super::Writer::database) gives this.
    ///
    /// # Errors
    ///
    /// If the step is on another, since a writer around this one has not passed that on.
    pub fn db_at(&self, location: Option<&Path>) -> Result<&Db> {
        if location.is_some() && location != self.location {
            fail!(
                "the writer names a database of its own, but the step is on {}; a writer around \
                 it must pass `database` on",
                self.db.database()
            );
        }
        Ok(self.db)
    }

    /// Whether the step's `#[state]` is of this type.
    pub fn has_state(&self, state: TypeId) -> bool {
        self.state == state
    }
}
