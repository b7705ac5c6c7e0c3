use std::collections::BTreeMap;

use batch_core::error::{Result, fail};

use crate::job::JobDefinition;
use crate::repository::LaunchError;

/// A `#[job]`, as it announces itself to [`JobRegistry::discover`].
pub struct JobEntry(pub fn() -> JobDefinition);
inventory::collect!(JobEntry);

/// The name of a `#[step]`, so that a setting for a misspelt one can be refused.
pub struct StepName(pub &'static str);
inventory::collect!(StepName);

/// The jobs that a program can launch by name.
#[derive(Debug, Clone, Default)]
pub struct JobRegistry(BTreeMap<String, JobDefinition>);

impl JobRegistry {
    /// An empty registry.
    pub fn new() -> Self {
        Self::default()
    }

    /// Every `#[job]` in the program. A crate that nothing refers to is not linked, so name such a
    /// crate once: `use my_jobs as _;`.
    pub fn discover() -> Result<Self> {
        inventory::iter::<JobEntry>
            .into_iter()
            .try_fold(Self::new(), |registry, entry| registry.register(entry.0()))
    }

    /// Adds a job. A second of the same name is an error.
    pub fn register(mut self, definition: JobDefinition) -> Result<Self> {
        let name = definition.name().to_owned();
        let params = definition.params();
        for (index, param) in params.iter().enumerate() {
            if param.is_reserved()
                || params[..index]
                    .iter()
                    .any(|earlier| earlier.name == param.name)
            {
                fail!(
                    "job `{name}` cannot have the parameter `{}`, because the flag --{} is taken",
                    param.name,
                    param.flag()
                );
            }
        }
        if self.0.insert(name.clone(), definition).is_some() {
            fail!("two jobs are named `{name}`; rename one, as with #[job(name = \"..\")]");
        }
        Ok(self)
    }

    /// The job of this name.
    pub fn get(&self, name: &str) -> Option<&JobDefinition> {
        self.0.get(name)
    }

    /// All jobs, by name.
    pub fn jobs(&self) -> impl Iterator<Item = &JobDefinition> {
        self.0.values()
    }

    pub(crate) fn find(&self, name: &str) -> Result<&JobDefinition, LaunchError> {
        let known = || {
            self.0
                .keys()
                .map(String::as_str)
                .collect::<Vec<_>>()
                .join(", ")
        };
        self.get(name).ok_or_else(|| {
            LaunchError::InvalidParameters(format!(
                "this program has no job `{name}`; it has: {}",
                known()
            ))
        })
    }
}
