//! The function of a chunk step, in the forms that it can take.

use std::marker::PhantomData;

use batch_core::db::Db;
use batch_core::engine::StepIdentity;
use batch_core::error::{Error, Result};
use batch_core::item::StepContext;

use super::State;
use crate::fault::RetryTemplate;

/// The function of a [`ChunkStep`](super::ChunkStep). Make one with [`by_value`], [`by_ref`],
/// [`stateful_by_value`], [`stateful_by_ref`] or [`pass_through`].
pub trait Processor {
    /// What it takes.
    type In: Send + 'static;
    /// What it gives.
    type Out: Send + 'static;
    /// Its `#[state]`, or `()`.
    type State: State;

    #[doc(hidden)]
    fn traits(&self) -> Traits;

    /// Gives the outputs of one item to `emit`. It may take the item out of its slot.
    #[doc(hidden)]
    fn process(
        &self,
        item: &mut Option<Self::In>,
        call: &mut Call<'_, Self::State>,
        emit: &mut impl FnMut(Self::Out) -> Result<()>,
    ) -> Result<()>;

    /// A chance to work on a whole chunk at once, before `process` is asked for each result in
    /// turn.
    #[doc(hidden)]
    fn prepare(&self, _items: &mut [Option<Self::In>], _ahead: &Ahead<'_>) -> Result<()> {
        Ok(())
    }
}

/// What the loop must know of a step function.
#[derive(Debug, Clone, Copy)]
pub struct Traits {
    /// Whether the item is gone after the call.
    pub(super) consumes: bool,
    /// Whether it works on the database or the state, which a failure must undo.
    pub(super) stateful: bool,
    pub(super) can_fail: bool,
    /// How many items it can work on at once.
    pub(super) max_workers: usize,
}

/// What one call of a step function may use.
pub struct Call<'a, S> {
    pub(super) context: &'a StepContext,
    pub(super) db: Option<&'a Db>,
    pub(super) state: &'a mut S,
    /// The item's place in its chunk.
    pub(super) index: usize,
}

/// What working on a whole chunk at once needs.
pub struct Ahead<'a> {
    pub(super) context: &'a StepContext,
    pub(super) retry: &'a RetryTemplate,
    pub(super) workers: usize,
    pub(super) record_of: &'a (dyn Fn(usize) -> u64 + Sync),
    /// Whether an error will fail the step, so that later items need not be started.
    pub(super) is_fatal: &'a (dyn Fn(&Error) -> bool + Sync),
}

/// A function that takes each item by value. `None` filters the item out.
///
/// It cannot be retried, since the item is gone; for that, use [`by_ref`] and clone.
pub fn by_value<In: Send + 'static, Out: Send + 'static>(
    function: impl Fn(In, &StepContext) -> Result<Option<Out>>,
) -> impl Processor<In = In, Out = Out, State = ()> {
    Function::new(
        true,
        false,
        move |item: &mut Option<In>, call: &mut Call<'_, ()>| {
            item.take()
                .map_or(Ok(None), |item| function(item, call.context))
        },
    )
}

/// A function that borrows each item. `None` filters the item out.
pub fn by_ref<In: Send + 'static, Out: Send + 'static>(
    function: impl Fn(&In, &StepContext) -> Result<Option<Out>>,
) -> impl Processor<In = In, Out = Out, State = ()> {
    Function::new(
        false,
        false,
        move |item: &mut Option<In>, call: &mut Call<'_, ()>| {
            item.as_ref()
                .map_or(Ok(None), |item| function(item, call.context))
        },
    )
}

/// As [`by_value`], with the chunk's transaction and a state. It can be neither retried nor
/// skipped.
pub fn stateful_by_value<In: Send + 'static, Out: Send + 'static, S: State>(
    function: impl Fn(In, &StepContext, &Db, &mut S) -> Result<Option<Out>>,
) -> impl Processor<In = In, Out = Out, State = S> {
    Function::new(
        true,
        true,
        move |item: &mut Option<In>, call: &mut Call<'_, S>| {
            item.take().zip(call.db).map_or(Ok(None), |(item, db)| {
                function(item, call.context, db, call.state)
            })
        },
    )
}

/// As [`by_ref`], with the chunk's transaction and a state. What it does for an item that fails is
/// undone, and it may then be called again for the items near that one.
pub fn stateful_by_ref<In: Send + 'static, Out: Send + 'static, S: State>(
    function: impl Fn(&In, &StepContext, &Db, &mut S) -> Result<Option<Out>>,
) -> impl Processor<In = In, Out = Out, State = S> {
    Function::new(
        false,
        true,
        move |item: &mut Option<In>, call: &mut Call<'_, S>| {
            item.as_ref().zip(call.db).map_or(Ok(None), |(item, db)| {
                function(item, call.context, db, call.state)
            })
        },
    )
}

/// No function: the writer gets the items as they were read.
pub fn pass_through<T: Send + 'static>() -> impl Processor<In = T, Out = T, State = ()> {
    let mut function = Function::new(true, false, |item: &mut Option<T>, _: &mut Call<'_, ()>| {
        Ok(item.take())
    });
    function.traits.can_fail = false;
    function
}

struct Function<F, In, S> {
    function: F,
    traits: Traits,
    types: PhantomData<fn(In, S)>,
}

impl<F, In, S> Function<F, In, S> {
    fn new(consumes: bool, stateful: bool, function: F) -> Self {
        Self {
            function,
            traits: Traits {
                consumes,
                stateful,
                can_fail: true,
                max_workers: 1,
            },
            types: PhantomData,
        }
    }
}

impl<F, In: Send + 'static, Out: Send + 'static, S: State> Processor for Function<F, In, S>
where
    F: Fn(&mut Option<In>, &mut Call<'_, S>) -> Result<Option<Out>>,
{
    type In = In;
    type Out = Out;
    type State = S;

    fn traits(&self) -> Traits {
        self.traits
    }

    #[inline]
    fn process(
        &self,
        item: &mut Option<In>,
        call: &mut Call<'_, S>,
        emit: &mut impl FnMut(Out) -> Result<()>,
    ) -> Result<()> {
        // A stop does not cut this wait short, or the calls made so far in the chunk would be
        // repeated.
        if let Some(wait) = StepIdentity::of(call.context).next_turn() {
            std::thread::sleep(wait);
        }
        (self.function)(item, call)?.map_or(Ok(()), emit)
    }
}

/// A function followed by another, which gives any number of outputs for each of the first's.
pub(super) struct Chain<P, F> {
    pub first: P,
    pub next: F,
    pub can_fail: bool,
}

impl<P: Processor, F, Outputs> Processor for Chain<P, F>
where
    F: Fn(P::Out) -> Result<Outputs>,
    Outputs: IntoIterator<Item: Send + 'static>,
{
    type In = P::In;
    type Out = Outputs::Item;
    type State = P::State;

    fn traits(&self) -> Traits {
        let first = self.first.traits();
        Traits {
            can_fail: first.can_fail || self.can_fail,
            ..first
        }
    }

    #[inline]
    fn process(
        &self,
        item: &mut Option<P::In>,
        call: &mut Call<'_, P::State>,
        emit: &mut impl FnMut(Self::Out) -> Result<()>,
    ) -> Result<()> {
        self.first.process(item, call, &mut |output| {
            (self.next)(output)?.into_iter().try_for_each(&mut *emit)
        })
    }

    fn prepare(&self, items: &mut [Option<P::In>], ahead: &Ahead<'_>) -> Result<()> {
        self.first.prepare(items, ahead)
    }
}
