use std::fmt;
use std::str::FromStr;

use batch_core::error::{ConstraintViolation, Error, ParseError, Phase, Transient};

use super::Errors;

/// Decides which errors cost one record and not the step.
///
/// It is never asked about an outage, a panic, a failed commit or a fault of the whole input.
pub trait SkipPolicy: Send + Sync {
    /// Whether to skip the record that failed with this error. The skip limit applies besides.
    fn should_skip(&self, error: &Error, phase: Phase) -> bool;
}

impl SkipPolicy for Errors {
    fn should_skip(&self, error: &Error, _: Phase) -> bool {
        self.contains(error)
    }
}

impl<F: Fn(&Error, Phase) -> bool + Send + Sync> SkipPolicy for F {
    fn should_skip(&self, error: &Error, phase: Phase) -> bool {
        self(error, phase)
    }
}

/// How many records a step may skip, over all runs of its instance.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum SkipLimit {
    /// This many; one more fails the step.
    Count(u64),
    /// This percentage of the input. Until the end is reached, its size is estimated from the
    /// reader's progress, or taken to be at least 1,000 records.
    Percent(f64),
    /// Any number.
    Unlimited,
}

impl SkipLimit {
    pub(crate) fn allows(self, skipped: u64, input_size: u64) -> bool {
        match self {
            Self::Count(limit) => skipped <= limit,
            Self::Percent(percent) => skipped as f64 * 100.0 <= percent * input_size as f64 + 1e-9,
            Self::Unlimited => true,
        }
    }
}

impl From<u64> for SkipLimit {
    fn from(count: u64) -> Self {
        Self::Count(count)
    }
}

impl FromStr for SkipLimit {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let limit = match text.strip_suffix('%') {
            Some(percent) => percent
                .trim()
                .parse()
                .ok()
                .filter(|p| (0.0..=100.0).contains(p))
                .map(Self::Percent),
            None if text == "unlimited" => Some(Self::Unlimited),
            None => text.parse().ok().map(Self::Count),
        };
        limit.ok_or("write a count such as 50, a percentage such as 0.5%, or unlimited")
    }
}

impl fmt::Display for SkipLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count(count) => write!(f, "{count}"),
            Self::Percent(percent) => write!(f, "{percent}%"),
            Self::Unlimited => f.write_str("unlimited"),
        }
    }
}

/// The attribute that would have skipped this error, where one can be named.
pub(crate) fn skip_advice(error: &Error, already_skips: bool) -> Option<String> {
    if !error.is_of_one_item() {
        return None;
    }
    let built_in = [
        (error.is::<ParseError>(), "ParseError"),
        (error.is::<ConstraintViolation>(), "ConstraintViolation"),
        (error.is::<Transient>(), "Transient"),
    ];
    let name = match built_in.iter().find(|(found, _)| *found) {
        // The full path, since a step that skips already may be naming a type of its own that hides
        // ours.
        Some((_, name)) if already_skips => format!("batch_runtime::{name}"),
        Some((_, name)) => (*name).to_owned(),
        None => pattern_of(error)?,
    };
    Some(match already_skips {
        true => format!("To skip such records, add `{name}` to the step's `skip = [..]`."),
        false => {
            format!("To skip such records, add `skip = {name}, skip_limit = 10` to #[step(..)].")
        }
    })
}

/// The type of a user's error, with its variant, since `#[error(transparent)]` hides what is
/// inside.
fn pattern_of(error: &Error) -> Option<String> {
    let path = error.type_name();
    if ["alloc::", "anyhow::", "&", "batch_runtime::"]
        .iter()
        .any(|erased| path.starts_with(erased))
    {
        return None;
    }
    if path.starts_with("std::io::") {
        return Some("std::io::Error".to_owned());
    }
    let name = path.split('<').next()?.rsplit("::").next()?;
    let debug = format!("{:?}", error.original()?);
    let (head, rest) = debug.split_at(
        debug
            .find(|c: char| !c.is_alphanumeric() && c != '_')
            .unwrap_or(debug.len()),
    );
    Some(match rest.chars().next() {
        _ if head == name || !head.starts_with(char::is_uppercase) => name.to_owned(),
        Some('(') => format!("{name}::{head}(..)"),
        _ => format!("{name}::{head} {{ .. }}"),
    })
}
