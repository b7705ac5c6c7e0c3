//! Results go to standard output, and all else to standard error. A closed pipe is no error.

use std::ffi::OsString;
use std::io::{Write, stderr, stdout};
use std::path::Path;

use serde::Serialize;

use crate::control::text::{is_unsafe, printable};
use crate::db::without_passwords;
use crate::error::{Error, Result};
use crate::repository::LaunchError;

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
}

impl Output {
    pub fn new(arguments: &[OsString]) -> Self {
        let path = Path::new(arguments.first().map_or("app".as_ref(), OsString::as_os_str));
        Self {
            json: arguments.iter().any(|argument| argument == "--json"),
            program: path.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
            program_path: path.display().to_string(),
        }
    }

    /// Prints a command's result in the form that was asked for.
    pub fn result(&self, value: &impl Serialize, text: impl FnOnce() -> Result<String>) -> Result<Exit> {
        let text = match self.json {
            // JSON leaves DEL and the C1 controls as they are, and a terminal acts on those too.
            true => serde_json::to_string(value)?
                .chars()
                .map(|c| if is_unsafe(c) { format!("\\u{:04x}", c as u32) } else { c.to_string() })
                .collect(),
            false => printable(text()?.trim_end()),
        };
        self.verbatim(&(without_passwords(&text) + "\n"))
    }

    pub fn verbatim(&self, text: &str) -> Result<Exit> {
        match stdout().write_all(text.as_bytes()).and_then(|()| stdout().flush()) {
            Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
            _ => Ok(Exit::Success),
        }
    }

    pub fn failure(&self, error: &Error) -> Exit {
        let exit = match error.find() {
            Some(LaunchError::AlreadyComplete { .. }) => Exit::AlreadyComplete,
            Some(LaunchError::AlreadyRunning { .. }) => Exit::AlreadyRunning,
            Some(LaunchError::NotRestartable { .. }) => Exit::NotRestartable,
            Some(LaunchError::InvalidParameters(_)) => Exit::Usage,
            _ if error.is_stop() => Exit::Stopped,
            _ => Exit::Failed,
        };
        note(&format!("error: {error}"));
        self.refusal(exit, &error.to_string())
    }

    pub fn usage(&self, error: &clap::Error) -> Exit {
        let text = error.render().to_string();
        if !error.use_stderr() {
            return self.verbatim(&text).unwrap_or(Exit::Failed);
        }
        note(text.trim_end());
        self.refusal(Exit::Usage, text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: "))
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
    let _ = writeln!(stderr(), "{}", without_passwords(&printable(text)));
}
