use std::path::Path;

use batch_core::error::{Context, Error, Result};
use batch_core::path;

use super::{ParamKind, ParamSpec, ParamValue};
use crate::repository::{Identifying, Parameters};
use crate::secrets::{Secrets, value_without_passwords};

/// The checked values of one launch.
#[derive(Default)]
pub(crate) struct Arguments {
    all: Parameters,
    pub stored: Parameters,
    pub identifying: Vec<Identifying>,
    pub secrets: Secrets,
}

impl Arguments {
    pub fn bind(specs: &[ParamSpec], given: &Parameters) -> Result<Self, String> {
        if let Some(name) = given
            .keys()
            .find(|name| specs.iter().all(|spec| spec.name != **name))
        {
            let known: Vec<&str> = specs.iter().map(|spec| spec.name.as_str()).collect();
            return Err(format!(
                "the job has no parameter `{name}`; it has: {}",
                known.join(", ")
            ));
        }
        let mut arguments = Self::default();
        for spec in specs {
            let values = spec.values(given.get(&spec.name))?;
            if spec.secret_variable.is_some() {
                values.iter().for_each(|value| arguments.secrets.add(value));
            } else if !values.is_empty() {
                values
                    .iter()
                    .for_each(|value| arguments.secrets.add_passwords_of(value));
                // A URL's password is not stored, and so is no part of the identity either.
                let stored: Vec<String> = values
                    .iter()
                    .map(|value| value_without_passwords(value))
                    .collect();
                if spec.identifying {
                    let is_given = given.get(&spec.name).is_some_and(|given| !given.is_empty());
                    arguments
                        .identifying
                        .push(identifying(spec, &stored, is_given));
                }
                arguments.stored.insert(spec.name.clone(), stored);
            }
            arguments.all.insert(spec.name.clone(), values);
        }
        Ok(arguments)
    }

    pub fn get<T: ParamValue>(&self, name: &str) -> Result<Vec<T>> {
        let values = self
            .all
            .get(&name.replace('-', "_"))
            .with_context(|| format!("the job declares no parameter `{name}`"))?;
        values
            .iter()
            .map(|text| {
                T::parse(text)
                    .map_err(|why| Error::msg(why).context(format_args!("parameter `{name}`")))
            })
            .collect()
    }
}

fn identifying(spec: &ParamSpec, values: &[String], is_given: bool) -> Identifying {
    let resolved = |value: &String| match spec.is_path && Path::new(value).is_absolute() {
        true => path::resolve(Path::new(value))
            .into_os_string()
            .into_string()
            .unwrap_or_else(|_| value.clone()),
        false => value.clone(),
    };
    let default = spec.default.as_ref().and_then(|_| spec.values(None).ok());
    Identifying {
        name: spec.name.clone(),
        values: values.to_vec(),
        resolved: values.iter().map(resolved).collect(),
        is_off: spec.kind == ParamKind::Switch && values == ["false"],
        default: default.map(|default| {
            default
                .iter()
                .map(|value| value_without_passwords(value))
                .collect()
        }),
        is_left_to_fixed_default: !is_given && spec.is_default_fixed && spec.default.is_some(),
    }
}
