//! Waiting for async code from the synchronous core.

use std::sync::OnceLock;
use std::time::Duration;

use batch_core::error::{Error, Result, Transient, fail};
use tokio::runtime::{Builder, Handle, Runtime, RuntimeFlavor};

use super::StopSignal;

/// Runs a future to its end on the framework's Tokio runtime. It is how an async tasklet is called.
pub fn block_on<T>(future: impl Future<Output = T>) -> Result<T> {
    static RUNTIME: OnceLock<std::io::Result<Runtime>> = OnceLock::new();
    let runtime = RUNTIME.get_or_init(|| {
        Builder::new_multi_thread()
            .enable_all()
            .thread_name("batch-async")
            .build()
    });
    let runtime = runtime
        .as_ref()
        .map_err(|error| Error::msg(error).context("cannot start Tokio").fatal())?;
    match Handle::try_current().map(|outer| outer.runtime_flavor()) {
        Err(_) => Ok(runtime.block_on(future)),
        Ok(RuntimeFlavor::MultiThread) => {
            Ok(tokio::task::block_in_place(|| runtime.block_on(future)))
        }
        Ok(_) => fail!(
            "an async step cannot run on the only thread of a Tokio runtime; launch the job with \
             `start`, not `run`"
        ),
    }
}

/// Fails with [`Transient`] if the call takes longer than this. It is what `timeout = ..` adds.
pub async fn timeout<T>(limit: Duration, call: impl Future<Output = T>) -> Result<T> {
    let late = |_| {
        Transient::new(format!(
            "the call took longer than {}",
            humantime::format_duration(limit)
        ))
        .into()
    };
    tokio::time::timeout(limit, call).await.map_err(late)
}

pub(crate) async fn sleep_unless_stopped(wait: Duration, stop: &StopSignal) -> Result<()> {
    for slice in stop.slices_of(wait) {
        tokio::time::sleep(slice?).await;
    }
    Ok(())
}
