//! The `metrics` of a step, which move once per chunk.

use batch_core::item::StepContext;
use metrics::{Counter, Histogram, counter, histogram};

use super::Progress;

pub(super) struct Meters {
    records: [Counter; 4],
    chunk_seconds: Histogram,
}

impl Meters {
    /// Labelled by the step's name without its key, so that the number of series stays bounded.
    pub fn new(context: &StepContext, step: &str) -> Self {
        let labels = [
            ("job", context.job_name().to_owned()),
            ("step", step.to_owned()),
        ];
        let records = [
            counter!("batch_records_read_total", &labels),
            counter!("batch_records_written_total", &labels),
            counter!("batch_records_filtered_total", &labels),
            counter!("batch_records_skipped_total", &labels),
        ];
        Self {
            records,
            chunk_seconds: histogram!("batch_chunk_duration_seconds", &labels),
        }
    }

    pub fn record(&self, Progress { chunk, elapsed, .. }: &Progress) {
        for (counter, count) in
            self.records
                .iter()
                .zip([chunk.read, chunk.written, chunk.filtered, chunk.skipped])
        {
            counter.increment(count);
        }
        self.chunk_seconds.record(*elapsed);
    }
}
