//! The names in one job: the ids that it gives, and the components that it refers to.

use std::collections::BTreeSet;

use crate::xml::components::{Components, Kind};
use crate::xml::element::{Element, Value, advice};
use crate::{JobDefinition, ParamSpec, Result};

pub struct Names<'a> {
    components: &'a Components,
    ids: BTreeSet<&'a str>,
    params: Vec<&'a ParamSpec>,
}

/// An id as XML has them, which also keeps it fit for a command line and apart from the names of
/// keyed steps.
pub fn id(element: Element<'_>) -> Result<Value<'_>> {
    let id = element.require("id")?;
    let is_valid = id
        .text
        .starts_with(|first: char| first.is_alphabetic() || first == '_')
        && id
            .text
            .chars()
            .all(|c| c.is_alphanumeric() || "_-.".contains(c));
    match is_valid {
        true => Ok(id),
        false => Err(id.error(format_args!(
            "{:?} is not an id; write a letter, then letters, digits or _-.",
            id.text
        ))),
    }
}

impl<'a> Names<'a> {
    pub fn new(components: &'a Components) -> Self {
        Self {
            components,
            ids: BTreeSet::new(),
            params: components.params.iter().collect(),
        }
    }

    /// A state's id, which no other in the job may have.
    pub fn claim(&mut self, element: Element<'a>) -> Result<&'a str> {
        let id = id(element)?;
        match self.ids.insert(id.text) {
            true => Ok(id.text),
            false => Err(id.error(format_args!(
                "the id `{}` is used twice in this job; rename one",
                id.text
            ))),
        }
    }

    /// The component of this name, if `pick` takes its kind. The job gets its parameters.
    pub fn find<T>(
        &mut self,
        name: Value<'_>,
        noun: &str,
        pick: impl Fn(&Kind) -> Option<T>,
    ) -> Result<T> {
        let all = &self.components.all;
        let named = all.iter().find(|component| component.name == name.text);
        let Some((component, picked)) =
            named.and_then(|component| Some((component, pick(&component.kind)?)))
        else {
            let others = all
                .iter()
                .filter(|other| pick(&other.kind).is_some())
                .map(|other| other.name.as_str());
            let instead = named
                .map(|other| format!(", only a {} of that name", other.kind.noun()))
                .unwrap_or_default();
            let advice = advice(name.text, others);
            return Err(name.error(format_args!(
                "the program has no {noun} `{}`{instead}; {advice}",
                name.text
            )));
        };
        for param in &component.params {
            let shape = |p: &ParamSpec| {
                (
                    p.type_name,
                    p.kind,
                    p.default.clone(),
                    p.identifying,
                    p.secret_variable.clone(),
                )
            };
            match self
                .params
                .iter()
                .find(|earlier| earlier.name == param.name)
            {
                None => self.params.push(param),
                Some(earlier) if shape(earlier) == shape(param) => {}
                Some(_) => {
                    return Err(name.error(format_args!(
                        "`{}` declares the parameter `{}` differently from another component of \
                         this job",
                        name.text, param.name
                    )));
                }
            }
        }
        Ok(picked)
    }

    /// Tells the command line about the job's steps and parameters.
    pub fn declare(self, job: JobDefinition) -> JobDefinition {
        self.params
            .into_iter()
            .cloned()
            .fold(job.steps(&Vec::from_iter(self.ids)), JobDefinition::param)
    }
}
