//! A step in partitions: one stored plan, and for each part a chunk step with its own checkpoint
//! and owner.

mod placement;
mod plan;
mod publish;

use std::path::Path;

use batch_core::error::{Context, Error, Failure, Result, fail};
use batch_core::item::Counts;
use batch_core::record::{Storable, stored};
pub(crate) use placement::{Assignment, Placement};
#[cfg(feature = "temporal")]
pub(crate) use placement::{Dispatcher, Order};
pub use plan::Plan;

use super::options::identity_options;
use super::run::{Ended, Environment, Runnable, StepRun};
use super::{Options, State, Step, StepReport};
use crate::repository::{Checkpoint, Status, StepFacts, StepRecord};

/// The most partitions that a step may have.
const MAX_PARTITIONS: usize = 10_000;

type Check<'a, S> = Box<dyn Fn(&StepReport<Vec<S>>) -> Result<()> + 'a>;

/// Runs a chunk step once for each part of a [`Plan`]: on local threads, or on other machines.
///
/// A restart runs only the partitions that did not complete, with their stored parts. The report
/// and the skip limit cover them all; the report's `state` has each partition's, in order.
///
/// ```
/// use batch_runtime::{prelude::*, testing::TestJob};
///
/// #[step(chunk = 100)]
/// fn add(n: u64, #[state] sum: &mut u64) { *sum += n }
///
/// let halves = Plan::of([(1, 50), (51, 100)]);
/// let step = Partitioned::new("add", halves, |(from, to)| add::step().read(IterReader::new(from..=to)).write(Discard));
/// assert_eq!(TestJob::new()?.run_step(step)?.state, [1275, 3775]);
/// # Ok::<(), Error>(())
/// ```
#[must_use = "a step does nothing until it is given to `job.run(..)`"]
pub struct Partitioned<'a, T, F, S> {
    options: Options,
    plan: Plan<'a, T>,
    build: F,
    checks: Vec<Check<'a, S>>,
}

impl<'a, T: Storable, F, S: State> Partitioned<'a, T, F, S> {
    /// A step whose partitions `build` makes from the parts of the plan. They are stored as
    /// `name#0`, `name#1` and so on.
    pub fn new<P: Step<Output = StepReport<S>>>(
        name: impl Into<String>,
        plan: Plan<'a, T>,
        build: F,
    ) -> Self
    where
        F: Fn(T) -> P + Sync,
    {
        let options = Options {
            partition_workers: Some(std::thread::available_parallelism().map_or(1, usize::from)),
            ..Options::new(name.into(), None)
        };
        Self {
            options,
            plan,
            build,
            checks: Vec::new(),
        }
    }

    /// How many partitions run at once on this machine. Default: its number of cores.
    pub fn workers(mut self, count: usize) -> Self {
        self.options.partition_workers = Some(count);
        self
    }

    /// Looks at the report of all partitions together. An error fails the step before any of their
    /// files is published; rows in a table are already committed by then.
    pub fn check(mut self, check: impl Fn(&StepReport<Vec<S>>) -> Result<()> + 'a) -> Self {
        self.checks.push(Box::new(check));
        self.options.is_checked_with_siblings = true;
        self
    }

    /// When the step completes, writes the skipped records of all partitions to this file.
    pub fn reject_file(mut self, path: impl AsRef<Path>) -> Self {
        self.options.reject_file = Some(path.as_ref().to_owned());
        self
    }

    identity_options!();
}

#[diagnostic::do_not_recommend]
impl<T: Storable, S: State, P: Step<Output = StepReport<S>>, F: Fn(T) -> P + Sync> Step
    for Partitioned<'_, T, F, S>
{
    type Output = StepReport<Vec<S>>;

    fn runnable(&mut self) -> &mut dyn Runnable {
        self
    }

    fn output(&self, _: Counts, state: &str) -> Result<Self::Output> {
        stored::from_text(state)
    }
}

