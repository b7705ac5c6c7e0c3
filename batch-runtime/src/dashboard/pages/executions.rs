//! Executions, filtered and paged.

use axum::extract::Query;
use maud::{Markup, html};

use super::widgets::{badge, clipped, elapsed, number_cell, shown, time};
use super::{Page, Refresh, Section, page};
use crate::dashboard::history::{ExecutionQuery, job_names, total};
use crate::dashboard::problem::Answer;
use crate::dashboard::site::{Site, with_query};
use crate::repository::{JobExecution, Status};

pub fn list(site: &Site, Query(query): Query<ExecutionQuery>) -> Answer<Page> {
    let (executions, next) = query.page(site)?;
    let text = |number: Option<i64>| number.map(|number| number.to_string()).unwrap_or_default();
    let link = |before: Option<i64>| {
        let instance = text(query.instance);
        let limit = text(query.limit.map(i64::from));
        let before = text(before);
        let pairs = [
            ("job", &query.job),
            ("status", &query.status),
            ("instance", &instance),
            ("limit", &limit),
            ("before", &before),
        ];
        with_query(
            &site.url("/executions"),
            &pairs.map(|(name, value)| (name, value.as_str())),
        )
    };
    let content = html! {
        header.heading {
            h1 { "Executions" @if let Some(instance) = query.instance { " of instance " (instance) } }
            form.filters action=(site.url("/executions")) {
                label {
                    "Job"
                    select name="job" {
                        option value="" { "All" }
                        @for name in job_names(site)? {
                            option value=(name) selected[name == query.job] { (shown(&name)) }
                        }
                    }
                }
                label {
                    "Status"
                    select name="status" {
                        option value="" { "All" }
                        @for status in Status::ALL {
                            option selected[status.to_string().eq_ignore_ascii_case(&query.status)] { (status) }
                        }
                    }
                }
                button { "Filter" }
            }
        }
        section.card {
            @if executions.is_empty() { p.empty { "No executions match." } } @else { (table(site, &executions)) }
            nav.pager aria-label="Pages" {
                @if query.before.is_some() { a.button href=(link(None)) { "Newest" } }
                @if next.is_some() { a.button rel="next" href=(link(next)) { "Older" } }
            }
        }
    };
    let is_running = executions
        .iter()
        .any(|execution| execution.status.is_running());
    Ok(page(
        site,
        "Executions",
        Section::Executions,
        Refresh::live_if(is_running),
        content,
    ))
}

pub(super) fn table(site: &Site, executions: &[JobExecution]) -> Markup {
    html! {
        table {
            thead {
                tr {
                    th { "Execution" } th { "Status" } th { "Started (UTC)" }
                    th.number { "Duration" } th.number { "Read" } th.number { "Skipped" } th { "Parameters" }
                }
            }
            tbody { @for execution in executions { (row(site, execution)) } }
        }
    }
}

fn row(site: &Site, execution: &JobExecution) -> Markup {
    let pairs = execution
        .parameters
        .iter()
        .map(|(name, values)| format!("{name}={}", values.join(",")));
    let parameters = clipped(&pairs.collect::<Vec<_>>().join(" "), 300);
    html! {
        tr {
            td.name { a href=(site.execution_url(execution.id, "")) { (shown(&execution.job)) " #" (execution.id) } }
            td.status { (badge(execution.status)) }
            td.wide { (time(execution.started_at)) }
            td.number data-label="Duration" { (elapsed(execution.duration())) }
            (number_cell("Read", total(execution, |step| step.read)))
            (number_cell("Skipped", total(execution, |step| step.skipped)))
            td.wide.clip title=(parameters) { (parameters) }
        }
    }
}
