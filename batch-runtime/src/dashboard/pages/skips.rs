//! The records that an execution set aside.

use std::collections::BTreeSet;

use axum::extract::{Path, Query};
use maud::{Markup, html};

use super::widgets::{clipped, number_cell, shown};
use super::{Page, Refresh, Section, page};
use crate::control::text::{count, place};
use crate::dashboard::history::{total, whole_steps};
use crate::dashboard::problem::Answer;
use crate::dashboard::search::{Next, SkipPage, SkipQuery};
use crate::dashboard::site::{Site, with_query};
use crate::repository::{Skip, SkipGroup};

/// The most groups that a page lists, and the most characters of a record. The downloads have all.
const GROUPS: usize = 100;
const LONGEST: usize = 4000;

pub fn list(site: &Site, (Path(id), Query(query)): (Path<i64>, Query<SkipQuery>)) -> Answer<Page> {
    let execution = site.execution(id)?;
    let SkipPage {
        groups,
        skips,
        next,
        has_room,
    } = query.page(site, &execution)?;
    let url = site.execution_url(id, "/skips");
    let chosen = [
        ("step", query.step.as_str()),
        ("kind", &query.kind),
        ("search", &query.search),
    ];
    let after = |Next {
                     after_step,
                     after_record,
                 }: &Next| {
        with_query(
            &url,
            &[
                &chosen[..],
                &[
                    ("after_step", after_step),
                    ("after_record", &after_record.to_string()),
                ],
            ]
            .concat(),
        )
    };
    let rejects = |source| {
        with_query(
            &site.execution_url(id, "/rejects"),
            &[("step", &query.step), ("source", source)],
        )
    };
    let files: BTreeSet<&str> = skips
        .iter()
        .filter_map(|skip| {
            std::path::Path::new(skip.source.as_ref()?)
                .file_name()?
                .to_str()
        })
        .collect();
    let content = html! {
        header.heading {
            div {
                h1 { "Skips of " a href=(site.execution_url(id, "")) { (shown(&execution.job)) " #" (id) } }
                p.muted {
                    (count(total(&execution, |step| step.skipped))) " skipped, in this attempt and earlier ones."
                }
            }
            div.actions {
                a.button href=(with_query(&format!("{url}.csv"), &chosen))
                    title="These skips and their errors, for a spreadsheet" {
                    "Download CSV"
                }
                a.button href=(rejects("")) title="The records byte for byte, to fix and run again" {
                    "Download reject file"
                }
            }
        }
        @if !groups.is_empty() { section.card { h2 { "By error" } (group_table(&url, &groups, &query)) } }
        section.card {
            h2 { "Records" }
            form.filters action=(url) role="search" {
                label.grow { "Error or record contains" input type="search" name="search" value=(query.search); }
                label {
                    "Step"
                    select name="step" {
                        option value="" { "All" }
                        @for step in whole_steps(&execution).filter(|step| step.skipped > 0) {
                            option value=(step.name) selected[step.name == query.step] { (shown(&step.name)) }
                        }
                    }
                }
                input type="hidden" name="kind" value=(query.kind);
                button { "Search" }
                @if chosen.iter().any(|(_, value)| !value.is_empty()) { a.button href=(url) { "Clear" } }
            }
            ol #skips { @for skip in &skips { (record(skip)) } }
            nav #more.pager aria-label="Pages" {
                @if skips.is_empty() && next.is_none() { p.empty { "No skips match." } }
                @if !query.after_step.is_empty() { a.button href=(with_query(&url, &chosen)) { "First" } }
                @if let Some(next) = &next {
                    a.button rel="next" href=(after(next)) data-continue[has_room] {
                        @if has_room { "Search further" } @else { "Next" }
                    }
                }
            }
            @if files.len() > 1 {
                p.muted {
                    "The reject file of one input: "
                    @for name in &files {
                        a href=(rejects(name)) { (shown(name)) } " "
                    }
                }
            }
        }
    };
    Ok(page(
        site,
        &format!("Skips of {} #{id}", execution.job),
        Section::Executions,
        Refresh::Never,
        content,
    ))
}

fn group_table(url: &str, groups: &[SkipGroup], query: &SkipQuery) -> Markup {
    html! {
        table #groups {
            thead { tr { th { "Error" } th { "Step" } th { "Phase" } th.number { "Records" } } }
            tbody {
                @for group in groups.iter().take(GROUPS) {
                    tr aria-current=[(group.kind == query.kind && group.step == query.step).then_some("true")] {
                        td.wide.kind {
                            a href=(with_query(url, &[("step", &group.step), ("kind", &group.kind)])) {
                                (shown(&group.kind))
                            }
                        }
                        td data-label="Step" { (shown(&group.step)) }
                        td data-label="Phase" { (group.phase) }
                        (number_cell("Records", group.count))
                    }
                }
            }
        }
    }
}

fn record(skip: &Skip) -> Markup {
    html! {
        li {
            p { b { (shown(&place(skip))) } " " span.muted { (shown(&skip.step)) " · " (skip.phase) } }
            p.why { (clipped(&skip.error, LONGEST)) }
            @if let Some(original) = &skip.original {
                pre { (clipped(String::from_utf8_lossy(original).trim_end_matches(['\r', '\n']), LONGEST)) }
            }
        }
    }
}
