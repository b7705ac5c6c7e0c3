//! From elements to jobs: `<job>`, its states and their transitions.

mod names;
mod step;

use std::collections::HashMap;

use names::Names;

use super::components::{Components, Kind};
use super::element::{Element, Value, advice};
use super::flow::{Action, FAILED, Flow, State, Target, Walk};
use super::{check, pattern};
use crate::{JobDefinition, Result};

const STATES: [&str; 3] = ["step", "decision", "split"];
const TRANSITIONS: [&str; 4] = ["next", "end", "fail", "stop"];
const MAX_FLOWS: usize = 64;

pub fn jobs(root: Element<'_>, components: &Components) -> Result<Vec<JobDefinition>> {
    let elements = match root.name() {
        "job" => vec![root],
        "beans" => root.allow(&[], &["job"])?.children(&["job"]),
        other => {
            return Err(root.error(format_args!(
                "the root is <{other}>, and must be <job> or <beans>"
            )));
        }
    };
    if elements.is_empty() {
        return Err(root.error("<beans> holds no <job>"));
    }
    let components = components.with_built_in();
    let mut jobs = Vec::<JobDefinition>::new();
    for element in elements {
        let job = job(element, &components)?;
        if jobs.iter().any(|earlier| earlier.name() == job.name()) {
            return Err(element.error(format_args!(
                "two jobs have the id `{}`; rename one",
                job.name()
            )));
        }
        jobs.push(job);
    }
    Ok(jobs)
}

fn job(element: Element<'_>, components: &Components) -> Result<JobDefinition> {
    let id = names::id(element.allow(&["id", "restartable"], &STATES)?)?;
    let mut names = Names::new(components);
    let flow = flow(element, &mut names)?;
    let definition = JobDefinition::new(id.text, move |job| Walk::run(job, &flow))
        .about(element.description()?)
        .restartable(element.get("restartable").map_or(Ok(true), Value::flag)?);
    Ok(names.declare(definition))
}

fn flow<'a>(parent: Element<'a>, names: &mut Names<'a>) -> Result<Flow> {
    let elements = parent.children(&STATES);
    if elements.is_empty() {
        return Err(parent.error(format_args!(
            "<{}> needs at least one <step>",
            parent.name()
        )));
    }
    let actions = elements
        .iter()
        .map(|element| action(*element, names))
        .collect::<Result<Vec<_>>>()?;
    let ids = elements
        .iter()
        .map(|element| names.claim(*element))
        .collect::<Result<Vec<_>>>()?;
    let places: HashMap<&str, usize> = ids.iter().copied().zip(0..).collect();
    let place = |to: Value<'_>| {
        places.get(to.text).copied().ok_or_else(|| {
            let advice = advice(to.text, ids.iter().copied());
            to.error(format_args!(
                "this <{}> has no step `{}`; {advice}",
                parent.name(),
                to.text
            ))
        })
    };
    let states = elements
        .iter()
        .zip(&ids)
        .zip(actions)
        .map(|((element, id), action)| {
            Ok(State {
                id: (*id).to_owned(),
                action,
                transitions: transitions(*element, place)?,
            })
        });
    let mut flow = Flow(states.collect::<Result<_>>()?);
    check::flow(&flow, &elements)?;
    super::graph::clear_reruns_in_loops(&mut flow);
    Ok(flow)
}

fn action<'a>(element: Element<'a>, names: &mut Names<'a>) -> Result<Action> {
    let beside_transitions = |child| [&TRANSITIONS[..], &[child]].concat();
    match element.name() {
        "step" => {
            element.allow(
                &["id", "next", "start-limit", "allow-start-if-complete"],
                &beside_transitions("tasklet"),
            )?;
            step::parse(element, names).map(Action::Step)
        }
        "decision" => {
            let decider = element
                .allow(&["id", "decider"], &TRANSITIONS)?
                .require("decider")?;
            if element.children(&TRANSITIONS).is_empty() {
                return Err(element
                    .error("<decision> needs a transition, such as <next on=\"*\" to=\"..\"/>"));
            }
            names.find(decider, "decider", |kind| match kind {
                Kind::Decider(decide) => Some(Action::Decision(decide.clone())),
                _ => None,
            })
        }
        _ => {
            let flows = element
                .allow(
                    &["id", "next", "task-executor"],
                    &beside_transitions("flow"),
                )?
                .children(&["flow"]);
            if !(1..=MAX_FLOWS).contains(&flows.len()) {
                return Err(element.error(format_args!(
                    "<split> takes from 1 to {MAX_FLOWS} <flow> elements"
                )));
            }
            let flows = flows
                .into_iter()
                .map(|inner| flow(inner.allow(&[], &STATES)?, names));
            Ok(Action::Split {
                flows: flows.collect::<Result<_>>()?,
                parallel: element.get("task-executor").is_some(),
            })
        }
    }
}

fn transitions(
    state: Element<'_>,
    place: impl Fn(Value<'_>) -> Result<usize>,
) -> Result<Vec<(String, Target)>> {
    let elements = state.children(&TRANSITIONS);
    let next = state.get("next");
    if elements.is_empty() {
        let otherwise = next
            .map(place)
            .transpose()?
            .map_or(Target::End, Target::Next);
        return Ok(vec![
            (FAILED.to_owned(), Target::Fail { exit_code: None }),
            ("*".to_owned(), otherwise),
        ]);
    }
    if let Some(next) = next {
        let to = next.text;
        return Err(next.error(format_args!(
            "`next` cannot stand beside transitions; write <next on=\"*\" to=\"{to}\"/>"
        )));
    }
    let mut transitions = HashMap::new();
    for element in elements {
        let target = match element.name() {
            "next" => Target::Next(place(element.allow(&["on", "to"], &[])?.require("to")?)?),
            "stop" => Target::Stop {
                restart: place(element.allow(&["on", "restart"], &[])?.require("restart")?)?,
            },
            "end" => element.allow(&["on"], &[]).map(|_| Target::End)?,
            _ => {
                let exit_code = element.allow(&["on", "exit-code"], &[])?.get("exit-code");
                Target::Fail {
                    exit_code: exit_code.map(|code| code.text.to_owned()),
                }
            }
        };
        let on = element.require("on")?;
        if transitions.insert(on.text.to_owned(), target).is_some() {
            return Err(on.error(format_args!(
                "two transitions have on=\"{}\"; keep one",
                on.text
            )));
        }
    }
    let mut transitions = Vec::from_iter(transitions);
    transitions.sort_by_cached_key(|(on, _)| pattern::generality(on));
    Ok(transitions)
}
