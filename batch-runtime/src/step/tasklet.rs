use std::sync::PoisonError;
use std::time::Instant;

use batch_core::db::Db;
use batch_core::engine::StepIdentity;
use batch_core::error::{Result, fail};
use batch_core::item::{Counts, StepContext};
use batch_core::record::{Storable, stored};

use super::options::{identity_options, work_options};
use super::run::{Runnable, StepRun};
use super::{Options, Progress, State, Step};
use crate::repository::{Checkpoint, Ledger, Recovered};

/// Whether a repeating tasklet has more to do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use]
pub enum Repeat {
    /// Commit this round, and run another.
    Continue,
    /// Commit this round, and end the step.
    Finished,
}

/// One round: from the stored state to the next.
type Round<'a> = dyn FnMut(&Db, &StepContext, Option<&str>) -> Result<(String, Repeat)> + 'a;

/// A step that is one function call in one transaction, or a call that repeats. It is what
/// `#[step]` without `chunk` builds.
///
/// ```
/// use batch_runtime::{prelude::*, testing::TestJob};
///
/// let count_to_three = Tasklet::repeat("count", |_db, _context, count: &mut u32| {
///     *count += 1;
///     Ok(if *count < 3 { Repeat::Continue } else { Repeat::Finished })
/// });
/// assert_eq!(TestJob::new()?.run_step(count_to_three)?, 3);
/// # Ok::<(), Error>(())
/// ```
#[must_use = "a step does nothing until it is given to `job.run(..)`"]
pub struct Tasklet<'a, T = ()> {
    options: Options,
    round: Box<Round<'a>>,
    repeatable: bool,
    has_rounds: bool,
    /// Kept here so that a value which cannot be stored is one compile error, and not another at
    /// `job.run`.
    output: fn(&str) -> Result<T>,
}

impl<'a> Tasklet<'a> {
    /// Calls the function once. Its value commits with its work on the database, and `job.run`
    /// returns it.
    pub fn new<T: Storable>(
        name: impl Into<String>,
        function: impl FnOnce(&Db, &StepContext) -> Result<T> + 'a,
    ) -> Tasklet<'a, T> {
        let mut function = Some(function);
        let once = Self::retryable(name, move |db, context| match function.take() {
            Some(function) => function(db, context),
            None => fail!("this tasklet cannot be called again"),
        });
        Tasklet {
            repeatable: false,
            ..once
        }
    }

    /// As [`new`](Self::new), for a function that [`retry`](Self::retry) may call again.
    pub fn retryable<T: Storable>(
        name: impl Into<String>,
        mut function: impl FnMut(&Db, &StepContext) -> Result<T> + 'a,
    ) -> Tasklet<'a, T> {
        Tasklet::of_rounds(name.into(), move |db, context, _| {
            Ok((checked(&function(db, context)?)?, Repeat::Finished))
        })
    }

    /// Calls the function until it says it is finished, with a transaction and a checkpoint each
    /// round. `job.run` returns the last state.
    pub fn repeat<S: State>(
        name: impl Into<String>,
        mut function: impl FnMut(&Db, &StepContext, &mut S) -> Result<Repeat> + 'a,
    ) -> Tasklet<'a, S> {
        let rounds = Tasklet::of_rounds(name.into(), move |db, context, before| {
            let mut state = before
                .map(stored::from_text)
                .transpose()?
                .unwrap_or_default();
            let repeat = function(db, context, &mut state)?;
            Ok((checked(&state)?, repeat))
        });
        Tasklet {
            has_rounds: true,
            ..rounds
        }
    }
}

impl<'a, T> Tasklet<'a, T> {
    fn of_rounds(
        name: String,
        round: impl FnMut(&Db, &StepContext, Option<&str>) -> Result<(String, Repeat)> + 'a,
    ) -> Self
    where
        T: Storable,
    {
        Self {
            options: Options::new(name, None),
            round: Box::new(round),
            repeatable: true,
            has_rounds: false,
            output: stored::from_text,
        }
    }

    /// Says that the function uses neither the database nor the context. If it also returns
    /// nothing, it can only act outside, so a dry run leaves it out. `#[step]` adds this where it
    /// applies.
    pub fn outside_only(mut self) -> Self {
        self.options.only_acts_outside = std::any::type_name::<T>() == "()";
        self
    }

    identity_options!();
    work_options!();
}

/// A value that would not come back must fail its step before the step's work commits.
fn checked<T: Storable>(value: &T) -> Result<String> {
    let text = stored::to_text(value)?;
    stored::from_text::<T>(&text).map(|_| text)
}

#[diagnostic::do_not_recommend]
impl<T> Step for Tasklet<'_, T> {
    type Output = T;

    fn runnable(&mut self) -> &mut dyn Runnable {
        self
    }

    fn output(&self, _: Counts, state: &str) -> Result<T> {
        (self.output)(state)
    }
}

impl<T> Runnable for Tasklet<'_, T> {
    fn options(&mut self) -> &mut Options {
        &mut self.options
    }

    fn execute(&mut self, run: &mut StepRun<'_>) -> Result<()> {
        if self.options.retries && !self.repeatable {
            fail!("a tasklet that retries must be built with `Tasklet::retryable`");
        }
        if self.has_rounds
            && run.facts.target.is_none()
            && run
                .environment
                .repository
                .checkpoint(run.start.key)?
                .commits
                == 0
        {
            run.refuse_if_renamed(&self.options, None)?;
        }
        if self.options.only_acts_outside && run.environment.dry_run {
            run.environment
                .not_run
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .push(self.options.full_name());
            self.round = Box::new(|_, _, _| Ok((stored::to_text(&())?, Repeat::Finished)));
        }
        run.environment
            .allowing_changes(|| execute(&mut *self.round, &self.options, run))
    }
}

fn execute(round: &mut Round<'_>, options: &Options, run: &mut StepRun<'_>) -> Result<()> {
    run.with_ledger(options.database.as_deref(), |run, ledger| {
        while !ledger.last().done {
            run.environment.stop.check()?;
            let mut attempts = run.retry.attempts();
            let mut context = run.context.clone();
            let started = Instant::now();
            context.set_record_number(ledger.last().commits + 1);
            while let Err(error) = run_round(round, &context, ledger) {
                if run.recover(ledger, &mut attempts, error)? == Recovered::Committed {
                    break;
                }
                context.set_attempt(context.attempt() + 1);
            }
            run.announce(&Progress {
                chunk: Counts::default(),
                total: Counts::default(),
                fraction: None,
                elapsed: started.elapsed(),
            });
        }
        Ok(())
    })
}

fn run_round(round: &mut Round<'_>, context: &StepContext, ledger: &mut Ledger<'_>) -> Result<()> {
    context
        .stop_signal()
        .sleep(StepIdentity::of(context).next_turn().unwrap_or_default())?;
    let mut next = ledger.last().clone();
    let started = Instant::now();
    ledger.db().begin(true);
    let (state, repeat) = round(ledger.db(), context, next.state.as_deref())?;
    next.timings.process_micros += started.elapsed().as_micros() as u64;
    ledger.commit(
        &Checkpoint {
            commits: next.commits + 1,
            done: repeat == Repeat::Finished,
            state: Some(state),
            ..next
        },
        &[],
        None,
    )
}
