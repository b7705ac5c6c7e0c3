//! Steps that read one of the job's files must read the same file, or a check of it would prove
//! nothing.

use std::path::Path;
use std::time::UNIX_EPOCH;

use batch_core::error::{Remedy, Result, fail};

use super::Options;
use super::run::{Environment, StepRun};

/// Changes whenever the file does.
fn version_of(path: &str) -> Option<String> {
    let file = Path::new(path)
        .metadata()
        .ok()
        .filter(std::fs::Metadata::is_file)?;
    Some(format!(
        "{} {}",
        file.len(),
        file.modified()
            .ok()?
            .duration_since(UNIX_EPOCH)
            .ok()?
            .as_nanos()
    ))
}

impl StepRun<'_> {
    /// Notes which version of its input the step reads. At its first start, that must be the one
    /// that earlier steps have read. Later an operator may have fixed a row for it.
    pub(super) fn check_shared_input(
        &self,
        options: &Options,
        input: &str,
        is_first_start: bool,
    ) -> Result<()> {
        let Environment {
            repository,
            owner,
            files,
            ..
        } = self.environment;
        let Some(version) = files
            .iter()
            .find(|file| *file == input)
            .and_then(|file| version_of(file))
        else {
            return Ok(());
        };
        if is_first_start
            && !options.resume_by_record
            && let Some(earlier) = repository.reader_of_another_version(owner, input, &version)?
        {
            fail!(
                "{input} has changed since step `{earlier}` read it; begin again with \
                 {new_instance}, or read it as it is now with {as_it_is}",
                as_it_is = Remedy::Set(format!("{}.resume=record", options.name)),
                new_instance = Remedy::NewInstance
            );
        }
        repository.note_input_version(self.start.key, input, &version)
    }
}

impl Environment {
    /// Does work that may itself replace one of the job's files, which later steps then read as a
    /// new one.
    pub(super) fn allowing_changes<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let before: Vec<_> = self.files.iter().map(|file| version_of(file)).collect();
        let result = work();
        for (file, _) in self
            .files
            .iter()
            .zip(before)
            .filter(|(file, before)| version_of(file) != *before)
        {
            self.repository.forget_input_version(&self.owner, file)?;
        }
        result
    }
}
