//! Running one partition for an execution that another process owns.

use std::sync::{Arc, Mutex, PoisonError};

use batch_core::error::{Context, Error, Failure, Result, fail};
use batch_core::record::stored;

use super::JobLauncher;
use crate::job::{Arguments, Job};
use crate::repository::{JobExecution, StepExecution};
use crate::step::{Assignment, Placement, Settings};

impl JobExecution {
    /// The partitioned steps that it has planned, or only the one of this name.
    pub(crate) fn partitioned_steps(&self, name: Option<&str>) -> Vec<&StepExecution> {
        self.steps
            .iter()
            .filter(|step| step.partitioned && name.is_none_or(|name| name == step.name))
            .collect()
    }
}

impl JobLauncher {
    /// Runs one partition of the partitioned step that a running execution is waiting on, or of the
    /// named one. An index past the end of the plan is nothing to do, even after the step has
    /// ended.
    ///
    /// The job's body is replayed from the repository up to that step. No other step runs.
    pub fn run_partition(&self, execution: i64, step: Option<&str>, index: usize) -> Result<()> {
        let open = self.repository().open_partitioned_steps(execution)?;
        let mut matching = open
            .into_iter()
            .filter(|(name, _)| step.is_none_or(|step| step == name));
        match (matching.next(), matching.next()) {
            (Some((name, key)), None) => self.run_assigned(execution, name, key, index)?,
            (Some(_), Some(_)) => {
                fail!("execution {execution} is in several partitioned steps; name one")
            }
            (None, _) => match self.repository().execution(execution)? {
                Some(found)
                    if self.is_past_plan(&found, &found.partitioned_steps(step), index)? =>
                {
                    Ok(())
                }
                _ => fail!("execution {execution} is not waiting on such a partitioned step"),
            },
        }
    }

    /// Whether there are such steps, and none of their plans has this index.
    pub(crate) fn is_past_plan(
        &self,
        execution: &JobExecution,
        steps: &[&StepExecution],
        index: usize,
    ) -> Result<bool> {
        let repository = self.repository();
        for step in steps {
            let record = repository.step_record(execution.instance, &step.name)?;
            let facts = record
                .map(|record| repository.step_facts(record.key))
                .transpose()?;
            let Some(plan) = facts.and_then(|facts| facts.plan) else {
                return Ok(false);
            };
            if index < stored::from_text::<Vec<String>>(&plan)?.len() {
                return Ok(false);
            }
        }
        Ok(!steps.is_empty())
    }

    /// The outer error is this worker's refusal; the inner one is how the partition ended.
    pub(crate) fn run_assigned(
        &self,
        execution: i64,
        step: String,
        key: i64,
        index: usize,
    ) -> Result<Result<()>> {
        let repository = self.repository();
        let JobExecution {
            job, parameters, ..
        } = repository
            .execution(execution)?
            .with_context(|| format!("there is no execution {execution}"))?;
        let jobs = self.jobs()?;
        let (version, texts) = repository.version_and_settings(execution)?;
        let definition = jobs.find(&job)?;
        if definition.version != version {
            let named =
                |version: &Option<String>| version.clone().unwrap_or_else(|| "none".to_owned());
            fail!(
                "job `{job}` was launched in version {}, and this worker has version {}",
                named(&version),
                named(&definition.version)
            );
        }
        let arguments = Arguments::bind(definition.params(), &parameters)?;
        let mut settings = Settings::default();
        texts.iter().try_for_each(|text| settings.set(text))?;

        let assignment = Arc::new(Assignment {
            step,
            key,
            index,
            outcome: Mutex::default(),
        });
        let mut environment = self.environment(
            repository.worker_owner(execution, &arguments.secrets)?,
            definition,
            settings,
        );
        environment.placement = Placement::Assigned(Arc::clone(&assignment));
        let job = Job::new(environment, arguments);
        let replayed = self.watch(&job.environment, || {
            Failure::catch(|| (definition.body)(&job))
        });
        let outcome = assignment
            .outcome
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .take();
        outcome.ok_or_else(|| match replayed {
            Err(stop) if stop.is_stop() => stop,
            other => {
                let why = other.err().map_or("the job ended".to_owned(), |error| {
                    job.environment.owner.describe(&error)
                });
                Error::msg(format_args!(
                    "replaying the job did not reach step `{}`: {why}",
                    assignment.step
                ))
            }
        })
    }
}
