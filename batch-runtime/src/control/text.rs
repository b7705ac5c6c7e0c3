//! Text for people, in which no record can move the cursor or change the colours.

use std::fmt;
use std::path::Path;
use std::time::Duration;

use batch_core::error::Remedy;
use serde_json::Value;

use crate::repository::Skip;

/// Whether a terminal would act on this character, or reorder the text around it.
pub(crate) fn is_unsafe(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Spells out control characters, and keeps line breaks.
pub(crate) fn printable(text: &str) -> String {
    text.split('\n').map(escaped).collect::<Vec<_>>().join("\n")
}

/// As [`printable`], on one line of bounded length.
pub(crate) fn one_line(text: &str) -> String {
    match text.char_indices().nth(300) {
        Some((cut, _)) => escaped(&text[..cut]) + "…",
        None => escaped(text),
    }
}

fn escaped(text: &str) -> String {
    text.chars()
        .map(|c| {
            if is_unsafe(c) {
                c.escape_default().to_string()
            } else {
                c.to_string()
            }
        })
        .collect()
}

pub(crate) fn count(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

pub(crate) fn duration(time: Duration) -> String {
    match time.as_secs() {
        0 => format!("{}ms", time.as_millis()),
        1..60 => format!("{:.1}s", time.as_secs_f64()),
        seconds @ 60..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

/// Where a skipped record stands in its input.
pub(crate) fn place(skip: &Skip) -> String {
    match (
        skip.source
            .as_deref()
            .and_then(|source| Path::new(source).file_name()),
        skip.line,
    ) {
        (Some(file), Some(line)) => format!("{} line {line}", one_line(&file.to_string_lossy())),
        (None, Some(line)) => format!("line {line}"),
        (_, None) => format!("record {}", skip.record),
    }
}

/// Has each `error` field of a JSON value name its remedies in these words.
pub(crate) fn translate_errors(value: &mut Value, words: fn(&Remedy) -> String) {
    match value {
        Value::Array(values) => values
            .iter_mut()
            .for_each(|value| translate_errors(value, words)),
        Value::Object(fields) => {
            if let Some(Value::String(error)) = fields.get_mut("error") {
                *error = Remedy::translate(error, words);
            }
            fields
                .values_mut()
                .for_each(|value| translate_errors(value, words));
        }
        _ => {}
    }
}

/// Columns of text. A heading that starts with `>` is set flush right.
pub(crate) struct Table {
    headings: &'static [&'static str],
    rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new(headings: &'static [&'static str]) -> Self {
        Self {
            headings,
            rows: vec![
                headings
                    .iter()
                    .map(|heading| heading.trim_start_matches('>').to_owned())
                    .collect(),
            ],
        }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = String>) {
        self.rows
            .push(cells.into_iter().map(|cell| one_line(&cell)).collect());
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let widths: Vec<usize> = (0..self.headings.len())
            .map(|column| {
                self.rows
                    .iter()
                    .map(|row| row[column].chars().count())
                    .max()
                    .unwrap_or(0)
            })
            .collect();
        for row in &self.rows {
            let cells =
                row.iter()
                    .zip(&widths)
                    .zip(self.headings)
                    .map(|((cell, &width), heading)| match heading.starts_with('>') {
                        true => format!("  {cell:>width$}"),
                        false => format!("  {cell:<width$}"),
                    });
            writeln!(f, "{}", cells.collect::<String>().trim_end())?;
        }
        Ok(())
    }
}

/// What a step's reader passed over, in phrases that can follow the step's name.
pub(crate) fn ignored(step: &crate::StepExecution) -> impl Iterator<Item = String> {
    let reasons = step
        .ignored
        .iter()
        .map(|(reason, rows)| format!("{reason} ({})", count(*rows)));
    let fields = step.absent_fields.iter().map(|field| format!("`{field}`"));
    [
        ("ignored:", reasons.collect::<Vec<_>>()),
        ("found no record with", fields.collect()),
    ]
    .into_iter()
    .filter(|(_, list)| !list.is_empty())
    .map(|(verb, list)| format!("{verb} {}", list.join(", ")))
}
