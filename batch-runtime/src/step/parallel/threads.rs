use std::cell::OnceCell;
use std::sync::{Mutex, PoisonError};

use batch_core::error::{Context, Failure, Result};
use batch_core::item::StepContext;
use rayon_core::{ThreadPool, ThreadPoolBuilder};
use smallvec::SmallVec;

use super::{FirstFatal, Prepared};
use crate::step::function::{Ahead, Call, Traits};
use crate::step::{ChunkStep, Processor};

type Outputs<P> = SmallVec<[<P as Processor>::Out; 1]>;

impl<'a, P: Processor<State = ()> + Sync, R, W> ChunkStep<'a, P, R, W> {
    /// Runs the function on this many threads, up to 1,024. Output keeps the input's order.
    pub fn threads(
        mut self,
        count: usize,
    ) -> ChunkStep<'a, impl Processor<In = P::In, Out = P::Out, State = ()>, R, W> {
        self.options.workers = Some(count);
        self.wrap(|inner| Threaded {
            inner,
            pool: OnceCell::new(),
            prepared: Prepared::new(),
        })
    }
}

struct Threaded<P: Processor> {
    inner: P,
    pool: OnceCell<ThreadPool>,
    prepared: Prepared<Outputs<P>>,
}

impl<P: Processor<State = ()> + Sync> Processor for Threaded<P> {
    type In = P::In;
    type Out = P::Out;
    type State = ();

    fn traits(&self) -> Traits {
        Traits {
            max_workers: 1024,
            ..self.inner.traits()
        }
    }

    fn prepare(&self, items: &mut [Option<P::In>], ahead: &Ahead<'_>) -> Result<()> {
        let pool = match self.pool.get() {
            Some(pool) => pool,
            None => {
                let pool = ThreadPoolBuilder::new()
                    .num_threads(ahead.workers)
                    .thread_name(|index| format!("batch-work-{index}"));
                let pool = pool.build().context("cannot start the step's threads")?;
                self.pool.get_or_init(|| pool)
            }
        };
        // Blocks are small enough that no thread is left with much at the end, and large enough to
        // share cheaply.
        let len = items.len();
        let inner = &self.inner;
        let fatal = FirstFatal::new();
        let block = (len / (ahead.workers * 32)).max(1);
        let blocks = Mutex::new(items.chunks_mut(block).zip((0..).step_by(block)));
        let next_block = || blocks.lock().unwrap_or_else(PoisonError::into_inner).next();
        let results = pool.broadcast(|_| {
            let mut results = Vec::with_capacity(len / ahead.workers);
            let mut context = ahead.context_of(0);
            for (item, index) in std::iter::from_fn(next_block)
                .flat_map(|(items, first)| items.iter_mut().zip(first..))
            {
                if item.is_some() && fatal.allows(index) {
                    context.set_record_number((ahead.record_of)(index));
                    let result = Failure::catch(|| {
                        ahead
                            .retry
                            .execute(|attempt| outputs_of(inner, item, &mut context, attempt))
                    });
                    fatal.note(index, &result, ahead);
                    results.push((index, result));
                }
            }
            results
        });
        self.prepared.fill(len, results.into_iter().flatten());
        Ok(())
    }

    fn process(
        &self,
        item: &mut Option<P::In>,
        call: &mut Call<'_, ()>,
        emit: &mut impl FnMut(P::Out) -> Result<()>,
    ) -> Result<()> {
        match self.prepared.take(call.index) {
            Some(outputs) => outputs?.into_iter().try_for_each(emit),
            // A function chained after this one is being retried.
            None => self.inner.process(item, call, emit),
        }
    }
}

fn outputs_of<P: Processor<State = ()>>(
    inner: &P,
    item: &mut Option<P::In>,
    context: &mut StepContext,
    attempt: u32,
) -> Result<Outputs<P>> {
    let mut outputs = SmallVec::new();
    context.set_attempt(attempt);
    let mut keep = |output| {
        outputs.push(output);
        Ok(())
    };
    inner
        .process(
            item,
            &mut Call {
                context,
                db: None,
                state: &mut (),
                index: 0,
            },
            &mut keep,
        )
        .map(|()| outputs)
}
