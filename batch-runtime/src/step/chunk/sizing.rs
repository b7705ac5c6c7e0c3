use std::str::FromStr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

/// How many input records make a chunk.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ChunkSize {
    /// As many as take about a tenth of a second, within a few megabytes of memory.
    Auto,
    /// This many, from 1 to [`MAX`](Self::MAX). A chunk ends early once its input fills about 32
    /// MiB.
    Records(usize),
}

impl ChunkSize {
    /// The most records that a chunk may have.
    pub const MAX: usize = 10_000_000;

    pub(super) fn is_valid(self) -> bool {
        matches!(self, Self::Auto | Self::Records(1..=Self::MAX))
    }
}

impl From<usize> for ChunkSize {
    fn from(records: usize) -> Self {
        Self::Records(records)
    }
}

impl FromStr for ChunkSize {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let size = if text == "auto" {
            Some(Self::Auto)
        } else {
            text.parse().ok().map(Self::Records)
        };
        size.filter(|size| size.is_valid())
            .ok_or("write auto, or a number from 1 to 10000000")
    }
}

/// The size of the next chunk, shared between the loop and the reading thread.
pub(super) struct Sizer {
    records: AtomicUsize,
    auto: bool,
    /// The fewest records that keep every thread or concurrent call busy.
    least: usize,
}

impl Sizer {
    const TARGET: Duration = Duration::from_millis(100);
    /// For all automatic chunks that are under way, and for one chunk of a fixed size.
    const MAX_AUTO_BYTES: usize = 3 << 20;
    const MAX_FIXED_BYTES: usize = 32 << 20;

    pub fn new(size: ChunkSize, workers: Option<usize>) -> Self {
        let least = workers.map_or(1, |workers| workers.saturating_mul(8));
        match size {
            ChunkSize::Auto => Self {
                records: least.max(4).into(),
                auto: true,
                least,
            },
            ChunkSize::Records(records) => Self {
                records: records.into(),
                auto: false,
                least,
            },
        }
    }

    pub fn records(&self) -> usize {
        self.records.load(Relaxed)
    }

    /// The memory for one chunk, when this many are under way.
    pub fn bytes(&self, chunks: usize) -> usize {
        if self.auto {
            Self::MAX_AUTO_BYTES / chunks
        } else {
            Self::MAX_FIXED_BYTES
        }
    }

    pub fn is_auto(&self) -> bool {
        self.auto
    }

    /// Learns from a chunk. Where even the quickest commit is slow, chunks grow until it matters
    /// little.
    pub fn observe(&self, records: usize, elapsed: Duration, quickest_commit: Duration) {
        if self.auto {
            let target = Self::TARGET.max(quickest_commit.saturating_mul(10));
            let growth = target.div_duration_f64(elapsed).min(16.0);
            self.records.store(
                ((records as f64 * growth) as usize)
                    .min(ChunkSize::MAX)
                    .max(self.least),
                Relaxed,
            );
        }
    }
}
