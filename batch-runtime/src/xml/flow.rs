//! A loaded job, and the job body that follows its transitions.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use serde::{Deserialize, Serialize};

use super::components::Decide;
use super::pattern;
use super::step::{Launch, Step};
use crate::{Counts, Error, Job, Result, Tasklet};

pub(super) const COMPLETED: &str = "COMPLETED";
pub(super) const FAILED: &str = "FAILED";

/// The text that `on` patterns match: `COMPLETED`, `FAILED`, or what a tasklet or a decider
/// returns.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ExitStatus(pub String);

impl ExitStatus {
    pub(super) fn completed() -> Self {
        COMPLETED.into()
    }
}

impl<T: Into<String>> From<T> for ExitStatus {
    fn from(text: T) -> Self {
        Self(text.into())
    }
}

/// How the last step or split before a decision ended. It is empty at the start of a flow.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Outcome {
    /// Its `id`.
    pub id: String,
    /// Its exit status.
    pub status: ExitStatus,
    /// The counts of a chunk step that completed.
    pub counts: Counts,
    /// Why it failed, if it did.
    pub error: Option<String>,
}

/// The states of a `<job>` or `<flow>`. It starts at the first.
pub(super) struct Flow(pub Vec<State>);

pub(super) struct State {
    pub id: String,
    pub action: Action,
    /// The most specific first.
    pub transitions: Vec<(String, Target)>,
}

pub(super) enum Action {
    Step(Step),
    Decision(Arc<Decide>),
    Split { flows: Vec<Flow>, parallel: bool },
}

pub(super) enum Target {
    Next(usize),
    Stop { restart: usize },
    End,
    Fail { exit_code: Option<String> },
}

impl Target {
    pub fn state(&self) -> Option<usize> {
        match self {
            Self::Next(state) | Self::Stop { restart: state } => Some(*state),
            Self::End | Self::Fail { .. } => None,
        }
    }
}

impl State {
    pub fn target(&self, status: &str) -> Option<&Target> {
        self.transitions
            .iter()
            .find(|(on, _)| pattern::matches(on, status))
            .map(|(_, target)| target)
    }

    /// A step's error, with the exit code that the file gives to its failure.
    fn coded(&self, error: Error) -> Error {
        match self.target(FAILED) {
            Some(Target::Fail {
                exit_code: Some(code),
            }) => error.context(format_args!("exit code {code}")),
            _ => error,
        }
    }

    /// Why the flow fails here with this status, if it does.
    fn failure(&self, ExitStatus(status): &ExitStatus) -> Option<String> {
        let consequence = match self.target(status) {
            None => "which none of its transitions matches; add one with on=\"*\"".to_owned(),
            Some(Target::Fail { exit_code: None }) => "which fails the job".to_owned(),
            Some(Target::Fail {
                exit_code: Some(code),
            }) => format!("which fails the job with the exit code {code}"),
            Some(_) => return None,
        };
        Some(format!("`{}` ended with {status}, {consequence}", self.id))
    }
}

/// A flow's own failure, as opposed to an error that ends the job wherever it arises.
type Ending = Result<(), String>;

/// One execution's way through a job.
pub(super) struct Walk<'a> {
    job: &'a Job,
    visits: Mutex<HashMap<&'a str, u32>>,
}

impl<'a> Walk<'a> {
    pub fn run(job: &'a Job, flow: &'a Flow) -> Result<()> {
        Self {
            job,
            visits: Mutex::default(),
        }
        .flow(flow, false)?
        .map_err(Error::from)
    }

    /// With `caught`, a split around the flow goes on from its failure.
    fn flow(&self, flow: &'a Flow, caught: bool) -> Result<Ending> {
        let mut state = &flow.0[0];
        let mut last = Outcome::default();
        loop {
            let id = &state.id;
            let key = self.visit(&state.id);
            let tolerant = caught || state.failure(&FAILED.into()).is_none();
            let mut note = |ended: Result<(ExitStatus, Counts), String>| {
                let error = ended.as_ref().err().cloned();
                let (status, counts) = ended.unwrap_or_else(|_| (FAILED.into(), Counts::default()));
                last = Outcome {
                    id: id.clone(),
                    status: status.clone(),
                    counts,
                    error,
                };
                status
            };
            let status = match &state.action {
                Action::Step(step) => {
                    let ran = Launch {
                        job: self.job,
                        step,
                        id,
                        key,
                        tolerant,
                    }
                    .start()
                    .map_err(|error| state.coded(error))?;
                    note(ran.map_err(|failure| failure.to_string()))
                }
                Action::Split { flows, parallel } => {
                    let ending = self
                        .split(flows, *parallel, tolerant)
                        .map_err(|error| state.coded(error))?;
                    note(ending.map(|()| (ExitStatus::completed(), Counts::default())))
                }
                Action::Decision(decide) => self.decide(state, &**decide, key, &last, caught)?,
            };
            state =
                match state.target(&status.0) {
                    Some(Target::Next(next)) => &flow.0[*next],
                    Some(Target::Stop { restart }) => {
                        self.job.pause(&key.map_or_else(
                            || format!("{id}:stop"),
                            |key| format!("{id}:stop[{key}]"),
                        ))?;
                        &flow.0[*restart]
                    }
                    Some(Target::End) => return Ok(Ok(())),
                    Some(Target::Fail { .. }) | None => {
                        return Ok(Err(explained(state.failure(&status), &last)));
                    }
                };
        }
    }

    /// Counts a visit, and gives a key to each after the first.
    fn visit(&self, id: &'a str) -> Option<u32> {
        let mut visits = self.visits.lock().unwrap_or_else(PoisonError::into_inner);
        Some(
            *visits
                .entry(id)
                .and_modify(|count| *count += 1)
                .or_insert(1),
        )
        .filter(|count| *count > 1)
    }

    fn decide(
        &self,
        state: &State,
        decide: &Decide,
        key: Option<u32>,
        last: &Outcome,
        caught: bool,
    ) -> Result<ExitStatus> {
        let decision = Tasklet::new(&state.id, |db, _| {
            let status = decide(self.job, db, last)?;
            // Were this answer stored, every restart would fail on it again.
            match state.failure(&status) {
                failure @ Some(_) if !caught => Err(explained(failure, last).into()),
                _ => Ok(status),
            }
        });
        self.job.run(match key {
            Some(key) => decision.key(key),
            None => decision,
        })
    }

    /// Runs every flow to its end, whatever becomes of the others.
    fn split(&self, flows: &'a [Flow], parallel: bool, caught: bool) -> Result<Ending> {
        if let [only] = flows {
            return self.flow(only, caught);
        }
        let (first, second) = flows.split_at(flows.len() / 2);
        let half = |flows| self.split(flows, parallel, caught);
        let (first, second) = match parallel {
            true => self.job.split(|| Ok(half(first)), || Ok(half(second)))?,
            false => (half(first), half(second)),
        };
        Ok(first?.and(second?))
    }
}

fn explained(failure: Option<String>, last: &Outcome) -> String {
    failure
        .into_iter()
        .chain(last.error.clone())
        .collect::<Vec<_>>()
        .join(": ")
}
