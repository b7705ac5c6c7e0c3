//! The form that launches a job, made from its parameters, and the question that follows it.

use std::collections::BTreeMap;

use axum::Form;
use axum::extract::Path;
use axum::response::{IntoResponse, Redirect, Response};
use maud::{Markup, html};

use super::widgets::{explained, parameter_list, shown};
use super::{Page, Refresh, Section, page};
use crate::dashboard::actions::Launch;
use crate::dashboard::problem::Answer;
use crate::dashboard::site::{Site, given};
use crate::job::{JobDefinition, ParamKind, ParamSpec};

/// What was entered. A parameter's field is named `param.NAME`, so it cannot clash with the form's
/// own.
type Fields = BTreeMap<String, String>;

pub fn form(site: &Site, Path(name): Path<String>) -> Answer<Page> {
    let job = site.definition(&name)?;
    let switches = job
        .params()
        .iter()
        .filter(|spec| spec.kind == ParamKind::Switch);
    let fields = switches
        .filter_map(|spec| Some((field_name(spec), spec.default.clone()?)))
        .collect();
    Ok(edit(site, job, &fields, None))
}

pub fn submit(
    site: &Site,
    Path(name): Path<String>,
    Form(mut fields): Form<Fields>,
) -> Answer<Response> {
    let job = site.definition(&name)?;
    let stage = fields.remove("stage");
    let launch = read(job, &fields);
    let outcome = match stage.as_deref() {
        Some("edit") => Ok(edit(site, job, &fields, None).into_response()),
        Some("launch") => launch
            .start(site, &name)
            .map(|id| Redirect::to(&site.execution_url(id, "")).into_response()),
        _ => launch
            .check(site, &name)
            .map(|_| review(site, job, &fields, launch).into_response()),
    };
    Ok(outcome.unwrap_or_else(|problem| {
        (
            problem.status,
            edit(site, job, &fields, Some(&problem.message)),
        )
            .into_response()
    }))
}

fn read(job: &JobDefinition, fields: &Fields) -> Launch {
    let text = |name: &str| fields.get(name).map_or("", String::as_str);
    let values = |spec: &ParamSpec| match (spec.kind, text(&field_name(spec))) {
        (ParamKind::Switch, text) => vec![(text == "true").to_string()],
        (ParamKind::List, text) => text.lines().filter_map(given).collect(),
        (_, text) => given(text).into_iter().collect(),
    };
    let parameters = public(job).map(|spec| (spec.name.clone(), values(spec)));
    Launch {
        parameters: parameters
            .filter(|(_, values)| !values.is_empty())
            .collect(),
        settings: text("set").split_whitespace().map(str::to_owned).collect(),
        new_instance: text("new_instance") == "true",
    }
}

fn public(job: &JobDefinition) -> impl Iterator<Item = &ParamSpec> {
    job.params()
        .iter()
        .filter(|spec| spec.secret_variable.is_none())
}

fn field_name(spec: &ParamSpec) -> String {
    format!("param.{}", spec.name)
}

fn edit(site: &Site, job: &JobDefinition, fields: &Fields, error: Option<&str>) -> Page {
    let title = format!("Launch {}", job.name());
    let text = |name: &str| fields.get(name).map_or("", String::as_str);
    let content = html! {
        form.card.narrow method="post" action=(site.job_url(job.name(), "/launch")) {
            h1 { (shown(&title)) }
            p.muted.prose { (job.description()) }
            @if let Some(error) = error { p.alert role="alert" { (explained(error)) } }
            @for spec in job.params() { (field(spec, text(&field_name(spec)))) }
            hr;
            div.field {
                label {
                    input type="checkbox" name="new_instance" value="true"
                        checked[text("new_instance") == "true"];
                    "New instance"
                }
                small { "Start afresh, even if these parameters have been run before." }
            }
            div.field {
                label for="set" { "Settings " span.muted { "optional" } }
                input #set name="set" value=(text("set")) aria-describedby="set-help";
                small #set-help {
                    "Changes to steps for this launch, such as "
                    code { "import.chunk=1000" } ", with spaces between them."
                }
            }
            div.actions {
                button #review.primary { "Review" }
                a.button href=(site.job_url(job.name(), "")) { "Cancel" }
            }
        }
    };
    page(site, &title, Section::Jobs, Refresh::Never, content)
}

fn field(spec: &ParamSpec, value: &str) -> Markup {
    let name = field_name(spec);
    let help = format!("help.{}", spec.name);
    let is_required = spec.kind == ParamKind::Required && spec.default.is_none();
    let (kind, step) = match spec.type_name {
        "u8" | "u16" | "u32" | "u64" | "usize" | "i8" | "i16" | "i32" | "i64" | "isize" => {
            ("number", Some("1"))
        }
        "f32" | "f64" => ("number", Some("any")),
        "Date" | "NaiveDate" => ("date", None),
        _ => ("text", None),
    };
    let type_name = if spec.type_name == "PathBuf" {
        "path on the server"
    } else {
        spec.type_name
    };
    html! {
        div.field {
            @match (&spec.secret_variable, spec.kind) {
                (Some(variable), _) => {
                    span { b { (spec.name) } " " span.muted { "secret, from " code { (variable) } " on the server" } }
                }
                (_, ParamKind::Switch) => label {
                    input type="checkbox" name=(name) value="true" checked[value == "true"] aria-describedby=(help);
                    (spec.name)
                },
                (_, ParamKind::List) => {
                    label for=(name) { (spec.name) " " span.muted { (type_name) ", one on each line" } }
                    textarea id=(name) name=(name) rows="3" aria-describedby=(help) { (value) }
                }
                _ => {
                    label for=(name) { (spec.name) " " span.muted { (type_name) @if !is_required { ", optional" } } }
                    input id=(name) name=(name) type=(kind) step=[step] value=(value) required[is_required]
                        placeholder=[spec.default.as_deref().map(shown)] aria-describedby=(help);
                }
            }
            small id=(help) { (spec.help) }
        }
    }
}

fn review(site: &Site, job: &JobDefinition, fields: &Fields, mut launch: Launch) -> Page {
    let title = format!("Launch {}?", job.name());
    for (name, default) in
        public(job).filter_map(|spec| Some((spec.name.clone(), spec.default.clone()?)))
    {
        launch.parameters.entry(name).or_insert(vec![default]);
    }
    let content = html! {
        form.card.narrow method="post" action=(site.job_url(job.name(), "/launch")) {
            h1 { (shown(&title)) }
            p {
                "It runs in the dashboard's process"
                @if launch.new_instance {
                    ", as a new instance."
                } @else {
                    ". An unfinished instance with these parameters is resumed."
                }
            }
            (parameter_list(&launch.parameters))
            @if !launch.settings.is_empty() { p { "Settings: " code { (shown(&launch.settings.join(" "))) } } }
            @for (name, value) in fields { input type="hidden" name=(name) value=(value); }
            div.actions {
                button #confirm.primary name="stage" value="launch" { "Launch" }
                button name="stage" value="edit" { "Back" }
            }
        }
    };
    page(site, &title, Section::Jobs, Refresh::Never, content)
}
