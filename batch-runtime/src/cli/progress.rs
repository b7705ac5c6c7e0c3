//! A bar on a terminal, and a line now and then anywhere else.

use std::collections::HashMap;
use std::io::{IsTerminal, stderr};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use batch_core::error::Error;
use batch_core::item::StepContext;
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use super::output::note;
use crate::control::text::{count, duration, one_line};
use crate::repository::{JobExecution, StepExecution};
use crate::secrets::Secrets;
use crate::step::{Listener, Progress};

/// The length of a bar, in its own units.
const FULL: u64 = 1000;

pub(super) struct Reporter {
    terminal: Option<MultiProgress>,
    steps: Mutex<HashMap<String, Running>>,
    secrets: Secrets,
}

struct Running {
    started: Instant,
    /// When to speak next: of progress, and of a retry.
    due: [Instant; 2],
    read: u64,
    /// The fraction and the time at this run's first chunk, since a resumed step does not start at
    /// 0.
    first: Option<(f64, Instant)>,
    bar: Option<ProgressBar>,
}

impl Reporter {
    pub fn new(secrets: Secrets) -> Self {
        Self {
            terminal: stderr().is_terminal().then(MultiProgress::new),
            steps: Mutex::default(),
            secrets,
        }
    }

    fn steps(&self) -> MutexGuard<'_, HashMap<String, Running>> {
        self.steps.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn say(&self, line: &str) {
        let line = self.secrets.mask(line);
        match &self.terminal {
            Some(bars) => bars.suspend(|| note(&one_line(&line))),
            None => note(&one_line(&line)),
        }
    }
}

impl Running {
    fn describe(&self, progress: &Progress) -> String {
        if progress.total.read == 0 {
            return format!("running for {}", duration(self.started.elapsed()));
        }
        let rate = self.read as f64 / self.started.elapsed().as_secs_f64();
        let mut parts = vec![
            format!("{} read", count(progress.total.read)),
            format!("{}/s", count(rate as u64)),
        ];
        if let Some((now, (first, since))) = progress.fraction.zip(self.first) {
            parts.insert(0, format!("{:.0}%", (now * 100.0).floor()));
            let left = Duration::try_from_secs_f64(
                since.elapsed().as_secs_f64() * (1.0 - now) / (now - first),
            );
            parts.extend(left.ok().map(|left| format!("{} left", duration(left))));
        }
        parts.push(format!("{} skipped", count(progress.total.skipped)));
        parts.join(", ")
    }
}

impl Listener for Reporter {
    fn before_job(&self, execution: &JobExecution) {
        self.say(&format!(
            "Running {} as execution {}",
            execution.job, execution.id
        ));
    }

    fn before_step(&self, context: &StepContext) {
        let started = Instant::now();
        let quiet = Duration::from_millis(if self.terminal.is_some() { 200 } else { 10_000 });
        let running = Running {
            started,
            due: [started + quiet, started],
            read: 0,
            first: None,
            bar: None,
        };
        self.steps().insert(context.step_name().to_owned(), running);
    }

    fn after_chunk(&self, context: &StepContext, progress: &Progress) {
        let mut steps = self.steps();
        let now = Instant::now();
        let Some(step) = steps.get_mut(context.step_name()) else {
            return;
        };
        step.read += progress.chunk.read;
        step.first = step
            .first
            .or(progress.fraction.map(|fraction| (fraction, now)));
        if now < step.due[0] {
            return;
        }
        let text = step.describe(progress);
        let Some(bars) = &self.terminal else {
            step.due[0] = now + Duration::from_secs(30);
            return self.say(&format!("{}: {text}", context.step_name()));
        };
        step.due[0] = now + Duration::from_millis(100);
        let bar = step.bar.get_or_insert_with(|| {
            let template = if progress.fraction.is_some() {
                "{prefix} [{bar:20}] {wide_msg}"
            } else {
                "{prefix} {wide_msg}"
            };
            let style = ProgressStyle::with_template(template)
                .unwrap_or_else(|_| ProgressStyle::default_bar())
                .progress_chars("=> ");
            bars.add(
                ProgressBar::new(FULL)
                    .with_style(style)
                    .with_prefix(one_line(context.step_name())),
            )
        });
        bar.set_position((progress.fraction.unwrap_or(0.0) * FULL as f64) as u64);
        bar.set_message(text);
    }

    fn after_step(&self, context: &StepContext, _: &StepExecution) {
        if let Some(bar) = self
            .steps()
            .remove(context.step_name())
            .and_then(|step| step.bar)
        {
            bar.finish_and_clear();
        }
    }

    fn on_retry(&self, context: &StepContext, error: &Error, attempt: u32, delay: Duration) {
        let mut steps = self.steps();
        if let Some(step) = steps
            .get_mut(context.step_name())
            .filter(|step| Instant::now() >= step.due[1])
        {
            step.due[1] = Instant::now() + Duration::from_secs(10);
            let why = if context.is_sensitive() {
                error.outline()
            } else {
                error.to_string()
            };
            self.say(&format!(
                "{}: attempt {attempt} failed, trying again in {}: {why}",
                context.step_name(),
                duration(delay)
            ));
        }
    }

    fn on_preview(&self, context: &StepContext, item: &str) {
        self.say(&format!("{} would write {item}", context.step_name()));
    }
}
