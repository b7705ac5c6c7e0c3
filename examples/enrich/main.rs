//! Looks each parcel up in an HTTP service, many calls at a time, and waits when the service says
//! so.
//!
//! ```console
//! cargo run --example enrich --features async -- run enrich --parcels 2000 --output parcels.jsonl
//! ```

mod service;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use batch_runtime::prelude::*;
use reqwest::{Client, StatusCode, header::RETRY_AFTER};
use serde::Serialize;

#[derive(Serialize)]
struct Parcel {
    id: u32,
    depot: String,
}

#[step(chunk = 500, concurrency = 32, timeout = "5s", rate_limit = 2000, retry = Transient, retry_limit = 5)]
async fn look_up(id: u32, client: &Client, service: &str) -> Result<Parcel> {
    let response = client
        .get(format!("{service}/parcels/{id}"))
        .send()
        .await
        .map_err(Transient::outage)?;
    if response.status() == StatusCode::TOO_MANY_REQUESTS {
        let seconds = response
            .headers()
            .get(RETRY_AFTER)
            .and_then(|value| value.to_str().ok()?.parse().ok());
        return Err(Transient::new("too many requests")
            .retry_after(Duration::from_secs(seconds.unwrap_or(1)))
            .into());
    }
    Ok(Parcel {
        id,
        depot: response.error_for_status()?.text().await?,
    })
}

/// Find the depot of each parcel.
#[job]
fn enrich(
    job: &Job,
    #[param(default = 2000)] parcels: u32,
    #[param(default = "parcels.jsonl")] output: PathBuf,
) -> Result<()> {
    let client = Client::builder().no_proxy().build()?;
    let service = service::start()?;
    job.run(
        look_up::step(&client, &service)
            .read(IterReader::new(1..=parcels))
            .write(JsonLinesWriter::new(output)),
    )?;
    Ok(())
}

fn main() -> ExitCode {
    batch_runtime::launch()
}
