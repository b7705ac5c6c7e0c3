//! The JSON API and the health check.

use std::collections::BTreeMap;

use axum::Json;
use axum::body::Bytes;
use axum::extract::{Path, Query};
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::actions::{Action, Launch};
use super::history::{self, ExecutionQuery};
use super::problem::{Answer, Problem};
use super::remedies::in_the_api;
use super::search::SkipQuery;
use super::site::Site;
use crate::control::text::translate_errors;
use crate::job::ParamSpec;
use crate::secrets::hide_passwords;

type Reply = Answer<(StatusCode, Json<Value>)>;

pub(super) fn jobs(site: &Site, (): ()) -> Reply {
    // A secret's default is as secret as its value.
    let public = |spec: &ParamSpec| {
        let mut spec = spec.clone();
        spec.default.take_if(|_| spec.secret_variable.is_some());
        spec
    };
    let describe = |name: String| {
        let definition = site.jobs.get(&name);
        Ok(json!({
            "name": name,
            "about": definition.map(|job| job.description()),
            "parameters": definition.map(|job| job.params().iter().map(public).collect::<Vec<_>>()),
            "latest": site.explorer().latest(Some(&name))?,
        }))
    };
    let jobs = history::job_names(site)?
        .into_iter()
        .map(describe)
        .collect::<Answer<Vec<_>>>()?;
    reply(StatusCode::OK, json!({ "jobs": jobs }))
}

pub(super) fn executions(site: &Site, Query(query): Query<ExecutionQuery>) -> Reply {
    let (executions, next) = query.page(site)?;
    reply(
        StatusCode::OK,
        json!({ "executions": executions, "next": next.map(|id| json!({ "before": id })) }),
    )
}

pub(super) fn execution(site: &Site, Path(id): Path<i64>) -> Reply {
    reply(StatusCode::OK, site.execution(id)?)
}

pub(super) fn skips(site: &Site, (Path(id), Query(query)): (Path<i64>, Query<SkipQuery>)) -> Reply {
    reply(StatusCode::OK, query.page(site, &site.execution(id)?)?)
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct LaunchBody {
    parameters: BTreeMap<String, Value>,
    set: Vec<String>,
    new_instance: bool,
}

pub(super) fn launch(site: &Site, Path(job): Path<String>, body: Bytes) -> Reply {
    let LaunchBody {
        parameters,
        set,
        new_instance,
    } = match body.is_empty() {
        true => LaunchBody::default(),
        false => serde_json::from_slice(&body)
            .map_err(|why| Problem::invalid(format!("the body is not valid: {why}")))?,
    };
    let parameters = parameters
        .into_iter()
        .map(|(name, value)| (name, as_typed(value)))
        .collect();
    let id = Launch {
        parameters,
        settings: set,
        new_instance,
    }
    .start(site, &job)?;
    reply(StatusCode::CREATED, site.execution(id)?)
}

pub(super) fn act(site: &Site, Path((id, action)): Path<(i64, Action)>, _: Bytes) -> Reply {
    let status = if action == Action::Restart {
        StatusCode::CREATED
    } else {
        StatusCode::OK
    };
    reply(status, site.execution(action.apply(site, id)?)?)
}

/// Anyone may ask, so it gives no reason.
pub(super) fn health(site: &Site, (): ()) -> Reply {
    match site.explorer().execution(0) {
        Ok(_) => reply(StatusCode::OK, json!({ "status": "UP" })),
        Err(_) => reply(StatusCode::SERVICE_UNAVAILABLE, json!({ "status": "DOWN" })),
    }
}

/// A parameter's values as they would be typed on the command line.
fn as_typed(value: Value) -> Vec<String> {
    match value {
        Value::Null => Vec::new(),
        Value::String(text) => vec![text],
        Value::Array(values) => values.into_iter().flat_map(as_typed).collect(),
        other => vec![other.to_string()],
    }
}

fn reply(status: StatusCode, body: impl Serialize) -> Reply {
    let mut body = serde_json::to_value(body).map_err(crate::Error::from)?;
    translate_errors(&mut body, in_the_api);
    hide_passwords(&mut body);
    Ok((status, Json(body)))
}
