//! A job: a plain function that runs steps, and that a restart runs again from the top.

mod arguments;
mod definition;
mod parameter;
mod request;

use std::collections::HashSet;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{fmt, thread};

pub(crate) use arguments::Arguments;
use batch_core::error::{Context, Error, Failure, Remedy, Result};
pub use definition::JobDefinition;
pub use parameter::{Param, ParamKind, ParamSpec, ParamValue};
pub use request::JobRequest;

use crate::repository::{ExecutionFilter, Parameters, Status};
use crate::step::{Ended, Environment, Options, Step, StepFailure, Tasklet};

type Handler = Box<dyn FnOnce(&Job, &Error) -> Result<()> + Send>;

/// The running job, which its body uses to run steps.
///
/// A restart runs the body again, and a completed step then returns what it returned the first
/// time. So anything with an effect, or that can differ between runs, belongs in a step.
pub struct Job {
    pub(crate) environment: Environment,
    arguments: Arguments,
    run_state: Mutex<RunState>,
}

/// What has happened so far in this execution.
#[derive(Default)]
struct RunState {
    names: HashSet<String>,
    /// The first failure of a step, or else the stop that one met.
    ending: Option<Arc<Error>>,
    handlers: Vec<Handler>,
    handling_failure: bool,
}

impl Job {
    pub(crate) fn new(mut environment: Environment, arguments: Arguments) -> Self {
        let values = arguments.stored.values().flatten();
        environment.files = values
            .filter(|value| Path::new(value).is_absolute())
            .cloned()
            .collect();
        Self {
            environment,
            arguments,
            run_state: Mutex::default(),
        }
    }

    /// Runs a step, or returns its stored result if an earlier run of this instance completed it.
    ///
    /// If it fails, so does the job, even if the body goes on to other steps; a restart tries it
    /// again.
    pub fn run<S: Step>(&self, step: S) -> Result<S::Output> {
        self.run_step(step, false)?.map_err(Error::from)
    }

    /// Runs a step whose failure the job can go on from.
    ///
    /// That failure is the inner error. It is stored, so a restart takes the same branch. The outer
    /// error is for what ends the job all the same: a stop, lost ownership, a database that is
    /// down.
    pub fn attempt<S: Step>(&self, step: S) -> Result<Result<S::Output, StepFailure>> {
        self.run_step(step, true)
    }

    /// Runs two branches side by side, and waits for both. Nest it for more.
    ///
    /// If one fails the other still runs to its end, and a restart repeats only what did not
    /// complete.
    pub fn split<A: Send, B: Send>(
        &self,
        first: impl FnOnce() -> Result<A> + Send,
        second: impl FnOnce() -> Result<B> + Send,
    ) -> Result<(A, B)> {
        let span = tracing::Span::current();
        self.environment.earlier_work.in_any_order(|| {
            thread::scope(|scope| {
                let second = thread::Builder::new()
                    .spawn_scoped(scope, || span.in_scope(|| Failure::catch(second)))?;
                let first = Failure::catch(first);
                let second = second
                    .join()
                    .unwrap_or_else(|panic| Err(Failure::from_panic(&*panic).into()));
                Ok((first?, second?))
            })
        })
    }

    /// Registers steps to run only if the job fails, after its body has returned. They run again
    /// for each execution that fails, and not after a stop.
    pub fn on_failure<T>(&self, handler: impl FnOnce(&Job, &Error) -> Result<T> + Send + 'static) {
        self.run_state()
            .handlers
            .push(Box::new(|job, error| handler(job, error).map(drop)));
    }

    /// Stops the job here, to be resumed later: `return job.stop()`. A restart comes here again
    /// unless the condition around the call has changed.
    pub fn stop<T>(&self) -> Result<T> {
        self.environment.stop.raise();
        Err(self.record(Failure::Stopped.into()))
    }

    /// Stops the job the first time it gets here, and lets a restart pass. For a manual approval.
    pub fn pause(&self, name: &str) -> Result<()> {
        let first_here = self.run(Tasklet::new(name, |_, context| Ok(context.execution_id())))?;
        // A run that was killed just here has not paused, so the launch after it is no approval.
        let stops = ExecutionFilter {
            instance: Some(self.instance_id()),
            status: Some(Status::Stopped),
            limit: 1,
            ..Default::default()
        };
        let has_paused = self
            .environment
            .repository
            .executions(&stops)?
            .first()
            .is_some_and(|stopped| stopped.id >= first_here);
        if has_paused { Ok(()) } else { self.stop() }
    }

    pub(crate) fn stored_parameters(&self) -> &Parameters {
        &self.arguments.stored
    }

    /// The number of this execution.
    pub fn execution_id(&self) -> i64 {
        self.environment.owner.execution
    }

