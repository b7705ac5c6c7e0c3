//! Why a request was not carried out, as a page or as JSON.

use axum::Json;
use axum::body::to_bytes;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use batch_core::error::{Error, Remedy};

use super::pages;
use super::remedies::{in_the_api, on_a_page};
use super::site::Site;
use crate::repository::LaunchError;
use crate::secrets::without_passwords;

pub(super) type Answer<T> = Result<T, Problem>;

pub(super) struct Problem {
    pub status: StatusCode,
    pub message: String,
}

impl Problem {
    pub fn new(status: StatusCode, message: impl ToString) -> Self {
        Self {
            status,
            message: without_passwords(&message.to_string()),
        }
    }

    pub fn invalid(message: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn not_found(message: impl ToString) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }

    pub fn conflict(message: impl ToString) -> Self {
        Self::new(StatusCode::CONFLICT, message)
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, error)
    }
}

impl From<LaunchError> for Problem {
    fn from(error: LaunchError) -> Self {
        match error {
            LaunchError::Repository(error) => error.into(),
            LaunchError::InvalidParameters(why) => Self::invalid(why),
            refusal => Self::conflict(refusal),
        }
    }
}

/// Plain text, like axum's own refusals, so that [`present`] treats both alike.
impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.status, self.message).into_response()
    }
}

/// Turns an error in plain text into JSON for a program, or a page for a person.
pub(super) async fn present(site: &Site, as_json: bool, response: Response) -> Response {
    let is_plain = response
        .headers()
        .get(header::CONTENT_TYPE)
        .is_none_or(|kind| kind.as_bytes().starts_with(b"text/plain"));
    if response.status().as_u16() < 400 || !is_plain {
        return response;
    }
    let (mut head, body) = response.into_parts();
    let text = to_bytes(body, usize::MAX).await.unwrap_or_default();
    let message = match String::from_utf8_lossy(&text) {
        text if text.is_empty() => head.status.canonical_reason().unwrap_or_default().into(),
        text => text,
    };
    head.headers.remove(header::CONTENT_TYPE);
    head.headers.remove(header::CONTENT_LENGTH);
    match as_json {
        true => (
            head,
            Json(serde_json::json!({ "error": Remedy::translate(&message, in_the_api) })),
        )
            .into_response(),
        false => (
            head.clone(),
            pages::problem(site, head.status, &Remedy::translate(&message, on_a_page)),
        )
            .into_response(),
    }
}
