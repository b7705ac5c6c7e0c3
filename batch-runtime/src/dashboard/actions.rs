//! The changes that the pages and the API can make.

use serde::Deserialize;

use super::problem::{Answer, Problem};
use super::site::Site;
use crate::control::{JobHandle, JobOperator};
use crate::job::JobRequest;
use crate::repository::{JobExecution, Parameters};

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Action {
    Stop,
    Restart,
    Abandon,
}

impl Action {
    pub fn verb(self) -> &'static str {
        match self {
            Self::Stop => "Stop",
            Self::Restart => "Restart",
            Self::Abandon => "Abandon",
        }
    }

    /// Those that make sense for the latest execution of an instance.
    pub fn offered(site: &Site, execution: &JobExecution) -> &'static [Self] {
        let can_restart = site
            .jobs
            .get(&execution.job)
            .is_some_and(|job| job.restartable);
        match execution.status {
            _ if site.read_only => &[],
            crate::Status::Started => &[Self::Stop],
            status if status.is_resumable() && can_restart => &[Self::Restart, Self::Abandon],
            status if status.is_resumable() => &[Self::Abandon],
            _ => &[],
        }
    }

    /// Returns the execution to look at next.
    pub fn apply(self, site: &Site, id: i64) -> Answer<i64> {
        let operator = operator_for(site, &site.execution(id)?.job);
        match self {
            Self::Stop => operator.stop(id).map(|()| id).map_err(Problem::conflict),
            Self::Abandon => operator.abandon(id).map(|()| id).map_err(Problem::conflict),
            Self::Restart => Ok(keep(site, operator.restart(id)?)),
        }
    }
}

/// A launch, as a form or the API asks for it.
#[derive(Default)]
pub(super) struct Launch {
    pub parameters: Parameters,
    pub settings: Vec<String>,
    pub new_instance: bool,
}

impl Launch {
    /// The request, if its parameters and settings are well formed.
    pub fn check(&self, site: &Site, job: &str) -> Answer<JobRequest> {
        let definition = site.definition(job)?;
        let mut request = JobRequest::new(job);
        for (name, values) in &self.parameters {
            let spec = definition
                .params()
                .iter()
                .find(|spec| spec.name == name.replace('-', "_"));
            if let Some(variable) = spec.and_then(|spec| spec.secret_variable.as_ref()) {
                return Err(Problem::invalid(format!(
                    "`{name}` is a secret; set {variable} in the server's environment"
                )));
            }
            request = values
                .iter()
                .fold(request, |request, value| request.param(name, value));
        }
        request = self.settings.iter().fold(request, JobRequest::set);
        definition.check(&request)?;
        request.checked_settings()?;
        Ok(if self.new_instance {
            request.new_instance()
        } else {
            request
        })
    }

    /// Returns the new execution.
    pub fn start(&self, site: &Site, job: &str) -> Answer<i64> {
        Ok(keep(
            site,
            operator_for(site, job).start(self.check(site, job)?)?,
        ))
    }
}

fn operator_for(site: &Site, job: &str) -> JobOperator {
    match site.settings.get(job) {
        Some(settings) => {
            JobOperator::new(site.operator.launcher().clone().settings(settings.clone()))
        }
        None => site.operator.clone(),
    }
}

/// Remembers a job for as long as it runs, so that a shutdown can wait for it.
fn keep(site: &Site, job: JobHandle) -> i64 {
    let id = job.execution_id();
    let mut launched = site.launched();
    launched.retain(|earlier| !earlier.is_finished());
    launched.push(job);
    id
}
