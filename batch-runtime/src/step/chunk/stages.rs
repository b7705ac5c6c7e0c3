//! The three generic loops over a chunk's items, each behind a trait that the chunk loop calls once
//! per chunk.

use std::any::Any;
use std::marker::PhantomData;
use std::ops::Range;
use std::path::Path;

use batch_core::db::Db;
use batch_core::engine::{ChunkBuffers, Fill};
use batch_core::error::{Error, Phase, Result};
use batch_core::item::{
    Access, Chunk, Effects, ReadSetup, Reader, StepContext, Summary, WriteSetup, Writer,
};
use batch_core::record::{Decode, stored};

use super::Records;
use super::records::DecodeAll;
use super::source::ReadErrors;
use crate::fault::RetryTemplate;
use crate::step::function::{Ahead, Call, Traits};
use crate::step::{Options, Processor};

pub(in crate::step) struct Stages<'a> {
    pub transform: &'a mut dyn Transform,
    pub sink: &'a mut dyn Sink,
}

pub(in crate::step) trait DynReader: Send {
    fn open(&mut self, checkpoint: Option<&str>, setup: &mut ReadSetup<'_>) -> Result<()>;
    fn fill(&mut self, chunk: &mut Records, fill: &Fill, errors: &mut ReadErrors<'_>)
    -> Result<()>;
    fn fetch(&mut self, db: &Db, count: usize) -> Result<()>;
    fn close(&mut self) -> Result<()>;
    fn describe(&self) -> String;
    fn access(&self) -> Access;
}

impl<R: Reader> DynReader for R {
    fn open(&mut self, checkpoint: Option<&str>, setup: &mut ReadSetup<'_>) -> Result<()> {
        Reader::open(self, checkpoint.map(stored::from_text).transpose()?, setup)
    }

    fn fill(
        &mut self,
        chunk: &mut Records,
        fill: &Fill,
        errors: &mut ReadErrors<'_>,
    ) -> Result<()> {
        let buffers = ChunkBuffers {
            items: chunk.items.of(),
            origins: &mut chunk.origins,
            undecoded: &mut chunk.undecoded,
            errors,
        };
        let filled = buffers.fill(self, *fill)?;
        chunk.interruption = filled.interruption;
        chunk.size = filled.size;
        chunk.is_last = filled.is_last;
        chunk.decode = filled.decode.map(decode_all);
        chunk.position = filled.position;
        chunk.progress = self.progress();
        chunk.ignored = self.ignored();
        chunk.unreadable = errors.end_chunk(chunk.origins.len);
        Ok(())
    }

    fn close(&mut self) -> Result<()> {
        Reader::close(self)
    }

    fn fetch(&mut self, db: &Db, count: usize) -> Result<()> {
        Reader::fetch(self, db, count)
    }

    fn describe(&self) -> String {
        Reader::describe(self)
    }

    fn access(&self) -> Access {
        Reader::access(self)
    }
}

fn decode_all<T: Send + 'static>(decode: Decode<T>) -> Box<DecodeAll> {
    Box::new(move |items, records, errors, options| {
        let items = items.of::<Option<T>>();
        let mut records = records.iter();
        let mut not_found = std::mem::take(errors).into_iter().peekable();
        loop {
            let error = match not_found.next_if(|(index, _)| *index == items.len()) {
                Some((_, error)) => error,
                None => match records.next().map(decode) {
                    Some(Ok(item)) => {
                        items.push(Some(item));
                        continue;
                    }
                    Some(Err(error)) => error,
                    None => return,
                },
            };
            let ends_the_step = !options.skips(&error, Phase::Read);
            errors.push((items.len(), error));
            items.push(None);
            if ends_the_step {
                return;
            }
        }
    })
}

pub(in crate::step) trait Transform {
    fn traits(&self) -> Traits;
    fn prepare(
        &mut self,
        chunk: &mut Records,
        context: &StepContext,
        retry: &RetryTemplate,
        options: &Options,
    ) -> Result<()>;
    /// Processes from the first unprocessed item up to `end`, or to the first that fails.
    fn process(
        &mut self,
        chunk: &mut Records,
        end: usize,
        context: &mut StepContext,
        db: Option<&Db>,
    ) -> Result<(), (usize, Error)>;
    fn mark(&mut self);
    fn undo(&mut self);
    fn load(&mut self, state: Option<&str>) -> Result<()>;
    fn save(&mut self, verify: bool) -> Result<String>;
    fn state(&self) -> &dyn Any;
}

pub(in crate::step) struct Transformer<'p, P: Processor> {
    processor: &'p P,
    state: P::State,
    marked: Option<P::State>,
}

impl<'p, P: Processor> Transformer<'p, P> {
    pub fn new(processor: &'p P) -> Self {
        Self {
            processor,
            state: P::State::default(),
            marked: None,
        }
    }
}

