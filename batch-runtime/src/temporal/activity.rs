use std::sync::Arc;
use std::time::Duration;

use batch_core::error::{Failure, Result};
use batch_core::stop::StopSignal;
use serde::{Deserialize, Serialize};
use temporalio_macros::activities;
use temporalio_sdk::activities::{ActivityContext, ActivityError};

use crate::control::JobLauncher;
use crate::repository::Status;

#[derive(Serialize, Deserialize)]
pub struct Ticket {
    pub execution: i64,
    pub step: String,
    pub key: i64,
    pub index: usize,
}

pub struct Partitions {
    pub launcher: JobLauncher,
    pub stop: StopSignal,
}

#[activities]
impl Partitions {
    /// An error asks Temporal to try another worker. It holds no record's text.
    #[activity(name = "BatchPartition")]
    pub async fn run_partition(
        self: Arc<Self>,
        context: ActivityContext,
        ticket: Ticket,
    ) -> Result<(), ActivityError> {
        let stop = self.stop.child();
        let (ended, mut end) = tokio::sync::oneshot::channel();
        let launcher = self.launcher.clone().stop_on(stop.clone());
        // A thread of its own, outside Tokio, is where steps expect to run.
        std::thread::Builder::new()
            .stack_size(8 << 20)
            .spawn(move || ended.send(Failure::catch(|| settle(&launcher, ticket))))?;
        loop {
            match tokio::time::timeout(Duration::from_millis(200), &mut end).await {
                Ok(settled) => {
                    return settled?.map_err(|error| {
                        anyhow::anyhow!("{}", crate::secrets::without_passwords(&error.to_string()))
                            .into()
                    });
                }
                Err(_) if context.is_cancelled() => stop.raise(),
                Err(_) => context.record_heartbeat(()).await?,
            }
        }
    }
}

/// Runs the partition. It is settled if it completed or failed by itself, or if its execution is
/// over.
fn settle(
    launcher: &JobLauncher,
    Ticket {
        execution,
        step,
        key,
        index,
    }: Ticket,
) -> Result<()> {
    match launcher.run_assigned(execution, step, key, index) {
        Ok(Ok(())) => Ok(()),
        Ok(Err(error)) if !error.is_of_the_run() => Ok(()),
        _ if launcher
            .repository()
            .execution(execution)?
            .is_some_and(|found| !matches!(found.status, Status::Started | Status::Dead)) =>
        {
            Ok(())
        }
        Ok(Err(error)) | Err(error) => Err(error),
    }
}
