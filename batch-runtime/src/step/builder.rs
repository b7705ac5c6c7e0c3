use std::any::Any;
use std::path::Path;
use std::sync::Arc;

use batch_core::error::{Error, Result};
use batch_core::item::{Counts, Reader, StepContext, Writer};
use batch_core::record::stored;

use super::chunk::{self, Stages, Transformer, WriterSink};
use super::fit::{HasReader, HasWriter, ReaderOf, WriterOf};
use super::function::Chain;
use super::options::{identity_options, work_options};
use super::run::{Environment, Runnable, StepRun};
use super::{ChunkSize, Options, Processor, Step, StepReport};
use crate::fault::{SkipLimit, SkipPolicy};
use crate::step::Guarded;

pub(super) type Check<'a> = dyn Fn(Counts, &dyn Any) -> Result<()> + 'a;

/// Stands where a [`ChunkStep`] still needs its `.read(..)`.
#[derive(Debug)]
pub struct NoReader;

/// Stands where a [`ChunkStep`] still needs its `.write(..)`.
#[derive(Debug)]
pub struct NoWriter;

/// A step that reads, processes and writes in chunks, each one transaction. It is what
/// `#[step(chunk = ..)]` builds.
///
/// ```
/// use batch_runtime::{by_value, prelude::*, testing::{Collector, TestJob}};
///
/// let parse = by_value(|text: &str, _| Ok(Some(text.parse::<u32>().map_err(ParseError::new)?)));
/// let numbers = Collector::new();
/// let step = ChunkStep::new("parse", parse)
///     .chunk(100)
///     .skip(Errors::of::<ParseError>())
///     .skip_limit(1)
///     .read(IterReader::new(["1", "two", "3"]))
///     .write(numbers.clone());
///
/// assert_eq!(TestJob::new()?.run_step(step)?.skipped, 1);
/// assert_eq!(numbers.items(), [1, 3]);
/// # Ok::<(), Error>(())
/// ```
#[must_use = "a step does nothing until it is given to `job.run(..)`"]
pub struct ChunkStep<'a, P, R = NoReader, W = NoWriter> {
    pub(super) options: Options,
    processor: P,
    reader: R,
    writer: Guarded<W>,
    checks: Vec<Box<Check<'a>>>,
}

impl<P: Processor> ChunkStep<'_, P> {
    /// A step with this function, and chunks of automatic size.
    pub fn new(name: impl Into<String>, processor: P) -> Self {
        let workers = (processor.traits().max_workers > 1).then_some(1);
        let options = Options {
            workers,
            ..Options::new(name.into(), Some(ChunkSize::Auto))
        };
        Self {
            options,
            processor,
            reader: NoReader,
            writer: Guarded::new(NoWriter),
            checks: Vec::new(),
        }
    }
}

impl<'a, P: Processor, R, W> ChunkStep<'a, P, R, W> {
    /// Where the items come from: any [`Reader`] of what the function takes.
    pub fn read<New: ReaderOf<P::In, Rival>, Rival>(
        self,
        reader: New,
    ) -> ChunkStep<'a, P, New::Same, W> {
        let reader = reader.same();
        ChunkStep {
            options: self.options,
            processor: self.processor,
            reader,
            writer: self.writer,
            checks: self.checks,
        }
    }

    /// Where the outputs go: any [`Writer`] of what the function gives.
    pub fn write<New: WriterOf<P::Out, Rival>, Rival>(
        self,
        writer: New,
    ) -> ChunkStep<'a, P, R, New::Same> {
        ChunkStep {
            options: self.options,
            processor: self.processor,
            reader: self.reader,
            writer: Guarded::new(writer.same()),
            checks: self.checks,
        }
    }

    /// Input records per transaction, bad ones included. Default [`ChunkSize::Auto`].
    pub fn chunk(mut self, size: impl Into<ChunkSize>) -> Self {
        self.options.chunk = Some(size.into());
        self
    }

    /// Sets aside the records that fail with these errors. It needs a
    /// [`skip_limit`](Self::skip_limit).
    pub fn skip(mut self, policy: impl SkipPolicy + 'static) -> Self {
        self.options.skip = Some(Arc::new(policy));
        self
    }

    /// How many records may be skipped, over all runs of the instance.
    pub fn skip_limit(mut self, limit: impl Into<SkipLimit>) -> Self {
        self.options.skip_limit = Some(limit.into());
        self
    }

    /// When the step completes, writes the skipped records to this file as they stood in the input.
    /// Partitions that name the same file share it.
    pub fn reject_file(mut self, path: impl AsRef<Path>) -> Self {
        self.options.reject_file = Some(path.as_ref().to_owned());
        self
    }

    /// Keeps no original text of skipped records, and of an error only its kind and its column.
    pub fn sensitive(mut self) -> Self {
        self.options.sensitive = true;
        self
    }

    /// Looks at the report after the last chunk. An error fails the step before its output file is
    /// published; rows in a table are already committed by then.
    pub fn check(mut self, check: impl Fn(&StepReport<P::State>) -> Result<()> + 'a) -> Self {
        self.checks.push(Box::new(move |counts, state| {
            state.downcast_ref::<P::State>().map_or(Ok(()), |state| {
                check(&StepReport::new(counts, state.clone()))
            })
        }));
        self
    }

    identity_options!();
    work_options!();
}

