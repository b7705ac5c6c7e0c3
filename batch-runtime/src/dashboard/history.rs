//! The look-ups of jobs and executions that the pages, the API and the metrics share.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::problem::{Answer, Problem};
use super::site::{Site, given};
use crate::repository::{ExecutionFilter, JobExecution, Status, StepExecution};

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct ExecutionQuery {
    pub job: String,
    pub status: String,
    pub instance: Option<i64>,
    pub before: Option<i64>,
    pub limit: Option<u32>,
}

impl ExecutionQuery {
    /// One page, and the `before` that leads to the next.
    pub fn page(&self, site: &Site) -> Answer<(Vec<JobExecution>, Option<i64>)> {
        let status = given(&self.status).map(|text| {
            let found = Status::ALL
                .into_iter()
                .find(|status| status.to_string().eq_ignore_ascii_case(&text));
            found.ok_or_else(|| Problem::invalid(format!("`{text}` is not a status")))
        });
        let limit = self.limit.unwrap_or(25).clamp(1, 200);
        let mut executions = site.explorer().executions(&ExecutionFilter {
            job: given(&self.job),
            status: status.transpose()?,
            instance: self.instance,
            before: self.before,
            limit: limit + 1,
            partitions: false,
        })?;
        let has_more = executions.len() > limit as usize;
        executions.truncate(limit as usize);
        let next = executions.last().filter(|_| has_more).map(|last| last.id);
        Ok((executions, next))
    }
}

/// This program's jobs, and those that others have run in the repository.
pub(super) fn job_names(site: &Site) -> Answer<BTreeSet<String>> {
    Ok(site
        .jobs
        .jobs()
        .map(|job| job.name().to_owned())
        .chain(site.explorer().job_names()?)
        .collect())
}

/// A job's latest executions, newest first.
pub(super) fn recent(site: &Site, job: &str, limit: u32) -> Answer<Vec<JobExecution>> {
    Ok(site.explorer().executions(&ExecutionFilter {
        job: Some(job.to_owned()),
        limit,
        ..Default::default()
    })?)
}

/// The steps without the partitions, whose counts their steps include.
pub(super) fn whole_steps(execution: &JobExecution) -> impl Iterator<Item = &StepExecution> {
    execution.steps.iter().filter(|step| !step.partition)
}

pub(super) fn total(execution: &JobExecution, of: fn(&StepExecution) -> u64) -> u64 {
    whole_steps(execution).map(of).sum()
}

/// The name of the step that a partition such as `import#3` belongs to. Any other name is kept.
pub(super) fn parent_name(name: &str) -> &str {
    name.rsplit_once('#')
        .filter(|(_, index)| index.parse::<u64>().is_ok())
        .map_or(name, |(parent, _)| parent)
}