impl<P: Processor> Transform for Transformer<'_, P> {
    fn traits(&self) -> Traits {
        self.processor.traits()
    }

    fn prepare(
        &mut self,
        chunk: &mut Records,
        context: &StepContext,
        retry: &RetryTemplate,
        options: &Options,
    ) -> Result<()> {
        let origins = &chunk.origins;
        let first_record = chunk.first_record;
        let record_of = &|index| first_record + origins.records_before(index);
        let is_fatal = &|error: &Error| !options.skips(error, Phase::Process);
        self.processor.prepare(
            chunk.items.of(),
            &Ahead {
                context,
                retry,
                workers: options.workers.unwrap_or(1),
                record_of,
                is_fatal,
            },
        )
    }

    fn process(
        &mut self,
        chunk: &mut Records,
        end: usize,
        context: &mut StepContext,
        db: Option<&Db>,
    ) -> Result<(), (usize, Error)> {
        let items = chunk.items.of::<Option<P::In>>();
        let outputs = chunk.outputs.of::<P::Out>();
        for (index, item) in items[..end]
            .iter_mut()
            .enumerate()
            .skip(chunk.output_ends.len())
        {
            let before = outputs.len();
            context.set_record_number(chunk.first_record + chunk.origins.records_before(index));
            let mut emit = |output| {
                outputs.push(output);
                Ok(())
            };
            if let Err(error) = self.processor.process(
                item,
                &mut Call {
                    context,
                    db,
                    state: &mut self.state,
                    index,
                },
                &mut emit,
            ) {
                outputs.truncate(before);
                return Err((index, error));
            }
            chunk.output_ends.push(outputs.len());
        }
        Ok(())
    }

    fn mark(&mut self) {
        self.marked = Some(self.state.clone());
    }

    fn undo(&mut self) {
        if let Some(marked) = self.marked.take() {
            self.state = marked;
        }
    }

    fn load(&mut self, state: Option<&str>) -> Result<()> {
        self.state = state
            .map(stored::from_text)
            .transpose()?
            .unwrap_or_default();
        Ok(())
    }

    fn save(&mut self, verify: bool) -> Result<String> {
        let text = stored::to_text(&self.state)?;
        if verify {
            stored::from_text::<P::State>(&text)?;
        }
        Ok(text)
    }

    fn state(&self) -> &dyn Any {
        &self.state
    }
}

pub(in crate::step) trait Sink {
    fn open(&mut self, checkpoint: Option<&str>, setup: &WriteSetup<'_>) -> Result<()>;
    fn write(
        &mut self,
        records: &Records,
        outputs: Range<usize>,
        chunk: &mut Chunk<'_>,
    ) -> Result<()>;
    fn mark(&mut self);
    fn undo(&mut self);
    fn checkpoint(&mut self, flush: bool) -> Result<String>;
    fn finish(&mut self, summary: &Summary<'_>) -> Result<()>;
    fn publish(&mut self) -> Result<()>;
    fn effects(&self) -> Effects;
    fn abort(&mut self);
    fn describe(&self) -> String;
    fn database(&self) -> Result<Option<&Path>>;
    fn preview(&self, records: &Records, output: usize) -> Option<String>;
}

pub(in crate::step) struct WriterSink<'w, W, T>(&'w mut W, PhantomData<fn(T)>);

impl<'w, W, T> WriterSink<'w, W, T> {
    pub fn new(writer: &'w mut W) -> Self {
        Self(writer, PhantomData)
    }
}

impl<T: 'static, W: Writer<T>> Sink for WriterSink<'_, W, T> {
    fn open(&mut self, checkpoint: Option<&str>, setup: &WriteSetup<'_>) -> Result<()> {
        self.0
            .open(checkpoint.map(stored::from_text).transpose()?, setup)
    }

    fn write(
        &mut self,
        records: &Records,
        outputs: Range<usize>,
        chunk: &mut Chunk<'_>,
    ) -> Result<()> {
        let items = &records.outputs.as_slice()[outputs];
        chunk.refer_to(items);
        self.0.write(items, chunk)
    }

    fn mark(&mut self) {
        self.0.mark();
    }

    fn undo(&mut self) {
        self.0.undo();
    }

    fn checkpoint(&mut self, flush: bool) -> Result<String> {
        stored::to_text(&self.0.checkpoint(flush)?)
    }

    fn finish(&mut self, summary: &Summary<'_>) -> Result<()> {
        self.0.finish(summary)
    }

    fn publish(&mut self) -> Result<()> {
        self.0.publish()
    }

    fn effects(&self) -> Effects {
        self.0.effects()
    }

    fn abort(&mut self) {
        self.0.abort();
    }

    fn describe(&self) -> String {
        self.0.describe()
    }

    fn database(&self) -> Result<Option<&Path>> {
        self.0.database()
    }

    fn preview(&self, records: &Records, output: usize) -> Option<String> {
        self.0.preview(records.outputs.as_slice().get(output)?)
    }
}