    /// The number of the instance, which a restart keeps.
    pub fn instance_id(&self) -> i64 {
        self.environment.owner.instance
    }

    /// The value of a parameter that is required, has a default, or is a switch.
    pub fn parameter<T: ParamValue>(&self, name: &str) -> Result<T> {
        self.optional_parameter(name)?
            .with_context(|| format!("the parameter `{name}` has no value"))
    }

    /// The value of an optional parameter.
    pub fn optional_parameter<T: ParamValue>(&self, name: &str) -> Result<Option<T>> {
        Ok(self.list_parameter(name)?.pop())
    }

    /// The values of a list parameter.
    pub fn list_parameter<T: ParamValue>(&self, name: &str) -> Result<Vec<T>> {
        self.arguments.get(name)
    }

    fn run_step<S: Step>(
        &self,
        mut step: S,
        tolerate: bool,
    ) -> Result<Result<S::Output, StepFailure>> {
        self.mask_key(step.runnable().options())
            .map_err(|error| self.record(error))?;
        let name = step.runnable().options().full_name();
        let result = self.admit(&name).and_then(|rerun| {
            step.runnable().options().rerun |= rerun;
            match self.environment.run(step.runnable(), tolerate)? {
                Ended::Completed(checkpoint) => step
                    .output(
                        checkpoint.counts,
                        checkpoint.state.as_deref().unwrap_or_default(),
                    )
                    .map(Ok),
                Ended::Tolerated(failure) => Ok(Err(failure)),
            }
        });
        result.map_err(|error| self.record(error.context(format_args!("step `{name}`"))))
    }

    /// A key may be a URL with its password. An instance of format version 1 keeps the name that it
    /// stored.
    fn mask_key(&self, options: &mut Options) -> Result<()> {
        let Environment {
            repository, owner, ..
        } = &self.environment;
        let masked = options.key.as_ref().map(|key| owner.secrets.mask(key));
        if masked != options.key
            && repository
                .step_record(owner.instance, &options.full_name())?
                .is_none()
        {
            options.key = masked;
        }
        Ok(())
    }

    /// Checks that a step may start, and says whether it must run even if it has completed before.
    fn admit(&self, name: &str) -> Result<bool> {
        let Environment {
            repository,
            owner,
            stop,
            ..
        } = &self.environment;
        if repository.is_stop_requested(owner.execution)? {
            stop.raise();
        }
        stop.check()?;
        let mut run_state = self.run_state();
        if !run_state.names.insert(name.to_owned()) {
            return Err("it runs twice in this job; give each use its own `.key(..)`".into());
        }
        Ok(run_state.handling_failure)
    }

    fn record(&self, error: Error) -> Error {
        let error = Arc::new(error);
        let mut run_state = self.run_state();
        if run_state
            .ending
            .as_ref()
            .is_none_or(|ending| ending.is_stop())
        {
            run_state.ending = Some(Arc::clone(&error));
        }
        Error::shared(error)
    }

    /// Runs the body and, if it fails, the failure handlers. Returns the error that ends the job.
    pub(crate) fn run_body(&self, body: impl FnOnce(&Self) -> Result<()>) -> Option<Arc<Error>> {
        let returned = Failure::catch(|| body(self)).err().map(Arc::new);
        let of_a_step = self.run_state().ending.take();
        let error = match (returned, of_a_step) {
            (Some(returned), Some(of_a_step))
                if returned.is_shared() && returned.is_stop() == of_a_step.is_stop() =>
            {
                Some(returned)
            }
            (returned, of_a_step) => of_a_step.or(returned),
        };
        let error = error.or_else(|| self.check_nothing_is_half_done().err().map(Arc::new))?;
        if !error.is_stop() {
            self.run_state().handling_failure = true;
            let handlers = std::mem::take(&mut self.run_state().handlers);
            for handler in handlers {
                if let Err(another) = Failure::catch(|| handler(self, &error)) {
                    tracing::warn!(
                        error = self.environment.owner.describe(&another),
                        "a failure handler failed"
                    );
                }
            }
        }
        Some(error)
    }

    fn check_nothing_is_half_done(&self) -> Result<()> {
        match self
            .environment
            .repository
            .half_done_steps(&self.environment.owner)?
            .first()
        {
            None => Ok(()),
            Some(step) => Err(Error::msg(format_args!(
                "an earlier run left step `{step}` half done, and the job no longer reaches it; \
                 bring the step back under that name, or give the instance up with {}",
                Remedy::Abandon(self.execution_id())
            ))),
        }
    }

    fn run_state(&self) -> MutexGuard<'_, RunState> {
        self.run_state
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "Job({}, execution {})",
            self.environment.owner.job,
            self.execution_id()
        )
    }
}
