//! Prometheus gauges, read from the repository so that they cover the runs of every process.

use std::collections::BTreeMap;
use std::fmt::Display;

use axum::http::header;
use axum::response::IntoResponse;

use super::history::{job_names, recent, total};
use super::problem::Answer;
use super::site::Site;
use crate::repository::{ExecutionFilter, Status};

/// A gauge's name and help.
type Gauge = (&'static str, &'static str);

const RUNNING: Gauge = ("batch_job_running", "Executions that are running now.");
const STATUS: Gauge = (
    "batch_job_last_status",
    "1 for the status of the latest execution, 0 for the others.",
);
const STARTED: Gauge = (
    "batch_job_last_start_timestamp_seconds",
    "When the latest execution began.",
);
const DURATION: Gauge = (
    "batch_job_last_duration_seconds",
    "How long the latest execution ran, or has run.",
);
const RECORDS: Gauge = (
    "batch_job_last_records",
    "Records that the latest execution and its earlier attempts counted.",
);
const SUCCESS: Gauge = (
    "batch_job_last_success_timestamp_seconds",
    "When the latest completed execution ended.",
);

pub(super) fn scrape(site: &Site, (): ()) -> Answer<impl IntoResponse + use<>> {
    let explorer = site.explorer();
    let mut samples = Samples::default();
    let running = explorer.running()?;
    for name in job_names(site)? {
        let job = format!(
            "job_name=\"{}\"",
            name.replace('\\', r"\\")
                .replace('"', "\\\"")
                .replace('\n', r"\n")
        );
        samples.add(
            RUNNING,
            &job,
            running
                .iter()
                .filter(|execution| execution.job == name)
                .count(),
        );
        let Some(latest) = recent(site, &name, 1)?.pop() else {
            continue;
        };
        for status in Status::ALL {
            samples.add(
                STATUS,
                &format!("{job},status=\"{status}\""),
                u8::from(status == latest.status),
            );
        }
        samples.add(STARTED, &job, latest.started_at.as_second());
        if let Some(duration) = latest.duration() {
            samples.add(DURATION, &job, duration.as_secs_f64());
        }
        for (count, records) in [
            ("read", total(&latest, |step| step.read)),
            ("written", total(&latest, |step| step.written)),
            ("filtered", total(&latest, |step| step.filtered)),
            ("skipped", total(&latest, |step| step.skipped)),
        ] {
            samples.add(RECORDS, &format!("{job},count=\"{count}\""), records);
        }
        let completed = ExecutionFilter {
            job: Some(name),
            status: Some(Status::Completed),
            limit: 1,
            ..Default::default()
        };
        if let Some(ended) = explorer
            .executions(&completed)?
            .pop()
            .and_then(|execution| execution.ended_at)
        {
            samples.add(SUCCESS, &job, ended.as_second());
        }
    }
    Ok((
        [(
            header::CONTENT_TYPE,
            "text/plain; version=0.0.4; charset=utf-8",
        )],
        samples.0.into_values().collect::<String>(),
    ))
}

/// The text of each gauge, since the format wants a gauge's samples together.
#[derive(Default)]
struct Samples(BTreeMap<&'static str, String>);

impl Samples {
    fn add(&mut self, (name, help): Gauge, labels: &str, value: impl Display) {
        let text = self
            .0
            .entry(name)
            .or_insert_with(|| format!("# HELP {name} {help}\n# TYPE {name} gauge\n"));
        *text += &format!("{name}{{{labels}}} {value}\n");
    }
}
