//! Asking a job to stop.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use crate::error::{Failure, Result};

/// A request to stop, shared by its clones. Waits for a backoff or a lock end when it is raised.
#[derive(Debug, Clone, Default)]
pub struct StopSignal {
    raised: Arc<AtomicBool>,
    parent: Option<Arc<Self>>,
    /// Set by the test kit.
    never_sleeps: bool,
}

impl StopSignal {
    /// A signal that is not raised.
    pub fn new() -> Self {
        Self::default()
    }

    /// Asks whatever watches this signal to stop.
    pub fn raise(&self) {
        self.raised.store(true, Relaxed);
    }

    /// Whether a stop has been requested.
    pub fn is_raised(&self) -> bool {
        self.raised.load(Relaxed)
            || self
                .parent
                .as_ref()
                .is_some_and(|parent| parent.is_raised())
    }

    /// The flag itself, for a handler of operating-system signals to set.
    pub fn flag(&self) -> Arc<AtomicBool> {
        Arc::clone(&self.raised)
    }

    /// A signal that follows this one, and can also be raised alone.
    pub fn child(&self) -> Self {
        Self {
            raised: Arc::default(),
            parent: Some(Arc::new(self.clone())),
            never_sleeps: self.never_sleeps,
        }
    }

    /// A signal that is raised from the start.
    pub fn raised() -> Self {
        Self {
            raised: Arc::new(true.into()),
            ..Self::default()
        }
    }

    /// A signal for tests, under which no wait takes any time.
    pub fn without_sleeping() -> Self {
        Self {
            never_sleeps: true,
            ..Self::default()
        }
    }

    /// How long a wait of this length really takes.
    pub(crate) fn real_time(&self, wait: Duration) -> Duration {
        if self.never_sleeps {
            Duration::ZERO
        } else {
            wait
        }
    }

    /// Fails with [`Failure::Stopped`] if it is raised.
    pub fn check(&self) -> Result<()> {
        if self.is_raised() {
            Err(Failure::Stopped.into())
        } else {
            Ok(())
        }
    }

    /// Waits, and fails with [`Failure::Stopped`] as soon as the signal is raised.
    pub fn sleep(&self, wait: Duration) -> Result<()> {
        self.slices_of(wait)
            .try_for_each(|slice| slice.map(std::thread::sleep))
    }

    /// A wait in short parts. A signal handler cannot notify a condition variable, so the flag is
    /// polled.
    pub fn slices_of(&self, wait: Duration) -> impl Iterator<Item = Result<Duration>> {
        let start = Instant::now();
        let wait = self.real_time(wait);
        std::iter::from_fn(move || {
            let slice = wait
                .saturating_sub(start.elapsed())
                .min(Duration::from_millis(20));
            self.check()
                .map(|()| Some(slice).filter(|slice| !slice.is_zero()))
                .transpose()
        })
    }
}
