//! The ways forward that an error can name, and how a front end says them in its own terms.

use std::fmt;

use serde_json::Value;

/// Something that whoever launches a job can do about an error.
///
/// In a message it prints as the call that does it in Rust. The command line shows a flag in its
/// place, and the dashboard a button or a field.
///
/// ```
/// use batch_runtime::connector::Remedy;
///
/// let message = format!("the queue was purged; begin again with {}", Remedy::NewInstance);
/// assert_eq!(message, "the queue was purged; begin again with `JobRequest::new_instance()`");
/// assert_eq!(
///     Remedy::translate(&message, |_| "--new-instance".to_owned()),
///     "the queue was purged; begin again with --new-instance",
/// );
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Remedy {
    /// Launch as a new instance.
    NewInstance,
    /// Launch with this setting, such as `import.skip_limit=N`.
    Set(String),
    /// The parameter of this name, or launching with this value of it.
    Param(String, Option<String>),
    /// Stop this execution.
    Stop(i64),
    /// Give up the instance of this execution.
    Abandon(i64),
    /// List the skipped records.
    Skips,
    /// Get the statements that make or upgrade the repository's tables.
    Schema,
}

impl Remedy {
    /// Replaces each remedy in a message with a front end's words for it.
    ///
    /// It works on text, since that is how an error is stored, and how it comes from a worker.
    pub fn translate(message: &str, words: impl Fn(&Self) -> String) -> String {
        let mut translated = String::new();
        let mut rest = message;
        while let Some((before, after)) = rest.split_once('`') {
            translated += before;
            let (text, remainder) = Self::parse(after)
                .map_or(("`".to_owned(), after), |(remedy, remainder)| {
                    (words(&remedy), remainder)
                });
            translated += &text;
            rest = remainder;
        }
        translated + rest
    }

    /// Reads a call and its closing backtick, and gives the text after them too.
    fn parse(text: &str) -> Option<(Self, &str)> {
        let name_end = text.find(|c: char| !(c.is_ascii_alphabetic() || "_:".contains(c)))?;
        let (name, rest) = text.split_at(name_end);
        let mut rest = rest.strip_prefix('(')?;
        let mut arguments = Vec::new();
        while !rest.starts_with(')') {
            let end = match rest.starts_with('"') {
                true => {
                    let mut strings =
                        serde_json::Deserializer::from_str(rest).into_iter::<String>();
                    strings.next()?.ok().map(|_| strings.byte_offset())?
                }
                false => rest.find(|c: char| !c.is_ascii_digit())?,
            };
            arguments.push(rest[..end].parse::<Value>().ok()?);
            rest = rest[end..].trim_start_matches(", ");
        }
        let remedy = match (name, &arguments[..]) {
            ("JobRequest::new_instance", []) => Self::NewInstance,
            ("JobRequest::set", [Value::String(setting)]) => Self::Set(setting.clone()),
            ("JobRequest::param", [Value::String(name)]) => Self::Param(name.clone(), None),
            ("JobRequest::param", [Value::String(name), Value::String(value)]) => {
                Self::Param(name.clone(), Some(value.clone()))
            }
            ("JobOperator::stop", [execution]) => Self::Stop(execution.as_i64()?),
            ("JobOperator::abandon", [execution]) => Self::Abandon(execution.as_i64()?),
            ("JobExplorer::skips", []) => Self::Skips,
            ("JobRepository::schema_upgrade", []) => Self::Schema,
            _ => return None,
        };
        Some((remedy, rest.strip_prefix(")`")?))
    }
}

impl fmt::Display for Remedy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quoted = |text: &str| Value::from(text);
        match self {
            Self::NewInstance => write!(f, "`JobRequest::new_instance()`"),
            Self::Set(setting) => write!(f, "`JobRequest::set({})`", quoted(setting)),
            Self::Param(name, None) => write!(f, "`JobRequest::param({})`", quoted(name)),
            Self::Param(name, Some(value)) => write!(
                f,
                "`JobRequest::param({}, {})`",
                quoted(name),
                quoted(value)
            ),
            Self::Stop(execution) => write!(f, "`JobOperator::stop({execution})`"),
            Self::Abandon(execution) => write!(f, "`JobOperator::abandon({execution})`"),
            Self::Skips => write!(f, "`JobExplorer::skips()`"),
            Self::Schema => write!(f, "`JobRepository::schema_upgrade()`"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Remedy::{self, *};

    #[test]
    fn every_remedy_is_found_again_in_a_message() {
        let awkward = "a \"b\")` \\ \n é".to_owned();
        let all = [
            NewInstance,
            Set(awkward.clone()),
            Param("day".to_owned(), None),
            Param("day".to_owned(), Some(awkward)),
            Stop(7),
            Abandon(12),
            Skips,
            Schema,
        ];
        for remedy in all {
            let message = format!("step `a`: {remedy}, or {remedy}`");
            assert_eq!(
                Remedy::translate(&message, |found| format!("{found:?}")),
                format!("step `a`: {remedy:?}, or {remedy:?}`")
            );
        }
    }

    #[test]
    fn other_text_stays() {
        for text in [
            "`f(1)`",
            "`JobOperator::stop(x)`",
            "`JobOperator::stop(1",
            "`JobRequest::set(\"a",
            "``é`(",
        ] {
            assert_eq!(Remedy::translate(text, |_| String::new()), text);
        }
    }
}
