//! Noticing a step that was renamed between two runs, before it does the old one's work again.
//!
//! Whether the body will still reach the old name cannot be known in advance. So a new step is
//! refused when it looks like one that has work committed, and that this run has not reached.

use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use batch_core::error::{Remedy, Result, fail};

use super::Options;
use super::run::{Environment, StepRun};
use crate::repository::EarlierStep;

#[derive(Default)]
pub(crate) struct EarlierWork {
    steps: OnceLock<Vec<EarlierStep>>,
    /// How many `job.split` calls are under way.
    splits: AtomicUsize,
}

impl EarlierWork {
    /// While branches run side by side, steps are reached in no fixed order.
    pub fn in_any_order<T>(&self, work: impl FnOnce() -> T) -> T {
        self.splits.fetch_add(1, Relaxed);
        let result = work();
        self.splits.fetch_sub(1, Relaxed);
        result
    }
}

impl StepRun<'_> {
    /// For a step that has committed nothing yet. A repeating tasklet has no input and output.
    pub(super) fn refuse_if_renamed(
        &self,
        options: &Options,
        ends: Option<(String, String)>,
    ) -> Result<()> {
        let Environment {
            repository,
            owner,
            earlier_work,
            ..
        } = self.environment;
        if options.rerun {
            return Ok(());
        }
        let steps = match earlier_work.steps.get() {
            Some(steps) => steps,
            None => {
                let steps = repository.earlier_steps(owner)?;
                earlier_work.steps.get_or_init(|| steps)
            }
        };
        let is_in_order = earlier_work.splits.load(Relaxed) == 0;
        let is_like = |earlier: &&EarlierStep| match (&ends, &earlier.input, &earlier.output) {
            (Some((input, output)), Some(old_input), Some(old_output)) => {
                let is_same =
                    |old: &str, new: &str| owner.secrets.mask(old) == owner.secrets.mask(new);
                let same_input = is_same(old_input, input) && (is_in_order || !input.is_empty());
                let interrupts = is_in_order && !earlier.is_complete && !output.is_empty();
                is_same(old_output, output) && (same_input || interrupts)
            }
            (None, None, None) => is_in_order && !earlier.is_complete,
            _ => false,
        };
        for EarlierStep {
            key,
            name,
            is_complete,
            ..
        } in steps.iter().filter(is_like)
        {
            if !repository.has_reached(owner, *key)? {
                let left = if *is_complete {
                    "completed"
                } else {
                    "half done"
                };
                fail!(
                    "an earlier run left step `{name}` {left}, and this looks like the same step \
                     under a new name, which would write its records again; keep the old name \
                     until this instance has completed (or, if this is another step, run it after \
                     `{name}`), or give the instance up with {}",
                    Remedy::Abandon(owner.execution)
                );
            }
        }
        Ok(())
    }
}
