//! What a `<step>` holds: `<tasklet>`, `<chunk>` and the lists of errors.

use std::ops::RangeInclusive;

use super::Names;
use crate::xml::components::{ANY_ERROR, ItemType, Kind};
use crate::xml::element::{Element, Value};
use crate::xml::step::{Chunking, Step, Work};
use crate::{ChunkSize, Errors, Result};

const SKIPPABLE: &str = "skippable-exception-classes";
const RETRYABLE: &str = "retryable-exception-classes";

pub fn parse(step: Element<'_>, names: &mut Names<'_>) -> Result<Step> {
    let tasklet = step
        .child("tasklet")?
        .ok_or_else(|| step.error("<step> needs a <tasklet>"))?;
    tasklet.allow(
        &["ref", "start-limit", "allow-start-if-complete"],
        &["chunk"],
    )?;
    let work = match (tasklet.get("ref"), tasklet.child("chunk")?) {
        (None, Some(element)) => chunk(element, names)?,
        (Some(name), None) => names.find(name, "tasklet", |kind| match kind {
            Kind::Tasklet { sets_status, run } => Some(Work::Tasklet {
                sets_status: *sets_status,
                run: run.clone(),
            }),
            _ => None,
        })?,
        _ => return Err(tasklet.error("<tasklet> needs either the attribute `ref` or a <chunk>")),
    };
    let on_either = |name| match (step.get(name), tasklet.get(name)) {
        (Some(_), Some(second)) => {
            Err(second.error(format_args!("`{name}` is on the <step> too; keep one")))
        }
        (first, second) => Ok(first.or(second)),
    };
    Ok(Step {
        work,
        start_limit: on_either("start-limit")?
            .map(|limit| limit.number(1..=u32::MAX))
            .transpose()?,
        rerun: on_either("allow-start-if-complete")?.map_or(Ok(false), Value::flag)?,
    })
}

fn chunk(element: Element<'_>, names: &mut Names<'_>) -> Result<Work> {
    let attributes = [
        "reader",
        "processor",
        "writer",
        "commit-interval",
        "skip-limit",
        "retry-limit",
    ];
    element.allow(&attributes, &[SKIPPABLE, RETRYABLE])?;
    let reader_name = element.require("reader")?;
    let writer_name = element.require("writer")?;
    let (reader, mut run) = names.find(reader_name, "reader", |kind| match kind {
        Kind::Reader(reader, run) => Some((reader.clone(), run.clone())),
        _ => None,
    })?;
    let mut giver = (reader_name, reader.item);
    if let Some(name) = element.get("processor") {
        let (input, output, processor) = names.find(name, "processor", |kind| match kind {
            Kind::Processor { input, output, run } => Some((*input, *output, run.clone())),
            _ => None,
        })?;
        check_types(giver, (name, input))?;
        giver = (name, output);
        run = processor;
    }
    let writer = names.find(writer_name, "writer", |kind| match kind {
        Kind::Writer(writer) => Some(writer.clone()),
        _ => None,
    })?;
    check_types(giver, (writer_name, writer.item))?;
    let size = element
        .require("commit-interval")?
        .number(1..=ChunkSize::MAX as u32)?;
    let skip = tolerance(element, SKIPPABLE, "skip-limit", 0..=u32::MAX, names)?;
    let retry = tolerance(element, RETRYABLE, "retry-limit", 1..=u32::MAX, names)?;
    Ok(Work::Chunks(
        run,
        Chunking {
            reader,
            writer,
            size,
            skip,
            retry,
        },
    ))
}

fn check_types(
    (giver, given): (Value<'_>, ItemType),
    (taker, taken): (Value<'_>, ItemType),
) -> Result<()> {
    if given.id == taken.id {
        return Ok(());
    }
    Err(taker.error(format_args!(
        "the item types differ: {} `{}` gives `{}`, but {} `{}` takes `{}`",
        giver.name, giver.text, given.name, taker.name, taker.text, taken.name
    )))
}

/// A list of errors and its limit, each of which needs the other.
fn tolerance(
    chunk: Element<'_>,
    list: &str,
    limit: &str,
    range: RangeInclusive<u32>,
    names: &mut Names<'_>,
) -> Result<Option<(Errors, u32)>> {
    match (chunk.child(list)?, chunk.get(limit)) {
        (Some(list), Some(limit)) => Ok(Some((errors(list, names)?, limit.number(range)?))),
        (Some(element), None) => {
            Err(element.error(format_args!("<{list}> needs `{limit}` on its <chunk>")))
        }
        (None, Some(value)) => {
            Err(value.error(format_args!("`{limit}` needs <{list}> in its <chunk>")))
        }
        (None, None) => Ok(None),
    }
}

fn errors(list: Element<'_>, names: &mut Names<'_>) -> Result<Errors> {
    list.allow(&[], &["include", "exclude"])?;
    let mut classes = |kind| {
        let class = |element: &Element<'_>| {
            let name = element.allow(&["class"], &[])?.require("class")?;
            names.find(name, "error class", |kind| match kind {
                Kind::Error(errors) => Some((name.text.to_owned(), errors.clone())),
                _ => None,
            })
        };
        // A map, so that a class which is listed many times does not deepen the set.
        list.children(&[kind])
            .iter()
            .map(class)
            .collect::<Result<std::collections::BTreeMap<_, _>>>()
    };
    let included = classes("include")?;
    let mut excluded = classes("exclude")?;
    // As in Spring Batch, an inclusion wins over the exclusion of the same class or of a wider one.
    excluded.retain(|name, _| !included.contains_key(name) && !ANY_ERROR.contains(&name.as_str()));
    let included = included.into_values().reduce(Errors::or);
    let included =
        included.ok_or_else(|| list.error(format_args!("<{}> needs an <include>", list.name())))?;
    Ok(excluded.into_values().fold(included, Errors::except))
}
