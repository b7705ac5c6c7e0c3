//! The HTML pages. `maud` escapes every value, and nothing here turns that off.

pub(super) mod confirm;
pub(super) mod execution;
pub(super) mod executions;
pub(super) mod jobs;
pub(super) mod launch;
mod plot;
pub(super) mod skips;
mod steps;
mod timeline;
mod widgets;

use axum::http::StatusCode;
use axum::response::Html;
use maud::{DOCTYPE, Markup, html};
use widgets::shown;

use super::site::Site;

type Page = Html<String>;

#[derive(Clone, Copy, PartialEq)]
enum Section {
    Jobs,
    Executions,
    Other,
}

/// How soon an open page asks for itself again.
#[derive(Clone, Copy)]
enum Refresh {
    Never,
    /// To notice what other processes start.
    Idle,
    Live,
}

impl Refresh {
    fn live_if(is_running: bool) -> Self {
        if is_running { Self::Live } else { Self::Idle }
    }

    fn milliseconds(self) -> Option<u32> {
        match self {
            Self::Never => None,
            Self::Idle => Some(5000),
            Self::Live => Some(1000),
        }
    }
}

fn page(site: &Site, title: &str, section: Section, refresh: Refresh, content: Markup) -> Page {
    let current = |own| (section == own).then_some("page");
    let document = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (shown(title)) " · Batch" }
                link rel="icon" href=(site.url("/assets/icon.svg"));
                link rel="stylesheet" href=(site.url("/assets/style.css"));
                script defer src=(site.url("/assets/live.js")) {}
            }
            body {
                a.skip-link href="#main" { "Skip to content" }
                header.top {
                    nav aria-label="Main" {
                        span.brand { img src=(site.url("/assets/icon.svg")) alt="" width="22" height="22"; "Batch" }
                        a href=(site.home()) aria-current=[current(Section::Jobs)] { "Jobs" }
                        a href=(site.url("/executions")) aria-current=[current(Section::Executions)] { "Executions" }
                        @if site.read_only { span.tag { "Read-only" } }
                    }
                }
                p #offline role="status" hidden { "The server does not answer. This page may be out of date." }
                main #main data-refresh=[refresh.milliseconds()] { (content) }
            }
        }
    };
    Html(document.into_string())
}

pub(super) fn problem(site: &Site, status: StatusCode, message: &str) -> Page {
    let needs_token = status == StatusCode::UNAUTHORIZED;
    let title = if needs_token {
        "Sign in"
    } else {
        status.canonical_reason().unwrap_or("Error")
    };
    let content = html! {
        section.card.narrow {
            h1 { (title) }
            @if needs_token {
                p { "Open the address that " code { "serve" } " printed, or enter its token." }
                form.filters {
                    label.grow { "Token" input type="password" name="token" required autofocus autocomplete="off"; }
                    button.primary { "Sign in" }
                }
            } @else {
                p.alert role="alert" { (shown(message)) }
                a.button href=(site.home()) { "Back to the jobs" }
            }
        }
    };
    page(site, title, Section::Other, Refresh::Never, content)
}