impl<T: Storable, S: State, P: Step<Output = StepReport<S>>, F: Fn(T) -> P + Sync> Runnable
    for Partitioned<'_, T, F, S>
{
    fn options(&mut self) -> &mut Options {
        &mut self.options
    }

    fn execute(&mut self, run: &mut StepRun<'_>) -> Result<()> {
        if run.facts.plan.is_none() {
            let parts = (self.plan.make)(&run.environment.repository.database().connect()?)
                .context("cannot plan the partitions")?;
            if parts.len() > MAX_PARTITIONS {
                fail!(
                    "the plan has {} partitions, and a step may have {MAX_PARTITIONS}; put more in \
                     each",
                    parts.len()
                );
            }
            let parts = parts
                .iter()
                .map(stored::to_text)
                .collect::<Result<Vec<_>>>()?;
            if let Some(first) = parts.first() {
                let ends = (self.build)(stored::from_text(first)?)
                    .runnable()
                    .describe();
                run.refuse_if_renamed(&self.options, ends.clone())?;
                ends.map(|(input, _)| run.check_shared_input(&self.options, &input, true))
                    .transpose()?;
            }
            run.note(StepFacts {
                input: Some(format!("{} partitions", parts.len())),
                plan: Some(stored::to_text(&parts)?),
                ..run.facts.clone()
            })?;
        }
        let name = self.options.full_name();
        let partitions =
            PartitionSet::new(run.environment, &name, run.start.key, &run.facts, self)?;
        partitions.run_all(self.options.partition_workers.unwrap_or(1))?;

        let mut report = (Counts::default(), Vec::new());
        for checkpoint in partitions.checkpoints()? {
            report.0 += checkpoint.counts;
            report.1.push(stored::from_text::<S>(
                checkpoint.state.as_deref().unwrap_or_default(),
            )?);
        }
        partitions.check_total_skips(report.0)?;
        let report = StepReport::new(report.0, report.1);
        self.checks
            .iter()
            .try_for_each(|check| check(&report))
            .map_err(Failure::CheckFailed)?;
        partitions.publish()?;
        let done = Checkpoint {
            done: true,
            progress: Some(1.0),
            state: Some(stored::to_text(&report)?),
            ..Checkpoint::default()
        };
        run.with_ledger(None, |_, ledger| {
            ledger.db().begin(true);
            ledger.commit(&done, &[], None)
        })
    }

    fn execute_partition(
        &mut self,
        environment: &Environment,
        key: i64,
        index: usize,
    ) -> Result<()> {
        let name = self.options.full_name();
        let facts = environment.repository.step_facts(key)?;
        let partitions = PartitionSet::new(environment, &name, key, &facts, self)?;
        if index < partitions.parts.len() {
            partitions.run(index)
        } else {
            Ok(())
        }
    }
}

/// Builds the step of one stored part, and lends it out.
type WithPart<'a> =
    dyn Fn(&str, &mut dyn FnMut(&mut dyn Runnable) -> Result<()>) -> Result<()> + Sync + 'a;

/// The partitions of one step.
struct PartitionSet<'a> {
    environment: &'a Environment,
    name: &'a str,
    key: i64,
    options: &'a Options,
    parts: Vec<String>,
    with_part: Box<WithPart<'a>>,
}

impl<'a> PartitionSet<'a> {
    fn new<T: Storable, P: Step, S>(
        environment: &'a Environment,
        name: &'a str,
        key: i64,
        facts: &StepFacts,
        step: &'a Partitioned<'_, T, impl Fn(T) -> P + Sync, S>,
    ) -> Result<Self> {
        let Partitioned {
            options,
            plan,
            build,
            ..
        } = step;
        let parts = plan.parts_of(facts.plan.as_deref().context("the step has no plan yet")?)?;
        Ok(Self {
            environment,
            name,
            key,
            options,
            parts,
            with_part: Box::new(move |part, work| {
                let mut step = build(stored::from_text(part)?);
                let own = step.runnable().options();
                own.alias = Some(options.name.clone());
                own.is_checked_with_siblings = options.is_checked_with_siblings;
                own.reject_file = own
                    .reject_file
                    .take()
                    .or_else(|| options.reject_file.clone());
                work(step.runnable())
            }),
        })
    }

    fn name_of(&self, index: usize) -> String {
        format!("{}#{index}", self.name)
    }

    fn run(&self, index: usize) -> Result<()> {
        let ran = (self.with_part)(&self.parts[index], &mut |step| {
            let options = step.options();
            options.listeners = self.options.listeners.and(&options.listeners);
            options.rerun = false;
            match self
                .environment
                .run_as(&self.name_of(index), Some(self.key), step, false)?
            {
                Ended::Completed(_) => Ok(()),
                Ended::Tolerated(failure) => Err(Error::from(failure)),
            }
        });
        ran.with_context(|| format!("partition {index}"))
    }

    /// Every partition's final checkpoint, or why one has none.
    fn checkpoints(&self) -> Result<Vec<Checkpoint>> {
        let repository = &self.environment.repository;
        let checkpoint = |index| match self
            .environment
            .record_of(&self.name_of(index), Some(self.key))?
        {
            Some(record) if record.status == Status::Completed => repository.checkpoint(record.key),
            Some(StepRecord {
                error: Some(error), ..
            }) => Err(Error::msg(format_args!("partition {index}: {error}"))),
            _ => self
                .environment
                .stop
                .check()
                .and(Err(Error::msg(format_args!(
                    "no worker completed partition {index}"
                )))),
        };
        (0..self.parts.len()).map(checkpoint).collect()
    }

    fn check_total_skips(&self, counts: Counts) -> Result<()> {
        self.parts.first().map_or(Ok(()), |part| {
            (self.with_part)(part, &mut |step| {
                self.environment.settings.apply(step.options())?;
                step.options().check_total_skips(counts)
            })
        })
    }
}
