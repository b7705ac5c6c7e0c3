use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use batch_core::engine::Databases;
use batch_core::error::{Context, Error, Failure, Result};
use batch_core::stop::StopSignal;

use super::{JobRegistry, StepName};
use crate::job::{Arguments, Job, JobDefinition, JobRequest};
use crate::repository::{
    Claim, FailureKind, JobExecution, JobRepository, LaunchError, Outcome, Owner, Status, Target,
};
use crate::step::{EarlierWork, Environment, Listener, Listeners, Placement, Settings};

/// Runs jobs.
///
/// ```
/// use batch_runtime::prelude::*;
///
/// #[job]
/// fn settle(job: &Job, day: u32) -> Result<()> {
///     job.run(Tasklet::new("post", |_, _| Ok(println!("day {day}"))))
/// }
///
/// let launcher = JobLauncher::new(JobRepository::open(":memory:")?);
/// assert_eq!(launcher.run(settle::request(7))?.status, Status::Completed);
/// assert!(matches!(launcher.run(settle::request(7)), Err(LaunchError::AlreadyComplete { .. })));
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct JobLauncher {
    repository: JobRepository,
    registry: Option<JobRegistry>,
    listeners: Listeners,
    settings: Settings,
    stop: StopSignal,
    stop_after: Option<Duration>,
    pub(crate) placement: Placement,
}

impl JobLauncher {
    /// A launcher for every `#[job]` in the program.
    pub fn new(repository: JobRepository) -> Self {
        Self {
            repository,
            registry: None,
            listeners: Listeners::default(),
            settings: Settings::default(),
            stop: StopSignal::new(),
            stop_after: None,
            placement: Placement::Local,
        }
    }

    /// Looks names up in this registry instead.
    pub fn registry(self, registry: JobRegistry) -> Self {
        Self {
            registry: Some(registry),
            ..self
        }
    }

    /// Adds a listener for every job that this launches.
    pub fn listener(mut self, listener: impl Listener + 'static) -> Self {
        self.listeners.push(listener);
        self
    }

    pub(crate) fn listeners(self, more: &Listeners) -> Self {
        Self {
            listeners: self.listeners.and(more),
            ..self
        }
    }

    /// Settings for every launch. A request's own come after them.
    pub fn settings(self, settings: Settings) -> Self {
        Self { settings, ..self }
    }

    /// Stops every job of this launcher, at the end of its chunk, when the signal is raised.
    pub fn stop_on(self, stop: StopSignal) -> Self {
        Self { stop, ..self }
    }

    /// Stops each job once it has run this long, to keep it inside a batch window.
    pub fn stop_after(self, window: Duration) -> Self {
        Self {
            stop_after: Some(window),
            ..self
        }
    }

    /// Runs no partition here, and waits for other processes to do so through
    /// [`run_partition`](Self::run_partition).
    pub fn external_workers(self) -> Self {
        Self {
            placement: Placement::External,
            ..self
        }
    }

    /// The repository that it launches in.
    pub fn repository(&self) -> &JobRepository {
        &self.repository
    }

    /// The jobs that it can launch by name.
    pub fn jobs(&self) -> Result<JobRegistry> {
        self.registry.clone().map_or_else(JobRegistry::discover, Ok)
    }

    /// Runs a job on this thread, and returns its execution whether it completed, failed or
    /// stopped.
    pub fn run(&self, request: JobRequest) -> Result<JobExecution, LaunchError> {
        let (job, definition) = self.claim(&request)?;
        self.execute(&job, |job| (definition.body)(job))
            .map_err(LaunchError::Repository)
    }

