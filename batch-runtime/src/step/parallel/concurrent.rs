use std::marker::PhantomData;
use std::panic::AssertUnwindSafe;

use batch_core::engine::StepIdentity;
use batch_core::error::{Failure, Result};
use batch_core::item::StepContext;
use futures_util::{FutureExt, StreamExt, stream};

use super::{FirstFatal, Prepared};
use crate::fault::{block_on, sleep_unless_stopped};
use crate::step::function::{Ahead, Call, Traits};
use crate::step::{ChunkStep, Processor};

/// As [`by_value`](crate::by_value), for an async function.
pub fn async_by_value<In: Send + 'static, Out: Send + 'static>(
    function: impl AsyncFn(In, &StepContext) -> Result<Option<Out>>,
) -> impl Processor<In = In, Out = Out, State = ()> {
    Concurrent::new(
        true,
        async move |item: &mut Option<In>, context: &StepContext| match item.take() {
            Some(item) => function(item, context).await,
            None => Ok(None),
        },
    )
}

/// As [`by_ref`](crate::by_ref), for an async function.
pub fn async_by_ref<In: Send + 'static, Out: Send + 'static>(
    function: impl AsyncFn(&In, &StepContext) -> Result<Option<Out>>,
) -> impl Processor<In = In, Out = Out, State = ()> {
    Concurrent::new(
        false,
        async move |item: &mut Option<In>, context: &StepContext| match item {
            Some(item) => function(item, context).await,
            None => Ok(None),
        },
    )
}

impl<P, R, W> ChunkStep<'_, P, R, W> {
    /// How many calls of an async function may be in flight, up to 100,000. Default 1. Output keeps
    /// the input's order.
    pub fn concurrency(mut self, calls: usize) -> Self {
        self.options.workers = Some(calls);
        self
    }
}

struct Concurrent<F, In, Out> {
    function: F,
    consumes: bool,
    prepared: Prepared<Option<Out>>,
    input: PhantomData<fn(In)>,
}

impl<In, Out, F: AsyncFn(&mut Option<In>, &StepContext) -> Result<Option<Out>>>
    Concurrent<F, In, Out>
{
    fn new(consumes: bool, function: F) -> Self {
        Self {
            function,
            consumes,
            prepared: Prepared::new(),
            input: PhantomData,
        }
    }

    async fn call(&self, item: &mut Option<In>, context: &StepContext) -> Result<Option<Out>> {
        if let Some(wait) = StepIdentity::of(context)
            .next_turn()
            .filter(|wait| !wait.is_zero())
        {
            tokio::time::sleep(wait).await;
        }
        let called = AssertUnwindSafe((self.function)(item, context))
            .catch_unwind()
            .await;
        called.unwrap_or_else(|panic| Err(Failure::from_panic(&*panic).into()))
    }

    async fn call_with_retries(
        &self,
        item: &mut Option<In>,
        index: usize,
        ahead: &Ahead<'_>,
    ) -> Result<Option<Out>> {
        let mut attempts = ahead.retry.attempts();
        let mut context = ahead.context_of(index);
        loop {
            match self.call(item, &context).await {
                Ok(output) => return Ok(output),
                Err(error) => {
                    sleep_unless_stopped(attempts.next_delay(error)?, context.stop_signal()).await?
                }
            }
            context.set_attempt(context.attempt() + 1);
        }
    }
}

impl<In: Send + 'static, Out: Send + 'static, F> Processor for Concurrent<F, In, Out>
where
    F: AsyncFn(&mut Option<In>, &StepContext) -> Result<Option<Out>>,
{
    type In = In;
    type Out = Out;
    type State = ();

    fn traits(&self) -> Traits {
        Traits {
            consumes: self.consumes,
            stateful: false,
            can_fail: true,
            max_workers: 100_000,
        }
    }

    fn prepare(&self, items: &mut [Option<In>], ahead: &Ahead<'_>) -> Result<()> {
        let len = items.len();
        let fatal = &FirstFatal::new();
        let due = items
            .iter_mut()
            .enumerate()
            .filter(|(index, item)| item.is_some() && fatal.allows(*index));
        let calls = stream::iter(due).map(|(index, item)| async move {
            let result = self.call_with_retries(item, index, ahead).await;
            fatal.note(index, &result, ahead);
            (index, result)
        });
        self.prepared.fill(
            len,
            block_on(calls.buffer_unordered(ahead.workers).collect::<Vec<_>>())?,
        );
        Ok(())
    }

    fn process(
        &self,
        item: &mut Option<In>,
        call: &mut Call<'_, ()>,
        emit: &mut impl FnMut(Out) -> Result<()>,
    ) -> Result<()> {
        let output = match self.prepared.take(call.index) {
            Some(output) => output,
            None if item.is_none() => Ok(None),
            // A function chained after this one is being retried.
            None => block_on(self.call(item, call.context))?,
        };
        output?.map_or(Ok(()), emit)
    }
}
