use batch_core::error::{Error, Remedy};

use super::Parameters;

/// Why a job was not launched.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LaunchError {
    /// A live process has this instance.
    #[error(
        "job `{job}` is already running with these parameters, as execution {execution}; wait for \
         it, or use {}", Remedy::Stop(*.execution))]
    AlreadyRunning {
        /// The job's name.
        job: String,
        /// The execution that is running.
        execution: i64,
    },
    /// The instance has completed.
    #[error(
        "job `{job}` has already completed with these parameters (instance {instance}); run it \
         again with {}",
        Remedy::NewInstance
    )]
    AlreadyComplete {
        /// The job's name.
        job: String,
        /// The completed instance.
        instance: i64,
    },
    /// The instance did not complete, and may not be resumed.
    #[error(
        "instance {instance} of job `{job}` may not be restarted: {reason}; begin afresh with {}",
        Remedy::NewInstance
    )]
    NotRestartable {
        /// The job's name.
        job: String,
        /// The instance.
        instance: i64,
        /// Why not.
        reason: &'static str,
    },
    /// A parameter's default has changed since an unfinished instance was launched with it.
    #[error(
        "instance {instance} of job `{job}` is unfinished, and began with a default that has \
         since changed; resume it with {}, or begin afresh beside what it wrote with {}", as_remedies(.parameters), Remedy::NewInstance)]
    DefaultChanged {
        /// The job's name.
        job: String,
        /// The unfinished instance.
        instance: i64,
        /// The values that it began with, of the parameters whose default has changed.
        parameters: Parameters,
    },
    /// A link among the paths of an unfinished instance leads to another file than at its first
    /// launch.
    #[error(
        "instance {instance} of job `{job}` is unfinished, and began when {link} led to {file}; \
         give that file in place of the link to resume it, or read the other with {}",
        Remedy::NewInstance
    )]
    LinkMoved {
        /// The job's name.
        job: String,
        /// The unfinished instance.
        instance: i64,
        /// The path as it was given.
        link: String,
        /// Where it led.
        file: String,
    },
    /// The job's name, a parameter or a setting is wrong.
    #[error("{0}")]
    InvalidParameters(String),
    /// The repository failed.
    #[error("{0}")]
    Repository(Error),
}

fn as_remedies(parameters: &Parameters) -> String {
    let each = parameters.iter().flat_map(|(name, values)| {
        values
            .iter()
            .map(|value| Remedy::Param(name.clone(), Some(value.clone())).to_string())
    });
    each.collect::<Vec<_>>().join(" ")
}
