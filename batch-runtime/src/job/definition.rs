use std::fmt;
use std::sync::Arc;

use batch_core::error::Result;

use super::{Job, ParamSpec};
use crate::repository::LaunchError;
use crate::step::{Listener, Listeners};

type Body = dyn Fn(&Job) -> Result<()> + Send + Sync;

/// A job's name, parameters and body. It is what `#[job]` builds, as `name::definition()`.
///
/// ```
/// use batch_runtime::{Param, prelude::*};
///
/// let greet = JobDefinition::new("greet", |job| {
///     let name: String = job.parameter("name")?;
///     job.run(Tasklet::new("print", |_, _| Ok(println!("Hello, {name}"))))
/// })
/// .param(Param::new::<String>("name").help("Whom to greet"));
///
/// let launcher = JobLauncher::new(JobRepository::open(":memory:")?);
/// let execution = launcher.run(JobRequest::of(greet).param("name", "Ada"))?;
/// assert_eq!(execution.status, Status::Completed);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct JobDefinition {
    name: String,
    about: String,
    params: Vec<ParamSpec>,
    pub(crate) version: Option<String>,
    pub(crate) restartable: bool,
    pub(crate) listeners: Listeners,
    pub(crate) step_names: Option<Vec<String>>,
    pub(crate) body: Arc<Body>,
}

impl JobDefinition {
    /// A job without parameters.
    pub fn new(
        name: impl Into<String>,
        body: impl Fn(&Job) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        Self {
            name: name.into(),
            about: String::new(),
            params: Vec::new(),
            version: None,
            restartable: true,
            listeners: Listeners::default(),
            step_names: None,
            body: Arc::new(body),
        }
    }

    /// Says what the job does, in the command line's help and the dashboard.
    pub fn about(self, about: impl Into<String>) -> Self {
        Self {
            about: about.into(),
            ..self
        }
    }

    /// Adds a parameter.
    pub fn param(mut self, param: impl Into<ParamSpec>) -> Self {
        self.params.push(param.into());
        self
    }

    /// With `false`, an instance that failed or stopped may not be launched again. Default `true`.
    pub fn restartable(self, restartable: bool) -> Self {
        Self {
            restartable,
            ..self
        }
    }

    /// A worker runs partitions only for an execution of the same version.
    pub fn version(self, version: impl Into<String>) -> Self {
        Self {
            version: Some(version.into()),
            ..self
        }
    }

    /// Adds a listener for the job and all its steps.
    pub fn listener(mut self, listener: impl Listener + 'static) -> Self {
        self.listeners.push(listener);
        self
    }

    /// Names the job's steps, besides the program's `#[step]` functions. A setting for any other
    /// step is then refused before the job starts, and not only reported after it.
    pub fn steps(mut self, names: &[&str]) -> Self {
        self.step_names
            .get_or_insert_default()
            .extend(names.iter().map(|name| (*name).to_owned()));
        self
    }

    /// Whether a request's parameters are valid for this job.
    pub fn check(&self, request: &super::JobRequest) -> Result<(), LaunchError> {
        super::Arguments::bind(&self.params, &request.parameters)
            .map(drop)
            .map_err(LaunchError::InvalidParameters)
    }

    /// The job's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What the job does.
    pub fn description(&self) -> &str {
        &self.about
    }

    /// The job's parameters.
    pub fn params(&self) -> &[ParamSpec] {
        &self.params
    }
}

impl fmt::Debug for JobDefinition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JobDefinition")
            .field("name", &self.name)
            .field("params", &self.params)
            .finish_non_exhaustive()
    }
}