/// Plain functions that follow the step's own. They run for each of its outputs, under its skip and
/// retry rules.
impl<'a, P: Processor, R> ChunkStep<'a, P, R> {
    /// Passes each output through a function.
    pub fn map<T: Send + 'static>(
        self,
        function: impl Fn(P::Out) -> T,
    ) -> ChunkStep<'a, impl Processor<In = P::In, Out = T, State = P::State>, R> {
        self.chain(false, move |output| Ok([function(output)]))
    }

    /// Passes each output through a function that can fail.
    pub fn try_map<T: Send + 'static, E: Into<Error>>(
        self,
        function: impl Fn(P::Out) -> Result<T, E>,
    ) -> ChunkStep<'a, impl Processor<In = P::In, Out = T, State = P::State>, R> {
        self.chain(true, move |output| {
            function(output).map(Some).map_err(Into::into)
        })
    }

    /// Keeps the outputs that pass a test.
    pub fn filter(
        self,
        keep: impl Fn(&P::Out) -> bool,
    ) -> ChunkStep<'a, impl Processor<In = P::In, Out = P::Out, State = P::State>, R> {
        self.chain(false, move |output| Ok(Some(output).filter(&keep)))
    }

    /// Writes each element of an output, such as a `Vec`, as an item of its own. The record still
    /// counts once, and if one of its items is refused, it is skipped with all of them.
    pub fn flatten<T: Send + 'static>(
        self,
    ) -> ChunkStep<'a, impl Processor<In = P::In, Out = T, State = P::State>, R>
    where
        P::Out: IntoIterator<Item = T>,
    {
        self.chain(false, Ok)
    }

    fn chain<F>(self, can_fail: bool, next: F) -> ChunkStep<'a, Chain<P, F>, R> {
        self.wrap(|first| Chain {
            first,
            next,
            can_fail,
        })
    }
}

impl<'a, P, R, W> ChunkStep<'a, P, R, W> {
    pub(super) fn wrap<New>(self, wrap: impl FnOnce(P) -> New) -> ChunkStep<'a, New, R, W> {
        ChunkStep {
            options: self.options,
            processor: wrap(self.processor),
            reader: self.reader,
            writer: self.writer,
            checks: self.checks,
        }
    }
}

impl<P: Processor, R: HasReader<P::In>, W: HasWriter<P::Out>> Step for ChunkStep<'_, P, R, W> {
    type Output = StepReport<P::State>;

    fn runnable(&mut self) -> &mut dyn Runnable {
        self
    }

    fn output(&self, counts: Counts, state: &str) -> Result<Self::Output> {
        Ok(StepReport::new(counts, stored::from_text(state)?))
    }
}

impl<P: Processor, R: Reader<Item = P::In>, W: Writer<P::Out>> Runnable for ChunkStep<'_, P, R, W> {
    fn options(&mut self) -> &mut Options {
        &mut self.options
    }

    fn execute(&mut self, run: &mut StepRun<'_>) -> Result<()> {
        let transform = &mut Transformer::new(&self.processor);
        let sink = &mut WriterSink::new(&mut self.writer);
        chunk::execute(
            &mut self.reader,
            Stages { transform, sink },
            &self.checks,
            &self.options,
            run,
        )
    }

    fn describe(&self) -> Option<(String, String)> {
        Some((self.reader.describe(), self.writer.describe()))
    }

    fn reopen_finished(
        &mut self,
        environment: &Environment,
        context: &StepContext,
        publish: bool,
    ) -> Result<()> {
        let transform = &mut Transformer::new(&self.processor);
        let sink = &mut WriterSink::new(&mut self.writer);
        Stages { transform, sink }.reopen_finished(&self.options, environment, context, publish)
    }
}
