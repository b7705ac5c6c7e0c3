//! An execution's steps: their progress and counts, and where their time went.

use std::collections::HashMap;
use std::time::Duration;

use maud::{Markup, html};

use super::widgets::{badge, clipped, elapsed, explained, number_cell, shown, tone};
use crate::control::text::{count, duration, ignored};
use crate::dashboard::history::{parent_name, whole_steps};
use crate::dashboard::site::Site;
use crate::repository::{JobExecution, Status, StepExecution};

/// How many of a step's partitions are listed, unless all are asked for.
const PARTITIONS: usize = 8;

pub fn table(site: &Site, execution: &JobExecution, all_partitions: bool) -> Markup {
    let mut partitions: HashMap<&str, Vec<&StepExecution>> = HashMap::new();
    for step in execution.steps.iter().filter(|step| step.partition) {
        partitions
            .entry(parent_name(&step.name))
            .or_default()
            .push(step);
    }
    // Those that need a look come first.
    partitions
        .values_mut()
        .for_each(|parts| parts.sort_by_key(|part| (part.error.is_none(), is_done(part))));
    let listed = if all_partitions {
        usize::MAX
    } else {
        PARTITIONS
    };
    html! {
        @if execution.steps.is_empty() {
            p.empty { "No step has begun." }
        } @else {
            table #steps {
                thead {
                    tr {
                        th { "Step" } th { "Status" } th { "Progress" }
                        @for name in ["Read", "Written", "Filtered", "Skipped", "Time", "Rows/s"] {
                            th.number { (name) }
                        }
                    }
                }
                tbody {
                    @for step in whole_steps(execution) {
                        @let parts = partitions.get(step.name.as_str()).map_or(&[][..], Vec::as_slice);
                        (row(step, parts))
                        @for part in parts.iter().take(listed) { (row(part, &[])) }
                        @if parts.len() > listed {
                            tr.partition {
                                td.wide colspan="9" {
                                    a href=(site.execution_url(execution.id, "?all_partitions=true")) {
                                        "Show all " (count(parts.len() as u64)) " partitions"
                                    }
                                }
                            }
                        }
                    }
                }
            }
        }
    }
}

fn is_done(step: &StepExecution) -> bool {
    step.status == Status::Completed
}

fn row(step: &StepExecution, partitions: &[&StepExecution]) -> Markup {
    html! {
        tr.partition[step.partition] {
            td.name { (shown(&step.name)) }
            td.status { (badge(step.status)) }
            td.wide.progress { (progress(step, partitions)) }
            @if step.chunked || step.read > 0 {
                (number_cell("Read", step.read))
                (number_cell("Written", step.written))
                (number_cell("Filtered", step.filtered))
                (number_cell("Skipped", step.skipped))
            } @else {
                td.blank colspan="4" {}
            }
            @if step.replayed { td.blank {} } @else { td.number data-label="Time" { (elapsed(step.duration())) } }
            @match step.rate() {
                Some(rate) => (number_cell("Rows/s", rate as u64)),
                None => td.blank {},
            }
        }
    }
}

fn progress(step: &StepExecution, partitions: &[&StepExecution]) -> Markup {
    let fraction = step
        .progress
        .filter(|_| !is_done(step))
        .map(|fraction| fraction.clamp(0.0, 1.0));
    let done = partitions.iter().filter(|part| is_done(part)).count();
    let notes = [
        fraction.map(|fraction| format!("{:.0}%", (fraction * 100.0).floor())),
        time_left(step).map(|left| format!("{} left", duration(left))),
        (!partitions.is_empty()).then(|| format!("{} partitions done", count(done as u64))),
        step.replayed.then(|| "in an earlier attempt".to_owned()),
        (step.resumed_after > 0 && !step.replayed)
            .then(|| format!("resumed after {}", count(step.resumed_after))),
        step.error
            .as_ref()
            .filter(|_| step.partition)
            .map(|error| clipped(&explained(error), 200)),
    ];
    html! {
        @if fraction.is_some() || step.status.is_running() {
            progress class=(tone(step.status)) value=[fraction] aria-label={ "Progress of " (shown(&step.name)) } {}
        }
        small { (notes.into_iter().flatten().chain(ignored(step)).collect::<Vec<_>>().join(" · ")) }
    }
}

fn time_left(step: &StepExecution) -> Option<Duration> {
    let fraction = step.progress.filter(|_| step.status.is_running())?;
    Duration::try_from_secs_f64(step.read as f64 * (1.0 - fraction) / fraction / step.rate()?).ok()
}

/// Each step's time, split into reading, processing and writing.
pub fn phases(execution: &JobExecution) -> Markup {
    let timed = whole_steps(execution)
        .filter(|step| !step.replayed)
        .filter_map(|step| {
            let time = step.timings;
            let phases = [
                ("reading", time.read_micros),
                ("processing", time.process_micros),
                ("writing", time.write_micros),
            ];
            let whole: u64 = phases.iter().map(|(_, micros)| micros).sum();
            (step.chunked && whole > 0).then_some((step, phases, whole))
        });
    let timed: Vec<_> = timed.collect();
    html! {
        @if timed.is_empty() { p.muted { "No step has committed a chunk in this attempt." } }
        @for (step, phases, whole) in timed {
            div.phases {
                h3 { (shown(&step.name)) }
                svg viewBox={ "0 0 100 1" } preserveAspectRatio="none" aria-hidden="true" {
                    @let percent = |micros: u64| micros as f64 * 100.0 / whole as f64;
                    @for (index, (name, micros)) in phases.iter().enumerate() {
                        @let before = phases[..index].iter().map(|(_, micros)| micros).sum();
                        rect class=(name) x=(percent(before)) width=(percent(*micros)) height="1" {}
                    }
                }
                ul.legend {
                    @for (name, micros) in phases {
                        li class=(name) { (name) " " b { (duration(Duration::from_micros(micros))) } }
                    }
                }
            }
        }
    }
}
