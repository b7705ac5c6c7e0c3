use std::time::Duration;

/// How long to wait before another attempt.
///
/// The default is exponential from 100 ms up to 30 s.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Backoff {
    first: Duration,
    max: Duration,
    jitter: bool,
}

impl Backoff {
    /// Try again at once.
    pub const fn none() -> Self {
        Self::fixed(Duration::ZERO)
    }

    /// The same wait every time.
    pub const fn fixed(delay: Duration) -> Self {
        Self {
            first: delay,
            max: delay,
            jitter: false,
        }
    }

    /// A wait that doubles from `first` up to `max`. Each is shortened by up to a quarter at
    /// random, so that callers who failed together do not return together.
    pub const fn exponential(first: Duration, max: Duration) -> Self {
        Self {
            first,
            max,
            jitter: true,
        }
    }

    /// The wait after this many failed attempts.
    pub fn delay(&self, failures: u32) -> Duration {
        let delay = self
            .first
            .saturating_mul(2u32.saturating_pow(failures.saturating_sub(1)))
            .min(self.max);
        if self.jitter {
            delay - (delay / 4).mul_f64(fastrand::f64())
        } else {
            delay
        }
    }
}

impl Default for Backoff {
    fn default() -> Self {
        Self::exponential(Duration::from_millis(100), Duration::from_secs(30))
    }
}
