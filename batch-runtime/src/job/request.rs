use std::fmt::{self, Display};
use std::path::Path;

use super::JobDefinition;
use crate::repository::{LaunchError, Parameters, Target};
use crate::step::Settings;

/// A job to launch, with its parameters. `#[job]` generates a typed way to make one,
/// `name::request(..)`.
#[derive(Clone)]
#[must_use = "a request does nothing until it is given to a `JobLauncher`"]
pub struct JobRequest {
    pub(crate) job: String,
    pub(crate) definition: Option<JobDefinition>,
    pub(crate) parameters: Parameters,
    pub(crate) target: Target,
    settings: Vec<String>,
    unreadable_path: Option<String>,
}

impl JobRequest {
    /// The job of this name in the launcher's registry.
    pub fn new(job: impl Into<String>) -> Self {
        Self {
            job: job.into(),
            definition: None,
            parameters: Parameters::new(),
            target: Target::Latest,
            settings: Vec::new(),
            unreadable_path: None,
        }
    }

    /// This job, registered or not.
    pub fn of(definition: JobDefinition) -> Self {
        Self {
            definition: Some(definition.clone()),
            ..Self::new(definition.name())
        }
    }

    /// Gives a parameter a value, as it would be typed. For a list, call it for each value.
    pub fn param(mut self, name: &str, value: impl Display) -> Self {
        self.parameters
            .entry(name.replace('-', "_"))
            .or_default()
            .push(value.to_string());
        self
    }

    /// As [`param`](Self::param), for a path.
    pub fn path(mut self, name: &str, path: impl AsRef<Path>) -> Self {
        if path.as_ref().to_str().is_none() {
            self.unreadable_path = Some(name.to_owned());
        }
        self.param(name, path.as_ref().display())
    }

    /// Changes a step's setting for this launch, as in `"import.chunk=1000"`.
    pub fn set(mut self, setting: impl Into<String>) -> Self {
        self.settings.push(setting.into());
        self
    }

    /// Starts afresh, even if an instance with these parameters has completed or could be resumed.
    pub fn new_instance(self) -> Self {
        Self {
            target: Target::New,
            ..self
        }
    }

    pub(crate) fn checked_settings(&self) -> Result<Settings, LaunchError> {
        if let Some(name) = &self.unreadable_path {
            return Err(LaunchError::InvalidParameters(format!(
                "the path given for `{name}` is not valid Unicode"
            )));
        }
        let mut settings = Settings::default();
        self.settings
            .iter()
            .try_for_each(|setting| settings.set(setting))?;
        Ok(settings)
    }
}

/// Shows no values, since some may be secret.
impl fmt::Debug for JobRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JobRequest")
            .field("job", &self.job)
            .field("parameters", &self.parameters.keys())
            .finish_non_exhaustive()
    }
}
