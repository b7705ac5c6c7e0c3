//! Before and after the loop: opening at the checkpoint, and checking, sealing and publishing.

use std::cell::Cell;
use std::time::Instant;

use super::sizing::Sizer;
use super::skipping::ReadErrors;
use super::stages::{Feed, Fill};
use super::{ChunkLoop, ChunkSize, Exit, Pace, Records, Skipped, Stages, Supply};
use crate::error::{Context, Failure, Result, fail};
use crate::fault::Errors;
use crate::item::{Effects, ReadSetup, StepContext, Summary, TailLost, WriteSetup};
use crate::repository::{Checkpoint, Ledger, Recovered, StepFacts};
use crate::step::Options;
use crate::step::builder::Check;
use crate::step::run::{Environment, StepRun};

pub(in crate::step) fn execute(
    feed: &mut dyn Feed,
    mut stages: Stages<'_>,
    checks: &[Box<Check<'_>>],
    options: &Options,
    run: &mut StepRun<'_>,
) -> Result<()> {
    validate(options, &stages)?;
    let database = match (stages.sink.database()?, options.database.as_deref()) {
        (Some(of_writer), Some(of_step)) if of_writer != of_step => {
            fail!("the step and its writer name different databases; name one")
        }
        (of_writer, of_step) => of_writer.or(of_step).map(ToOwned::to_owned),
    };
    run.with_ledger(database.as_deref(), |run, ledger| {
        let (retry, started) = (run.retry.clone(), Instant::now());
        let mut attempts = retry.attempts();
        let sizer = Sizer::new(options.chunk.unwrap_or(ChunkSize::Auto), options.workers);
        open(feed, &mut stages, options, run, ledger)?;
        while !ledger.last().done {
            let (stages_now, context) =
                (Stages { transform: &mut *stages.transform, sink: &mut *stages.sink }, run.context.clone());
            let (access, skipped, pace) = (feed.access(), Skipped::default(), Pace::new());
            let mut chunks = ChunkLoop {
                stages: stages_now,
                ledger,
                run,
                options,
                access,
                context,
                skipped,
                late_failure: None,
                pace,
                started,
            };
            match Supply::with(feed, options, &sizer, |supply| {
                // The reading thread is waited for next, and may itself be waiting for the transaction's lock.
                Failure::catch(|| chunks.run(supply, &mut attempts)).inspect_err(|_| chunks.ledger.db().rollback())
            })
            .inspect_err(|_| chunks.flush_output())?
            {
                Exit::Finished => chunks.seal(checks)?,
                Exit::Rewind => {}
            }
            while !ledger.last().done
                && let Err(error) = open(feed, &mut stages, options, run, ledger)
            {
                run.recover(ledger, &mut attempts, error)?;
            }
        }
        stages.sink.publish()
    })?;
    let Environment { repository, owner, dry_run, .. } = run.environment;
    match &options.reject_file {
        Some(path) if !dry_run => {
            repository.export_skips_to(owner.execution, Some(run.context.step_name()), None, path).map(drop)
        }
        _ => Ok(()),
    }
}

fn validate(options: &Options, stages: &Stages<'_>) -> Result<()> {
    let nature = stages.transform.nature();
    if !options.chunk.is_some_and(ChunkSize::is_valid) {
        fail!("the chunk size must be from 1 to {}", ChunkSize::MAX);
    }
    if options.skip.is_some() != options.skip_limit.is_some() {
        fail!("`skip` and `skip_limit` go together; give both or neither");
    }
    if nature.consumes && ((options.retries && nature.can_fail) || (nature.stateful && options.is_tolerant())) {
        fail!(
            "its function takes the item by value, so it cannot be called twice as `retry` or `skip` needs here; put them in #[step(..)], or build it with `by_ref`"
        );
    }
    match options.workers {
        Some(_) if nature.stateful => {
            fail!("a function that takes `&Db` or a state handles one item at a time, so it cannot have threads")
        }
        Some(count) if !(1..=nature.most_workers).contains(&count) => {
            fail!("its function can work on 1 to {} items at once, not {count}", nature.most_workers)
        }
        _ => {}
    }
    if options.sensitive && options.reject_file.is_some() {
        fail!("a sensitive step keeps no original text, so it cannot write a reject file");
    }
    Ok(())
}

impl Stages<'_> {
    /// Puts the state and the writer back to the last checkpoint.
    pub(super) fn restore(&mut self, ledger: &Ledger<'_>, context: &StepContext) -> Result<()> {
        self.transform.load(ledger.last().state.as_deref()).context("cannot restore the step's state")?;
        let setup = WriteSetup { context, db: ledger.db(), state: self.transform.state().type_id() };
        self.sink.open(ledger.last().writer.as_deref(), &setup)
    }
}