    /// Starts a job on a thread of its own, and returns as soon as its execution is recorded.
    /// It may be called from async code.
    pub fn start(&self, request: JobRequest) -> Result<JobHandle, LaunchError> {
        let (job, definition) = self.claim(&request)?;
        let execution = job.execution_id();
        let stop = job.environment.stop.clone();
        let launcher = self.clone();
        let thread = thread::Builder::new()
            .name(format!("batch-job-{execution}"))
            .stack_size(8 << 20);
        let thread = thread.spawn(move || launcher.execute(&job, |job| (definition.body)(job)));
        Ok(JobHandle {
            execution,
            stop,
            thread: thread.map_err(|error| LaunchError::Repository(error.into()))?,
        })
    }

    pub(crate) fn claim(&self, request: &JobRequest) -> Result<(Job, JobDefinition), LaunchError> {
        let definition = match &request.definition {
            Some(definition) => definition.clone(),
            None => self
                .jobs()
                .map_err(|error| LaunchError::InvalidParameters(error.to_string()))?
                .find(&request.job)?
                .clone(),
        };
        let arguments = Arguments::bind(definition.params(), &request.parameters)
            .map_err(LaunchError::InvalidParameters)?;
        let settings = self.settings.and(&request.checked_settings()?);
        self.check_step_names(&definition, &settings)?;
        let claim = Claim {
            job: definition.name(),
            version: definition.version.as_deref(),
            identifying: &arguments.identifying,
            parameters: &arguments.stored,
            secrets: &arguments.secrets,
            settings: &settings.steps().map(|(_, text)| text).collect::<Vec<_>>(),
            target: if self.repository.is_dry_run() {
                Target::New
            } else {
                request.target
            },
            restartable: definition.restartable,
        };
        let owner = self.repository.claim(&claim).with_context(|| {
            format!(
                "cannot launch in the database {}",
                self.repository.database()
            )
        });
        let environment = self.environment(
            owner.map_err(LaunchError::Repository)??,
            &definition,
            settings,
        );
        Ok((Job::new(environment, arguments), definition))
    }

    pub(super) fn environment(
        &self,
        owner: Owner,
        definition: &JobDefinition,
        settings: Settings,
    ) -> Environment {
        let repository = self.repository.clone();
        let dry_run = self.repository.is_dry_run();
        let databases = Databases::new(repository.database().clone(), dry_run);
        let listeners = self.listeners.and(&definition.listeners);
        Environment {
            repository,
            owner,
            databases,
            stop: self.stop.child(),
            listeners,
            settings,
            dry_run,
            placement: self.placement.clone(),
            files: Vec::new(),
            earlier_work: EarlierWork::default(),
            not_run: Mutex::default(),
        }
    }

    fn check_step_names(
        &self,
        definition: &JobDefinition,
        settings: &Settings,
    ) -> Result<(), LaunchError> {
        let Some(declared) = &definition.step_names else {
            return Ok(());
        };
        let known: Vec<&str> = inventory::iter::<StepName>
            .into_iter()
            .map(|name| name.0)
            .chain(declared.iter().map(String::as_str))
            .collect();
        for (step, setting) in settings.steps().filter(|(step, _)| !known.contains(step)) {
            if !self
                .repository
                .has_had_step(definition.name(), step)
                .map_err(LaunchError::Repository)?
            {
                let nearest = known
                    .iter()
                    .min_by_key(|name| strsim::levenshtein(name, step))
                    .filter(|name| strsim::levenshtein(name, step) <= 3);
                let fix = match nearest {
                    Some(name) => format!("did you mean `{name}`?"),
                    None => {
                        "if the job builds it elsewhere, list it in #[job(steps = [..])]".to_owned()
                    }
                };
                return Err(LaunchError::InvalidParameters(format!(
                    "the setting `{setting}` names no known step; {fix}"
                )));
            }
        }
        Ok(())
    }

