//! A `<step>` as calls on the public builder.

use std::any::Any;
use std::sync::Arc;

use super::components::{Endpoint, RunChunks, RunTasklet};
use super::erased::{AnyReader, AnyWriter};
use super::flow::ExitStatus;
use crate::{
    Backoff, ChunkStep, Counts, Errors, Job, Processor, Result, StepFailure, StepReport, Storable,
    Tasklet,
};

pub struct Step {
    pub work: Work,
    pub start_limit: Option<u32>,
    /// Whether a restart runs it even if it has completed.
    pub rerun: bool,
}

pub enum Work {
    Tasklet {
        sets_status: bool,
        run: Arc<RunTasklet>,
    },
    Chunks(Arc<RunChunks>, Chunking),
}

/// All of a `<chunk>` but its processor.
pub struct Chunking {
    pub reader: Endpoint,
    pub writer: Endpoint,
    pub size: u32,
    pub skip: Option<(Errors, u32)>,
    pub retry: Option<(Errors, u32)>,
}

/// How a step ended, if the job goes on from it.
pub type Ran = Result<(ExitStatus, Counts), StepFailure>;

/// One run of a step.
pub struct Launch<'a> {
    pub job: &'a Job,
    pub step: &'a Step,
    pub id: &'a str,
    /// Set from the second time round a loop.
    pub key: Option<u32>,
    /// Whether the job goes on from a failure.
    pub tolerant: bool,
}

/// Chunk steps and tasklets have these methods alike, but share no trait.
macro_rules! identified {
    ($launch:expr, $step:expr) => {{
        let mut step = $step.name($launch.id);
        if let Some(key) = $launch.key {
            step = step.key(key);
        }
        if let Some(starts) = $launch.step.start_limit {
            step = step.start_limit(starts);
        }
        if $launch.step.rerun {
            step.rerun()
        } else {
            step
        }
    }};
}

impl Launch<'_> {
    pub fn start(&self) -> Result<Ran> {
        match &self.step.work {
            Work::Tasklet { run, .. } => run(self),
            Work::Chunks(run, chunking) => run(self, chunking),
        }
    }

    pub fn tasklet<T: Storable + 'static>(&self, tasklet: Tasklet<'_, T>) -> Result<Ran> {
        Ok(self.run(identified!(self, tasklet))?.map(|value| {
            let status = (&value as &dyn Any).downcast_ref().cloned();
            (
                status.unwrap_or_else(ExitStatus::completed),
                Counts::default(),
            )
        }))
    }

    pub fn chunks<P: Processor>(&self, processor: P, chunking: &Chunking) -> Result<Ran> {
        let mut step = ChunkStep::new(self.id, processor)
            .chunk(chunking.size as usize)
            .read(chunking.reader.make::<AnyReader<P::In>>(self.job)?)
            .write(chunking.writer.make::<AnyWriter<P::Out>>(self.job)?);
        if let Some((errors, limit)) = &chunking.skip {
            step = step.skip(errors.clone()).skip_limit(u64::from(*limit));
        }
        if let Some((errors, attempts)) = &chunking.retry {
            // The namespace has no backoff, and Spring Batch then does not wait.
            step = step
                .retry(errors.clone())
                .retry_limit(*attempts)
                .backoff(Backoff::none());
        }
        Ok(self.run(identified!(self, step))?.map(
            |StepReport {
                 read,
                 written,
                 filtered,
                 skipped,
                 ..
             }| {
                (
                    ExitStatus::completed(),
                    Counts {
                        read,
                        written,
                        filtered,
                        skipped,
                    },
                )
            },
        ))
    }

    fn run<S: crate::Step>(&self, step: S) -> Result<Result<S::Output, StepFailure>> {
        if self.tolerant {
            self.job.attempt(step)
        } else {
            self.job.run(step).map(Ok)
        }
    }
}
