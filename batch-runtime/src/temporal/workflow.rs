use std::time::Duration;

use batch_core::error::Error;
use serde::{Deserialize, Serialize};
use temporalio_common::RetryPolicy;
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::workflows::join_all;
use temporalio_sdk::{ActivityOptions, WorkflowContext, WorkflowResult};

use super::activity::{Partitions, Ticket};

/// How often a partition is handed out before it is given up. Its own failure is never retried.
const ATTEMPTS: u32 = 10;

/// Temporal demands a limit.
pub const MAX_PARTITION_TIME: Duration = Duration::from_secs(365 * 86_400);

#[derive(Serialize, Deserialize)]
pub struct Batch {
    pub execution: i64,
    pub step: String,
    pub key: i64,
    pub indexes: Vec<usize>,
    /// Also the longest wait between attempts, which Temporal refuses below the first wait of 1 s.
    pub heartbeat_timeout: Duration,
}

#[workflow]
#[derive(Default)]
pub struct BatchPartitions;

#[workflow_methods]
impl BatchPartitions {
    /// Runs one activity for each partition, and returns why the first was given up, if one was.
    #[run]
    pub async fn run(
        context: &mut WorkflowContext<Self>,
        batch: Batch,
    ) -> WorkflowResult<Option<String>> {
        let Batch {
            execution,
            step,
            key,
            indexes,
            heartbeat_timeout,
        } = batch;
        let start = |&index: &usize| {
            let retries = RetryPolicy::builder()
                .maximum_attempts(ATTEMPTS as _)
                .maximum_interval(heartbeat_timeout)
                .build();
            let options = ActivityOptions::with_start_to_close_timeout(MAX_PARTITION_TIME)
                .heartbeat_timeout(heartbeat_timeout);
            context.execute_activity(
                Partitions::run_partition,
                Ticket {
                    execution,
                    step: step.clone(),
                    key,
                    index,
                },
                options.retry_policy(retries).build(),
            )
        };
        let outcomes = join_all(indexes.iter().map(start)).await;
        let given_up = |(outcome, index): (Result<(), _>, _)| {
            Some(format!(
                "no worker could run partition {index}: {}",
                Error::from(outcome.err()?)
            ))
        };
        Ok(outcomes.into_iter().zip(indexes).find_map(given_up))
    }
}
