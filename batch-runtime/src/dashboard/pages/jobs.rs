//! All jobs at a glance, and one job's history.

use axum::extract::Path;
use maud::{Markup, html};

use super::plot::plots;
use super::widgets::{badge, shown, time, tone};
use super::{Page, Refresh, Section, executions, page};
use crate::dashboard::history::{job_names, recent};
use crate::dashboard::problem::Answer;
use crate::dashboard::site::{Site, with_query};
use crate::repository::JobExecution;

/// How many executions a job's card plots, and how many its own page does.
const ON_CARD: u32 = 20;
const ON_PAGE: u32 = 60;

pub fn all(site: &Site, (): ()) -> Answer<Page> {
    let names = job_names(site)?;
    let running = site.explorer().running()?;
    let content = html! {
        header.heading { h1 { "Jobs" } }
        div #running {
            @if !running.is_empty() { section.card { h2 { "Running now" } (executions::table(site, &running)) } }
        }
        @if names.is_empty() { p.card.empty { "This program has no jobs, and none has run in this database." } }
        div.jobs { @for name in &names { (card(site, name, &recent(site, name, ON_CARD)?)) } }
    };
    Ok(page(
        site,
        "Jobs",
        Section::Jobs,
        Refresh::live_if(!running.is_empty()),
        content,
    ))
}

pub fn one(site: &Site, Path(name): Path<String>) -> Answer<Page> {
    let history = recent(site, &name, ON_PAGE)?;
    if history.is_empty() {
        site.definition(&name)?;
    }
    let content = html! {
        header.heading {
            div { h1 { (shown(&name)) } p.muted.prose { (about(site, &name)) } }
            (launch_button(site, &name))
        }
        @if history.is_empty() {
            p.card.empty { "It has not run yet." }
        } @else {
            section.card.tall { h2 { "Over time" } (plots(site, &history)) }
            section.card {
                h2 { "Latest executions" }
                (executions::table(site, &history[..history.len().min(10)]))
                p.pager { a href=(with_query(&site.url("/executions"), &[("job", &name)])) { "All its executions" } }
            }
        }
    };
    let is_running = history
        .iter()
        .any(|execution| execution.status.is_running());
    Ok(page(
        site,
        &name,
        Section::Jobs,
        Refresh::live_if(is_running),
        content,
    ))
}

fn card(site: &Site, name: &str, history: &[JobExecution]) -> Markup {
    html! {
        section.card.job {
            header.heading {
                div {
                    h2 { a href=(site.job_url(name, "")) { (shown(name)) } }
                    p.muted { (about(site, name).split("\n\n").next().unwrap_or_default()) }
                }
                (launch_button(site, name))
            }
            @if let Some(latest) = history.first() {
                div.outcomes {
                    a href=(site.execution_url(latest.id, "")) { (badge(latest.status)) " " (time(latest.started_at)) }
                    ol aria-label="Last outcomes, oldest first" {
                        @for execution in history.iter().take(8).rev() {
                            @let label = format!("Execution {}: {}", execution.id, execution.status);
                            li {
                                a class=(tone(execution.status)) href=(site.execution_url(execution.id, ""))
                                    title=(label) aria-label=(label) tabindex="-1" {}
                            }
                        }
                    }
                }
                (plots(site, history))
            } @else {
                p.empty { "It has not run yet." }
            }
        }
    }
}

fn about<'a>(site: &'a Site, name: &str) -> &'a str {
    site.jobs
        .get(name)
        .map_or("A job of another program.", |job| job.description())
}

fn launch_button(site: &Site, name: &str) -> Markup {
    html! {
        @if !site.read_only && site.jobs.get(name).is_some() {
            a.button href=(site.job_url(name, "/launch")) aria-label={ "Launch " (name) } { "Launch" }
        }
    }
}
