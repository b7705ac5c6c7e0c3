//! The dashboard as one request sees it, and the addresses of its pages.

use std::ops::Deref;
use std::sync::Arc;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};

use super::Dashboard;
use super::problem::{Answer, Problem};
use crate::control::JobExplorer;
use crate::job::JobDefinition;
use crate::repository::JobExecution;

#[derive(Clone)]
pub(super) struct Site {
    pub dashboard: Arc<Dashboard>,
    /// The path under which the router is nested, without a final slash.
    pub base: String,
}

impl Site {
    pub fn explorer(&self) -> JobExplorer {
        self.operator.explorer()
    }

    pub fn execution(&self, id: i64) -> Answer<JobExecution> {
        self.explorer()
            .execution(id)?
            .ok_or_else(|| Problem::not_found(format!("there is no execution {id}")))
    }

    pub fn definition(&self, job: &str) -> Answer<&JobDefinition> {
        self.jobs
            .get(job)
            .ok_or_else(|| Problem::not_found(format!("this program has no job `{job}`")))
    }

    pub fn home(&self) -> &str {
        if self.base.is_empty() {
            "/"
        } else {
            &self.base
        }
    }

    pub fn url(&self, path: &str) -> String {
        format!("{}{path}", self.base)
    }

    pub fn job_url(&self, job: &str, rest: &str) -> String {
        format!("{}/jobs/{}{rest}", self.base, encode(job))
    }

    pub fn execution_url(&self, id: i64, rest: &str) -> String {
        format!("{}/executions/{id}{rest}", self.base)
    }
}

impl Deref for Site {
    type Target = Dashboard;

    fn deref(&self) -> &Dashboard {
        &self.dashboard
    }
}

/// Adds the pairs that have a value.
pub(super) fn with_query(url: &str, pairs: &[(&str, &str)]) -> String {
    let given = pairs.iter().filter(|(_, value)| !value.is_empty());
    let query: Vec<String> = given
        .map(|(name, value)| format!("{name}={}", encode(value)))
        .collect();
    if query.is_empty() {
        url.to_owned()
    } else {
        format!("{url}?{}", query.join("&"))
    }
}

/// A form sends a field that was left blank as an empty value.
pub(super) fn given(value: &str) -> Option<String> {
    (!value.is_empty()).then(|| value.to_owned())
}

fn encode(text: &str) -> PercentEncode<'_> {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(text, RESERVED)
}
