//! Partitions on many machines. Temporal dispatches, times out and retries them; checkpoints and
//! fencing stay in the repository, and only identifiers travel.

mod activity;
mod workflow;

use std::sync::Arc;
use std::time::Duration;

use activity::Partitions;
use batch_core::error::{Context, Error, Result, fail};
use futures_util::future::{Either, select, try_join_all};
use temporalio_client::envconfig::LoadClientConfigProfileOptions;
use temporalio_client::{
    Client, ClientOptions, Connection, WorkflowCancelOptions, WorkflowGetResultOptions,
    WorkflowStartOptions,
};
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::{Runtime, Worker, WorkerOptions};
use workflow::{Batch, BatchPartitions, MAX_PARTITION_TIME};

use crate::control::JobLauncher;
use crate::fault::{StopSignal, block_on, sleep_unless_stopped};
use crate::step::{Dispatcher, Order, Placement};

/// Well below what Temporal allows a workflow in pending activities and in history.
const PARTITIONS_PER_WORKFLOW: usize = 1000;

/// The longest that a worker holds a heartbeat back. The SDK's default is 80% of the time-out,
/// which leaves only the rest for a stall.
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);

/// A Temporal service. Its namespace, TLS and API key come from the usual `TEMPORAL_*` variables.
#[derive(Debug, Clone)]
#[must_use]
pub struct Temporal {
    address: String,
    task_queue: String,
    heartbeat_timeout: Duration,
}

impl Temporal {
    /// The service at `host:port`, and the task queue that this program's workers share.
    pub fn new(address: impl Into<String>, task_queue: impl Into<String>) -> Self {
        Self {
            address: address.into(),
            task_queue: task_queue.into(),
            heartbeat_timeout: Duration::from_secs(30),
        }
    }

    /// How long a worker may be silent and keep its partition. Within two seconds more, that goes
    /// to another. Default 30 s.
    pub fn heartbeat_timeout(self, heartbeat_timeout: Duration) -> Self {
        Self {
            heartbeat_timeout,
            ..self
        }
    }

    /// Makes a launcher hand its jobs' partitions to the workers.
    pub fn dispatch_from(self, mut launcher: JobLauncher) -> Result<JobLauncher> {
        require_shared(&launcher)?;
        block_on(self.connect())??;
        launcher.placement = Placement::Dispatched(Arc::new(self));
        Ok(launcher)
    }

    /// Runs partitions of the launcher's jobs, `slots` at a time, until the signal is raised.
    pub fn work(&self, launcher: JobLauncher, slots: usize, stop: &StopSignal) -> Result<()> {
        require_shared(&launcher)?;
        block_on(async {
            let runtime = Runtime::from_current_tokio(Default::default())?;
            let tuner = TunerHolder::builder()
                .activity_task_slot_supplier(FixedSizeSlotSupplier::new(slots.max(1)))
                .workflow_task_slot_supplier(FixedSizeSlotSupplier::new(8))
                .local_activity_task_slot_supplier(FixedSizeSlotSupplier::new(1))
                .nexus_task_slot_supplier(FixedSizeSlotSupplier::new(1))
                .build();
            let options = WorkerOptions::new(&self.task_queue)
                .tuner(tuner)
                .max_heartbeat_throttle_interval(HEARTBEAT_INTERVAL)
                .register_activities(Partitions {
                    launcher,
                    stop: stop.clone(),
                })
                .register_workflow::<BatchPartitions>()?;
            let mut worker = Worker::new(&runtime, self.connect().await?, options.build())
                .map_err(Error::msg)?;
            let shut_down = worker.shutdown_handle();
            let watch = async {
                let _ = sleep_unless_stopped(Duration::MAX, stop).await;
                shut_down();
                std::future::pending::<()>().await;
            };
            match select(Box::pin(worker.run()), Box::pin(watch)).await {
                Either::Left((ended, _)) => ended.map_err(Error::msg),
                Either::Right(_) => Ok(()),
            }
        })?
    }

    async fn connect(&self) -> Result<Client> {
        let (mut connection, client) =
            ClientOptions::load_from_config(LoadClientConfigProfileOptions::default())
                .map_err(Error::msg)?;
        let scheme = if self.address.contains("://") {
            ""
        } else if connection.tls_options.is_some() {
            "https://"
        } else {
            "http://"
        };
        connection.target = format!("{scheme}{}", self.address)
            .parse()
            .with_context(|| format!("`{}` is not HOST:PORT", self.address))?;
        let connection = Connection::connect(connection)
            .await
            .with_context(|| format!("cannot reach Temporal at {}", self.address))?;
        Ok(Client::new(connection, client)?)
    }

    /// The service counts from the last heartbeat, which may be one interval old when a silence
    /// begins. A second interval lets the next one arrive.
    fn time_between_heartbeats(&self) -> Duration {
        self.heartbeat_timeout.min(MAX_PARTITION_TIME) + 2 * HEARTBEAT_INTERVAL
    }

    async fn run_order(&self, order: &Order<'_>, stop: &StopSignal) -> Result<()> {
        let client = self.connect().await?;
        let mut workflows = Vec::new();
        for indexes in order.indexes.chunks(PARTITIONS_PER_WORKFLOW) {
            let Order { execution, key, .. } = *order;
            let batch = Batch {
                execution,
                step: order.step.to_owned(),
                key,
                indexes: indexes.to_vec(),
                heartbeat_timeout: self.time_between_heartbeats(),
            };
            let options = WorkflowStartOptions::new(
                &self.task_queue,
                format!("batch-{key:016x}-{execution}-{}", indexes[0]),
            )
            .build();
            workflows.push(
                client
                    .start_workflow(BatchPartitions::run, batch, options)
                    .await?,
            );
        }
        let results = try_join_all(
            workflows
                .iter()
                .map(|workflow| workflow.get_result(WorkflowGetResultOptions::default())),
        );
        match select(
            Box::pin(results),
            Box::pin(sleep_unless_stopped(Duration::MAX, stop)),
        )
        .await
        {
            Either::Left((refusals, _)) => refusals?
                .into_iter()
                .flatten()
                .next()
                .map_or(Ok(()), |why: String| stop.check().and(Err(why.into()))),
            Either::Right((stopped, _)) => {
                for workflow in &workflows {
                    // Workers also see the stop in the repository, so this only tidies up.
                    let _ = workflow.cancel(WorkflowCancelOptions::default()).await;
                }
                stopped
            }
        }
    }
}

impl Dispatcher for Temporal {
    fn dispatch(&self, order: &Order<'_>, stop: &StopSignal) -> Result<()> {
        block_on(self.run_order(order, stop))?
    }
}

fn require_shared(launcher: &JobLauncher) -> Result<()> {
    if !launcher.repository().database().dialect().is_server() {
        fail!("workers on other machines need a PostgreSQL repository; name one as postgres://..");
    }
    Ok(())
}
