//! Publishing the outputs of all partitions together, once the whole step is known to be good.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use batch_core::error::{Context, Result};
use batch_core::item::StepContext;
use batch_core::path;

use super::PartitionSet;
use crate::repository::{StepFacts, StepOutputs};

impl PartitionSet<'_> {
    pub(super) fn publish(&self) -> Result<()> {
        let repository = &self.environment.repository;
        let unpublished = repository.unpublished_partitions(self.key)?;
        let due = || {
            (0..self.parts.len())
                .filter_map(|index| Some((index, *unpublished.get(&self.name_of(index))?)))
        };
        // One partition's lost file must keep the others' from appearing.
        due().try_for_each(|(index, key)| self.reopen(index, key, false))?;
        self.write_rejects()?;
        for (index, key) in due() {
            repository.check_ownership(&self.environment.owner)?;
            self.reopen(index, key, true)?;
            repository.describe_step(
                key,
                &StepFacts {
                    unpublished: false,
                    ..repository.step_facts(key)?
                },
            )?;
        }
        Ok(())
    }

    fn reopen(&self, index: usize, key: i64, publish: bool) -> Result<()> {
        let environment = self.environment;
        let outputs = Arc::new(StepOutputs::new(
            &environment.repository,
            &environment.owner,
            key,
        ));
        let reopened = (self.with_part)(&self.parts[index], &mut |step| {
            let identity = environment.identity_of(
                &self.name_of(index),
                key,
                Arc::clone(&outputs),
                step.options(),
            );
            let context = StepContext::from(identity);
            step.reopen_finished(environment, &context, publish)?;
            if publish {
                outputs.check_published()
            } else {
                Ok(())
            }
        });
        reopened.with_context(|| format!("partition {index}"))
    }

    fn write_rejects(&self) -> Result<()> {
        let mut files: BTreeMap<PathBuf, Vec<String>> = BTreeMap::new();
        // A step without partitions still replaces the last run's file.
        files.extend(
            self.options
                .reject_file
                .iter()
                .map(|path| (path::resolve(path), Vec::new())),
        );
        for (index, part) in self.parts.iter().enumerate() {
            (self.with_part)(part, &mut |step| {
                if let Some(path) = &step.options().reject_file {
                    files
                        .entry(path::resolve(path))
                        .or_default()
                        .push(self.name_of(index));
                }
                Ok(())
            })?;
        }
        files
            .iter()
            .try_for_each(|(path, partitions)| self.environment.write_rejects(partitions, path))
    }
}
