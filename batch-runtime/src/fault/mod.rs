//! Which errors a step survives, and how: matching, skip limits, retry, backoff and stopping.

#[cfg(feature = "async")]
mod asynchronous;
mod backoff;
mod errors;
mod retry;
mod skip;

#[cfg(feature = "async")]
pub(crate) use asynchronous::sleep_unless_stopped;
#[cfg(feature = "async")]
pub use asynchronous::{block_on, timeout};
pub use backoff::Backoff;
pub use batch_core::stop::StopSignal;
pub use errors::Errors;
pub(crate) use retry::Attempts;
pub use retry::{RetryPolicy, RetryTemplate};
pub(crate) use skip::skip_advice;
pub use skip::{SkipLimit, SkipPolicy};
