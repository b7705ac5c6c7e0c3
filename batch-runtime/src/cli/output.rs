//! Results go to standard output, and all else to standard error. A closed pipe is no error.

use std::ffi::OsString;
use std::io::{Write, stderr, stdout};
use std::path::Path;

use batch_core::error::{Error, Remedy, Result};
use serde::Serialize;

use super::remedies::as_typed;
use crate::control::text::{is_unsafe, printable, translate_errors};
use crate::repository::LaunchError;
use crate::secrets::{Secrets, hide_passwords, without_passwords};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Exit {
    Success = 0,
    Failed = 1,
    Usage = 2,
    AlreadyComplete = 3,
    AlreadyRunning = 4,
    Stopped = 5,
    NotRestartable = 6,
}

pub(super) struct Output {
    pub json: bool,
    pub program: String,
    /// The program as it was called.
    pub program_path: String,
    /// The passwords among the arguments, which an error may repeat.
    pub secrets: Secrets,
}

impl Output {
    pub fn new(arguments: &[OsString]) -> Self {
        let path = Path::new(
            arguments
                .first()
                .map_or("app".as_ref(), OsString::as_os_str),
        );
        let mut secrets = Secrets::default();
        arguments
            .iter()
            .for_each(|argument| secrets.add_passwords_of(&argument.to_string_lossy()));
        Self {
            secrets,
            json: arguments.iter().any(|argument| argument == "--json"),
            program: path
                .file_stem()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned(),
            program_path: path.display().to_string(),
        }
    }

    /// Prints a command's result in the form that was asked for.
    pub fn result(
        &self,
        value: &impl Serialize,
        text: impl FnOnce() -> Result<String>,
    ) -> Result<Exit> {
        if !self.json {
            return self.verbatim(&(for_terminal(text()?.trim_end()) + "\n"));
        }
        let mut json = serde_json::to_string(value)?;
        if json.contains("://") || json.contains("`Job") {
            let mut tree = serde_json::to_value(value)?;
            translate_errors(&mut tree, as_typed);
            hide_passwords(&mut tree);
            json = tree.to_string();
        }
        // JSON leaves DEL and the C1 controls as they are, and a terminal acts on those too.
        let escaped = |c: char| {
            if is_unsafe(c) {
                format!("\\u{:04x}", c as u32)
            } else {
                c.to_string()
            }
        };
        self.verbatim(&(json.chars().map(escaped).collect::<String>() + "\n"))
    }

    pub fn verbatim(&self, text: &str) -> Result<Exit> {
        match stdout()
            .write_all(text.as_bytes())
            .and_then(|()| stdout().flush())
        {
            Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
            _ => Ok(Exit::Success),
        }
    }

    pub fn failure(&self, error: &Error) -> Exit {
        let exit = match error.find() {
            Some(LaunchError::AlreadyComplete { .. }) => Exit::AlreadyComplete,
            Some(LaunchError::AlreadyRunning { .. }) => Exit::AlreadyRunning,
            Some(
                LaunchError::NotRestartable { .. }
                | LaunchError::DefaultChanged { .. }
                | LaunchError::LinkMoved { .. },
            ) => Exit::NotRestartable,
            Some(LaunchError::InvalidParameters(_)) => Exit::Usage,
            _ if error.is_stop() => Exit::Stopped,
            _ => Exit::Failed,
        };
        let message = self.secrets.mask(&error.to_string());
        note(&format!("error: {message}"));
        self.refusal(exit, &message)
    }

    pub fn usage(&self, error: &clap::Error) -> Exit {
        let text = self.secrets.mask(&error.render().to_string());
        if !error.use_stderr() {
            return self.verbatim(&text).unwrap_or(Exit::Failed);
        }
        note(text.trim_end());
        self.refusal(
            Exit::Usage,
            text.split("\n\n")
                .next()
                .unwrap_or_default()
                .trim_start_matches("error: "),
        )
    }

    /// With `--json` there is always one object to read, whatever happened.
    fn refusal(&self, exit: Exit, message: &str) -> Exit {
        let status = match exit {
            Exit::AlreadyComplete => "ALREADY_COMPLETE",
            Exit::AlreadyRunning => "ALREADY_RUNNING",
            Exit::NotRestartable => "NOT_RESTARTABLE",
            Exit::Usage => "INVALID",
            _ => "ERROR",
        };
        if self.json {
            let _ = self.result(
                &serde_json::json!({ "execution": null, "status": status, "error": message, "steps": [] }),
                || Ok(String::new()),
            );
        }
        exit
    }
}

/// Prints a line that is not the result.
pub(super) fn note(text: &str) {
    let _ = writeln!(stderr(), "{}", for_terminal(text));
}

fn for_terminal(text: &str) -> String {
    printable(&without_passwords(&Remedy::translate(text, as_typed)))
}

/// A value as it must be typed in a command.
pub(super) fn shell_word(value: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "_-./:@=".contains(c);
    if !value.is_empty() && value.chars().all(is_plain) {
        value.to_owned()
    } else {
        format!("'{}'", value.replace('\'', r"'\''"))
    }
}
