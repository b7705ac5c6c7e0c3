//! One execution: how far it is, what went wrong, and what can be done about it.

use axum::extract::{Path, Query};
use maud::{Markup, html};
use serde::Deserialize;

use super::widgets::{badge, elapsed, explained, parameter_list, shown, time};
use super::{Page, Refresh, Section, executions, page, steps, timeline};
use crate::control::text::count;
use crate::dashboard::actions::Action;
use crate::dashboard::history::{total, whole_steps};
use crate::dashboard::problem::Answer;
use crate::dashboard::site::Site;
use crate::repository::{ExecutionFilter, JobExecution, Status};

/// The most attempts that a page draws. An instance that a scheduler keeps relaunching can have any
/// number.
const ATTEMPTS: u32 = 100;

#[derive(Deserialize)]
pub struct View {
    #[serde(default)]
    all_partitions: bool,
}

pub fn show(site: &Site, (Path(id), Query(view)): (Path<i64>, Query<View>)) -> Answer<Page> {
    let execution = site.execution(id)?;
    let filter = ExecutionFilter {
        instance: Some(execution.instance),
        limit: ATTEMPTS,
        partitions: true,
        ..Default::default()
    };
    let attempts = site.explorer().executions(&filter)?;
    let successor = attempts.first().filter(|latest| latest.id != id);
    let skipped = total(&execution, |step| step.skipped);
    let content = html! {
        header.heading {
            div {
                h1 {
                    a href=(site.job_url(&execution.job, "")) { (shown(&execution.job)) } " #" (id) " "
                    span #status aria-live="polite" { (badge(execution.status)) }
                }
                p.muted {
                    "Started " (time(execution.started_at)) " UTC · instance " (execution.instance)
                    " · process " (execution.process_id)
                }
            }
            div.actions {
                @for action in if successor.is_none() { Action::offered(site, &execution) } else { &[] } {
                    @let url = site.execution_url(id, &format!("/confirm/{}", action.verb().to_lowercase()));
                    a.button.primary[*action == Action::Restart] href=(url) { (action.verb()) }
                }
                @if skipped > 0 { a.button href=(site.execution_url(id, "/skips")) { "Skips" } }
            }
        }
        div #notices { (notices(site, &execution, successor)) }
        dl.figures {
            div { dt { "Duration" } dd { (elapsed(execution.duration())) } }
            div { dt { "Read" } dd #read { (count(total(&execution, |step| step.read))) } }
            div { dt { "Written" } dd #written { (count(total(&execution, |step| step.written))) } }
            div { dt { "Filtered" } dd { (count(total(&execution, |step| step.filtered))) } }
            div { dt { "Skipped" } dd #skipped.warn[skipped > 0] { (count(skipped)) } }
            div { dt { "Rows a second" } dd #rate { (rate(&execution).map_or("–".to_owned(), count)) } }
        }
        section.card { h2 { "Steps" } (steps::table(site, &execution, view.all_partitions)) }
        section.card { h2 { "Timeline" } (timeline::draw(site, &attempts, id)) }
        div.halves {
            section.card { h2 { "Where the time went" } (steps::phases(&execution)) }
            section.card #parameters { h2 { "Parameters" } (parameter_list(&execution.parameters)) }
        }
        @if attempts.len() > 1 {
            section.card {
                h2 { "Attempts" }
                (executions::table(site, &attempts))
                @if attempts.len() == ATTEMPTS as usize {
                    p.pager { a href={ (site.url("/executions?instance=")) (execution.instance) } { "All attempts" } }
                }
            }
        }
    };
    let title = format!("{} #{id}", execution.job);
    let refresh = match attempts
        .first()
        .map_or(execution.status, |latest| latest.status)
    {
        _ if matches!(execution.status, Status::Completed | Status::Abandoned) => Refresh::Never,
        latest => Refresh::live_if(latest.is_running() || execution.status.is_running()),
    };
    Ok(page(site, &title, Section::Executions, refresh, content))
}

/// The rate of the steps that run now, or else of the one that read most.
fn rate(execution: &JobExecution) -> Option<u64> {
    let rated = || whole_steps(execution).filter_map(|step| Some((step, step.rate()? as u64)));
    let running = rated()
        .filter(|(step, _)| step.status.is_running())
        .map(|(_, rate)| rate)
        .reduce(u64::saturating_add);
    running.or_else(|| {
        rated()
            .max_by_key(|(step, _)| step.read)
            .map(|(_, rate)| rate)
    })
}

fn notices(site: &Site, execution: &JobExecution, successor: Option<&JobExecution>) -> Markup {
    // The job's own error repeats that of the step that ended it.
    let others = whole_steps(execution)
        .filter_map(|step| Some((&step.name, step.error.as_ref()?)))
        .filter(|(_, error)| {
            !execution
                .error
                .as_ref()
                .is_some_and(|own| own.contains(*error))
        });
    html! {
        @if let Some(latest) = successor {
            p.notice {
                "It was resumed since: "
                a href=(site.execution_url(latest.id, "")) { "execution " (latest.id) } " is " (latest.status) "."
            }
        }
        @if execution.status == Status::Dead { p.notice { "Its process is gone. What is counted below is committed." } }
        @if let Some(error) = &execution.error { (failure("Error", error)) }
        @for (step, error) in others { (failure(&format!("Step {step} failed"), error)) }
    }
}

fn failure(title: &str, error: &str) -> Markup {
    let error = explained(error);
    let (chain, advice) = error.split_once('\n').unwrap_or((&error, ""));
    html! {
        section.card.error {
            h2 { (shown(title)) }
            ol.causes { @for cause in causes(chain) { li { (cause) } } }
            @if !advice.is_empty() { p.prose { (advice) } }
        }
    }
}

/// An error is stored as its causes joined by colons. One inside quotes or brackets is part of a
/// cause.
fn causes(chain: &str) -> Vec<&str> {
    let is_closed = |text: &str| {
        let times = |c| text.matches(c).count();
        times('"') % 2 == 0 && times('`') % 2 == 0 && times('(') <= times(')')
    };
    let mut causes = Vec::new();
    let mut start = 0;
    for (colon, _) in chain.match_indices(": ") {
        if is_closed(&chain[start..colon]) {
            causes.push(&chain[start..colon]);
            start = colon + 2;
        }
    }
    causes.push(&chain[start..]);
    causes
}
