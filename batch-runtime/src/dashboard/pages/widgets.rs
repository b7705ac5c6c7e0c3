//! Small pieces that several pages share.

use std::time::Duration;

use batch_core::error::Remedy;
use jiff::Timestamp;
use maud::{Markup, html};

use crate::control::text::{count, duration, printable};
use crate::dashboard::remedies::on_a_page;
use crate::repository::{Parameters, Status};
use crate::secrets::without_passwords;

/// Text from a record, parameter or error: without passwords, and with control characters spelt
/// out.
pub fn shown(text: &str) -> String {
    printable(&without_passwords(text))
}

/// As [`shown`], for the error of a launch, an execution or a step.
pub fn explained(error: &str) -> String {
    shown(&Remedy::translate(error, on_a_page))
}

/// As [`shown`], cut off after this many characters.
pub fn clipped(text: &str, most: usize) -> String {
    let text = shown(text);
    match text.char_indices().nth(most) {
        Some((cut, _)) => format!("{}…", &text[..cut]),
        None => text,
    }
}

/// The CSS class that gives a status its colour and sign.
pub fn tone(status: Status) -> String {
    status.to_string().to_lowercase()
}

pub fn badge(status: Status) -> Markup {
    html! { span class={ "badge " (tone(status)) } { (status) } }
}

pub fn time(at: Timestamp) -> Markup {
    html! { time datetime=(at) { (at.strftime("%F %T")) } }
}

pub fn elapsed(time: Option<Duration>) -> String {
    time.map_or("–".to_owned(), duration)
}

/// A cell with a number, which a phone shows beside its label.
pub fn number_cell(label: &str, number: u64) -> Markup {
    html! { td.number.zero[number == 0] data-label=(label) { (count(number)) } }
}

pub fn parameter_list(parameters: &Parameters) -> Markup {
    html! {
        @if parameters.is_empty() { p.muted { "No parameters." } }
        dl.pairs {
            @for (name, values) in parameters {
                dt { (shown(name)) }
                dd { @for value in values { code { (shown(value)) } " " } }
            }
        }
    }
}
