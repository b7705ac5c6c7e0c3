//! Which address leads where.

use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, FromRequest, FromRequestParts};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get, post};
use axum::{Extension, Router, middleware};
use batch_core::error::Error;

use super::problem::{Answer, Problem};
use super::site::Site;
use super::{Dashboard, api, download, guard, metrics, pages};

pub(super) fn all(dashboard: Arc<Dashboard>) -> Router {
    let changes = Router::new()
        .route(
            "/jobs/{job}/launch",
            read(pages::launch::form).merge(change(pages::launch::submit)),
        )
        .route(
            "/executions/{id}/confirm/{action}",
            read(pages::confirm::ask),
        )
        .route("/executions/{id}/{action}", change(pages::confirm::act))
        .route("/api/jobs/{job}/launch", change(api::launch))
        .route("/api/executions/{id}/{action}", change(api::act));
    Router::new()
        .route("/", read(pages::jobs::all))
        .route("/jobs/{job}", read(pages::jobs::one))
        .route("/executions", read(pages::executions::list))
        .route("/executions/{id}", read(pages::execution::show))
        .route("/executions/{id}/skips", read(pages::skips::list))
        .route("/executions/{id}/skips.csv", get(download::spreadsheet))
        .route("/executions/{id}/rejects", get(download::rejects))
        .route("/api/jobs", read(api::jobs))
        .route("/api/executions", read(api::executions))
        .route("/api/executions/{id}", read(api::execution))
        .route("/api/executions/{id}/skips", read(api::skips))
        .route("/metrics", read(metrics::scrape))
        .route("/health", read(api::health))
        .route(
            "/assets/style.css",
            asset("text/css; charset=utf-8", include_str!("assets/style.css")),
        )
        .route(
            "/assets/live.js",
            asset(
                "text/javascript; charset=utf-8",
                include_str!("assets/live.js"),
            ),
        )
        .route(
            "/assets/icon.svg",
            asset("image/svg+xml", include_str!("assets/icon.svg")),
        )
        .merge(if dashboard.read_only {
            Router::new()
        } else {
            changes
        })
        .fallback(async || Problem::not_found("there is nothing at this address"))
        .layer(DefaultBodyLimit::max(guard::BODY_LIMIT))
        .layer(middleware::from_fn_with_state(dashboard, guard::guard))
}

fn read<Input, Output>(handler: fn(&Site, Input) -> Answer<Output>) -> MethodRouter
where
    Input: FromRequestParts<()> + Send + 'static,
    Output: IntoResponse + 'static,
{
    get(move |input: Input, Extension(site): Extension<Site>| {
        blocking(move || handler(&site, input).into_response())
    })
}

fn change<Target, Body, Output>(handler: fn(&Site, Target, Body) -> Answer<Output>) -> MethodRouter
where
    Target: FromRequestParts<()> + Send + 'static,
    Body: FromRequest<()> + Send + 'static,
    Output: IntoResponse + 'static,
{
    post(
        move |Extension(site): Extension<Site>, target: Target, body: Body| {
            blocking(move || handler(&site, target, body).into_response())
        },
    )
}

/// The explorer and the operator wait for the database, which an async thread must not.
async fn blocking(work: impl FnOnce() -> Response + Send + 'static) -> Answer<Response> {
    // A panic's message may quote a secret.
    tokio::task::spawn_blocking(work)
        .await
        .map_err(|_| Error::msg("the request was cut short").into())
}

fn asset(kind: &'static str, content: &'static str) -> MethodRouter {
    get(async move || {
        (
            [
                (header::CONTENT_TYPE, kind),
                (header::CACHE_CONTROL, "max-age=300"),
            ],
            content,
        )
    })
}
