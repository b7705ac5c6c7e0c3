//! Stopping, restarting and abandoning, each after a question.

use axum::body::Bytes;
use axum::extract::Path;
use axum::response::Redirect;
use maud::html;

use super::widgets::{parameter_list, shown};
use super::{Page, Refresh, Section, page};
use crate::dashboard::actions::Action;
use crate::dashboard::problem::Answer;
use crate::dashboard::site::Site;

pub fn ask(site: &Site, Path((id, action)): Path<(i64, Action)>) -> Answer<Page> {
    let execution = site.execution(id)?;
    let effect = match action {
        Action::Stop => {
            "It stops at the end of its chunk. What it has committed stays, and it can be \
             restarted."
        }
        Action::Restart => {
            "A new execution goes on from the last checkpoint, in the dashboard's process."
        }
        Action::Abandon => {
            "Its instance can never be resumed. What it wrote stays. This cannot be undone."
        }
    };
    let title = format!("{} {} #{id}?", action.verb(), execution.job);
    let content = html! {
        form.card.narrow method="post" action=(site.execution_url(id, &format!("/{}", action.verb().to_lowercase()))) {
            h1 { (shown(&title)) }
            p { (effect) }
            (parameter_list(&execution.parameters))
            div.actions {
                button #confirm.primary.danger[action == Action::Abandon] { (action.verb()) }
                a.button href=(site.execution_url(id, "")) { "Cancel" }
            }
        }
    };
    Ok(page(
        site,
        &title,
        Section::Executions,
        Refresh::Never,
        content,
    ))
}

pub fn act(site: &Site, Path((id, action)): Path<(i64, Action)>, _: Bytes) -> Answer<Redirect> {
    Ok(Redirect::to(
        &site.execution_url(action.apply(site, id)?, ""),
    ))
}
