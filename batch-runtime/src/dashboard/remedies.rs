//! The ways forward, in the terms of the pages and of the API.

use batch_core::error::Remedy;
use serde_json::json;

pub(super) fn on_a_page(remedy: &Remedy) -> String {
    match remedy {
        Remedy::NewInstance => "“New instance” ticked on the Launch page".to_owned(),
        Remedy::Set(setting) => format!("“{setting}” under Settings on the Launch page"),
        Remedy::Param(name, None) => format!("“{name}”"),
        Remedy::Param(name, Some(value)) => format!("“{value}” for “{name}”"),
        Remedy::Stop(execution) => format!("Stop on the page of execution {execution}"),
        Remedy::Abandon(execution) => format!("Abandon on the page of execution {execution}"),
        Remedy::Skips => "the page of skipped records".to_owned(),
        Remedy::Schema => "the program's `schema` command".to_owned(),
    }
}

pub(super) fn in_the_api(remedy: &Remedy) -> String {
    match remedy {
        Remedy::NewInstance => json!({ "new_instance": true }).to_string(),
        Remedy::Set(setting) => json!({ "set": [setting] }).to_string(),
        Remedy::Param(name, None) => format!("`{name}`"),
        Remedy::Param(name, Some(value)) => json!({ "parameters": { name: value } }).to_string(),
        Remedy::Stop(execution) => format!("POST /api/executions/{execution}/stop"),
        Remedy::Abandon(execution) => format!("POST /api/executions/{execution}/abandon"),
        Remedy::Skips => "GET /api/executions/ID/skips".to_owned(),
        Remedy::Schema => on_a_page(remedy),
    }
}