    /// Runs a claimed job to its end, and records that end.
    pub(crate) fn execute(
        &self,
        job: &Job,
        body: impl FnOnce(&Job) -> Result<()>,
    ) -> Result<JobExecution> {
        let Environment {
            repository,
            owner,
            listeners,
            settings,
            not_run,
            ..
        } = &job.environment;
        let _span = tracing::info_span!(
            "job",
            job = owner.job,
            instance = owner.instance,
            execution = owner.execution
        )
        .entered();
        let current = || {
            repository
                .execution(owner.execution)?
                .context("the execution is gone from the repository")
        };
        let started = JobExecution::started(owner, job.stored_parameters().clone());
        let cause = self.watch(&job.environment, || {
            job.run_body(|job| {
                if !listeners.is_empty() {
                    let execution = current()?;
                    listeners.tell(|listener| listener.before_job(&execution));
                }
                body(job)
            })
        });
        let outcome = Outcome::of(cause.as_deref(), owner);
        let recorded = repository
            .finish(owner, &outcome)
            .and_then(|()| current())
            .map_err(|error| {
                Arc::new(match &outcome.error {
                    Some(ended_by) => {
                        error.context(format_args!("{ended_by}\nThis could not be recorded"))
                    }
                    None => error.context("cannot record the end of the job"),
                })
            });
        let execution = match &recorded {
            Ok(execution) => JobExecution {
                cause,
                unused_settings: settings.unused(),
                not_run: not_run
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .clone(),
                ..execution.clone()
            },
            // An alert matters most when the repository is away.
            Err(error) => JobExecution {
                status: Status::Failed,
                ended_at: Some(jiff::Timestamp::now()),
                failure: outcome.failure.or(Some(FailureKind::Other)),
                error: Some(owner.describe(error)),
                cause: Some(Arc::clone(error)),
                ..started
            },
        };
        let labels = [
            ("job", owner.job.clone()),
            ("status", execution.status.to_string()),
        ];
        metrics::histogram!("batch_job_duration_seconds", &labels)
            .record(execution.duration().unwrap_or_default());
        tracing::info!(status = %execution.status, "job ended");
        // The job has ended, and a listener's panic cannot change that.
        let _ = Failure::catch(|| {
            listeners.tell(|listener| listener.after_job(&execution));
            Ok(())
        });
        recorded.map(|_| execution).map_err(Error::shared)
    }

    /// Does the work while another thread looks out for a stop request and the end of the batch
    /// window.
    pub(super) fn watch<T>(&self, environment: &Environment, work: impl FnOnce() -> T) -> T {
        let Environment {
            repository,
            owner,
            stop,
            ..
        } = environment;
        let started = Instant::now();
        let (working, done) = mpsc::channel::<()>();
        thread::scope(|scope| {
            scope.spawn(move || {
                while done.recv_timeout(Duration::from_millis(100))
                    == Err(RecvTimeoutError::Timeout)
                {
                    owner.renew();
                    let window_is_over = self
                        .stop_after
                        .is_some_and(|window| started.elapsed() >= window);
                    // If the repository is away, the steps find that out for themselves.
                    if window_is_over
                        || repository
                            .is_stop_requested(owner.execution)
                            .unwrap_or(false)
                    {
                        stop.raise();
                    }
                }
            });
            let _working = working;
            work()
        })
    }
}

/// A job that runs on its own thread. Dropping the handle lets it run on.
#[derive(Debug)]
pub struct JobHandle {
    execution: i64,
    stop: StopSignal,
    thread: JoinHandle<Result<JobExecution>>,
}

impl JobHandle {
    /// The number of its execution.
    pub fn execution_id(&self) -> i64 {
        self.execution
    }

    /// Asks it to stop at the end of its chunk.
    pub fn stop(&self) {
        self.stop.raise();
    }

    /// Whether [`join`](Self::join) would return at once.
    pub fn is_finished(&self) -> bool {
        self.thread.is_finished()
    }

    /// Waits for its end. The error is for a repository that could not record it.
    pub fn join(self) -> Result<JobExecution> {
        self.thread
            .join()
            .unwrap_or_else(|panic| Err(Error::from(Failure::from_panic(&*panic))))
    }
}
