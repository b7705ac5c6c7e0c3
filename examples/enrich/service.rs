//! A stand-in for somebody else's service, on loopback. It turns the first call for every 400th
//! parcel away.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use axum::extract::{Path, State};
use axum::http::{StatusCode, header::RETRY_AFTER};
use axum::response::{IntoResponse, Response};
use axum::{Router, routing::get};
use batch_runtime::{Result, block_on};

type TurnedAway = Arc<Mutex<HashSet<u32>>>;

/// Starts it, and returns its URL.
pub fn start() -> Result<String> {
    block_on(async {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}", listener.local_addr()?);
        let routes = Router::new()
            .route("/parcels/{id}", get(depot))
            .with_state(TurnedAway::default());
        tokio::spawn(axum::serve(listener, routes).into_future());
        Ok(url)
    })?
}

async fn depot(State(turned_away): State<TurnedAway>, Path(id): Path<u32>) -> Response {
    tokio::time::sleep(Duration::from_millis(10)).await;
    if id.is_multiple_of(400)
        && turned_away
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(id)
    {
        return (StatusCode::TOO_MANY_REQUESTS, [(RETRY_AFTER, "1")]).into_response();
    }
    ["north", "east", "south", "west"][id as usize % 4].into_response()
}