fn open(
    feed: &mut dyn Feed,
    stages: &mut Stages<'_>,
    options: &Options,
    run: &mut StepRun<'_>,
    ledger: &mut Ledger<'_>,
) -> Result<()> {
    let (input, output) = (feed.describe(), stages.sink.describe());
    let resuming = ledger.last().commits > 0 || ledger.last().done;
    let by_record = resuming && options.resume_by_record;
    if resuming {
        let kept = [("read", &run.facts.input, &input, by_record), ("wrote to", &run.facts.output, &output, false)];
        for (did, before, now, may_change) in kept {
            if let Some(before) = before.as_ref().filter(|before| *before != now && !may_change) {
                fail!(
                    "it is half done and {did} {before}, but now has {now}; change that back, or begin again with --new-instance"
                );
            }
        }
        // The writer comes first, since an output that lost its tail moves the checkpoint back.
        while let Err(error) = stages.restore(ledger, &run.context) {
            if !error.is::<TailLost>() || !ledger.fall_back()? {
                return Err(error);
            }
        }
        if ledger.last().done {
            return Ok(());
        }
    }

    let Environment { repository, owner, databases, .. } = run.environment;
    let series = Cell::new(run.facts.series.clone());
    let previous = &|name: &str| {
        series.set(Some(name.to_owned()));
        repository.previous_position(&owner.job, run.context.step_name(), name)
    };
    let already_read = ledger.last().counts.read;
    let plan = run.facts.plan.clone().filter(|_| resuming && run.facts.input.as_ref() == Some(&input));
    let mut setup = ReadSetup {
        context: &run.context,
        databases,
        target: ledger.db().database(),
        keeps_text: options.keeps_text(),
        plan,
        already_read,
        previous,
    };
    feed.open(ledger.last().reader.as_deref().filter(|_| !by_record), &mut setup)?;
    let plan = setup.plan;
    if by_record {
        pass_over(feed, options, already_read)?;
    }

    run.note(StepFacts { input: Some(input), output: Some(output), plan, series: series.take(), ..run.facts.clone() })?;
    if resuming { Ok(()) } else { stages.restore(ledger, &run.context) }
}

/// Reads and drops the records that have been committed, good or bad.
fn pass_over(feed: &mut dyn Feed, options: &Options, records: u64) -> Result<()> {
    let lenient = Options { skip: Some(std::sync::Arc::new(Errors::any())), ..options.clone() };
    let (mut chunk, mut errors, mut passed) = (Records::default(), ReadErrors::new(&lenient), 0);
    while passed < records && !chunk.is_last {
        chunk.clear();
        feed.fill(
            &mut chunk,
            &Fill { records: (records - passed).min(1000) as usize, bytes: 1 << 20, keep_text: false, decode: true },
            &mut errors,
        )?;
        errors.end_chunk(chunk.len());
        chunk
            .unreadable
            .drain(..)
            .try_for_each(|(_, error)| if error.is_of_one_item() { Ok(()) } else { Err(error) })?;
        passed += chunk.origins.records;
    }
    if passed != records {
        fail!(
            "cannot go on after record {records}: the input now has {} there",
            if passed < records { "no record" } else { "the middle of a group" }
        );
    }
    Ok(())
}

impl ChunkLoop<'_, '_> {
    /// Checks the whole, lets the writer finish, and commits that only publishing is left.
    fn seal(&mut self, checks: &[Box<Check<'_>>]) -> Result<()> {
        let (last, state) = (self.ledger.last().clone(), self.stages.transform.state());
        if self.run.start.parent.is_none() {
            self.options.check_total_skips(last.counts)?;
        }
        checks
            .iter()
            .try_for_each(|check| check(last.counts, state))
            .map_err(Failure::CheckFailed)
            .inspect_err(|_| self.flush_output())?;
        self.stages.sink.finish(&Summary {
            counts: last.counts,
            state: self.stages.transform.state(),
            db: self.ledger.db(),
        })?;
        let sealed = Checkpoint {
            done: true,
            timings: self.timings(),
            progress: Some(1.0),
            reader: self.pace.final_position.take(),
            writer: Some(self.stages.sink.checkpoint(true)?),
            state: Some(self.stages.transform.save(true)?),
            fallback: None,
            ..last
        };
        let mut attempts = self.run.retry.attempts();
        loop {
            self.ledger.db().begin(true);
            let Err(error) = self.ledger.commit(&sealed, &[], None) else { return Ok(()) };
            if self.run.recover(self.ledger, &mut attempts, error)? != Recovered::NotCommitted {
                return Ok(());
            }
        }
    }

    /// On the way out of a failed or stopped step. If this fails too, the fallback checkpoint still holds.
    fn flush_output(&mut self) {
        if self.stages.sink.effects() == Effects::Staged && self.ledger.last().fallback.is_some() {
            let _ = self.stages.sink.checkpoint(true);
        }
    }
}
