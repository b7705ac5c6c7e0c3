//! A job's executions over time, as bars.

use std::time::Duration;

use maud::{Markup, html};

use super::widgets::tone;
use crate::control::text::{count, duration};
use crate::dashboard::history::total;
use crate::dashboard::site::Site;
use crate::repository::JobExecution;

/// The duration and the rows of executions that are given newest first.
pub fn plots(site: &Site, executions: &[JobExecution]) -> Markup {
    let milliseconds =
        |execution: &JobExecution| execution.duration().unwrap_or_default().as_millis() as u64;
    // An attempt's own rows, so that they go with its duration.
    let rows = |execution: &JobExecution| {
        total(execution, |step| {
            if step.replayed {
                0
            } else {
                step.read.saturating_sub(step.resumed_after)
            }
        })
    };
    html! {
        div.plots {
            (plot(site, "Duration", executions, milliseconds, |value| duration(Duration::from_millis(value))))
            @if executions.iter().any(|execution| rows(execution) > 0) {
                (plot(site, "Rows read", executions, rows, count))
            }
        }
    }
}

fn plot(
    site: &Site,
    title: &str,
    executions: &[JobExecution],
    measure: fn(&JobExecution) -> u64,
    spell: fn(u64) -> String,
) -> Markup {
    let (Some(newest), Some(oldest)) = (executions.first(), executions.last()) else {
        return html! {};
    };
    let most = executions.iter().map(measure).max().unwrap_or_default();
    // Each bar stands in the middle of ten units, and a few bars must not become slabs.
    let width = (executions.len() as f64 * 0.6).min(8.0);
    let date =
        |execution: &JobExecution| execution.started_at.strftime("%b %-d, %H:%M").to_string();
    let summary = format!(
        "{title}: latest {}, at most {}",
        spell(measure(newest)),
        spell(most)
    );
    html! {
        figure.plot {
            figcaption { span { (title) } span.muted { "max " (spell(most)) } }
            svg viewBox={ "0 0 " (executions.len() * 10) " 100" } preserveAspectRatio="none"
                role="img" aria-label=(summary) {
                @for (slot, execution) in executions.iter().rev().enumerate() {
                    @let height = (measure(execution) as f64 / most.max(1) as f64 * 100.0).max(2.0).round();
                    a href=(site.execution_url(execution.id, "")) tabindex="-1" {
                        title {
                            "#" (execution.id) " " (execution.status) ", " (date(execution)) ": "
                            (spell(measure(execution)))
                        }
                        rect class=(tone(execution.status)) x=(slot as f64 * 10.0 + 5.0 - width / 2.0)
                            y=(100.0 - height) width=(width) height=(height) {}
                    }
                }
            }
            div.axis { span { (date(oldest)) } span { (date(newest)) } }
        }
    }
}
