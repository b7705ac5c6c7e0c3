//! Before and after the loop: opening at the checkpoint, and checking, sealing and publishing.

use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use batch_core::db::{Db, OpenMode};
use batch_core::engine::{Fill, ReadEnvironment, Remembered, StepIdentity};
use batch_core::error::{Context, Failure, Remedy, Result, Transient, fail};
use batch_core::item::{Effects, ReadSetup, StepContext, Summary, TailLost, WriteSetup};
use batch_core::path;

use super::sizing::Sizer;
use super::source::ReadErrors;
use super::stages::DynReader;
use super::{ChunkLoop, ChunkSize, ChunkSource, CommitState, Exit, Records, Skipped, Stages};
use crate::fault::Errors;
use crate::repository::{Checkpoint, Ledger, Owner, Recovered, StepFacts};
use crate::step::Options;
use crate::step::builder::Check;
use crate::step::run::{Environment, StepRun};

pub(in crate::step) fn execute(
    reader: &mut dyn DynReader,
    mut stages: Stages<'_>,
    checks: &[Box<Check<'_>>],
    options: &Options,
    run: &mut StepRun<'_>,
) -> Result<()> {
    validate(options, &stages)?;
    if run.start.parent.is_none() {
        let is_first_start = run.facts.output.is_none();
        if is_first_start {
            run.refuse_if_renamed(options, Some((reader.describe(), stages.sink.describe())))?;
        }
        run.check_shared_input(options, &reader.describe(), is_first_start)?;
    }
    let mut is_reader_open = false;
    let outcome = run.with_ledger(stages.database(options)?.as_deref(), |run, ledger| {
        let retry = run.retry.clone();
        let started = Instant::now();
        let mut attempts = retry.attempts();
        let sizer = Sizer::new(options.chunk.unwrap_or(ChunkSize::Auto), options.workers);
        is_reader_open = !ledger.last().done;
        while let Err(error) = open(reader, &mut stages, options, run, ledger) {
            if !error.is::<Transient>() {
                return Err(error);
            }
            run.recover(ledger, &mut attempts, error)?;
        }
        while !ledger.last().done {
            let mut chunks = ChunkLoop {
                stages: Stages {
                    transform: &mut *stages.transform,
                    sink: &mut *stages.sink,
                },
                ledger,
                run,
                options,
                access: reader.access(),
                context: run.context.clone(),
                skipped: Skipped::default(),
                commit_state: CommitState::new(),
                started,
            };
            let exit = ChunkSource::with(reader, options, &sizer, |source| {
                // The reading thread is waited for next, and may itself be waiting for the
                // transaction's lock.
                Failure::catch(|| chunks.run_verified(source, &mut attempts))
                    .inspect_err(|_| chunks.ledger.db().rollback())
            });
            if let Exit::Finished = exit.inspect_err(|_| chunks.flush_output())? {
                reader
                    .close()
                    .context("cannot close the reader")
                    .inspect_err(|_| chunks.flush_output())?;
                is_reader_open = false;
                chunks.seal(checks)?;
            }
            is_reader_open |= !ledger.last().done;
            while !ledger.last().done
                && let Err(error) = open(reader, &mut stages, options, run, ledger)
            {
                run.recover(ledger, &mut attempts, error)?;
            }
        }
        // The whole step may still fail its check, or find two partitions aimed at one file.
        if run.start.parent.is_some()
            && (options.is_checked_with_siblings || !run.outputs.is_empty())
        {
            return run.note(StepFacts {
                unpublished: true,
                ..run.facts.clone()
            });
        }
        run.environment.allowing_changes(|| stages.sink.publish())?;
        run.outputs.check_published()
    });
    if outcome.is_err() {
        stages.sink.abort();
        // The step's own error is the one to report.
        let _ = is_reader_open.then(|| reader.close());
    }
    outcome?;
    match &options.reject_file {
        Some(path) if run.start.parent.is_none() => run
            .environment
            .write_rejects(&[run.context.step_name().to_owned()], path),
        _ => Ok(()),
    }
}

fn validate(options: &Options, stages: &Stages<'_>) -> Result<()> {
    let traits = stages.transform.traits();
    if !options.chunk.is_some_and(ChunkSize::is_valid) {
        fail!("the chunk size must be from 1 to {}", ChunkSize::MAX);
    }
    if options.skip.is_some() != options.skip_limit.is_some() {
        fail!("`skip` and `skip_limit` go together; give both or neither");
    }
    if traits.consumes
        && ((options.retries && traits.can_fail) || (traits.stateful && options.is_tolerant()))
    {
        fail!(
            "its function takes the item by value, so it cannot be called twice as `retry` or \
             `skip` needs here; put them in #[step(..)], or build it with `by_ref`"
        );
    }
    match options.workers {
        Some(_) if traits.stateful => {
            fail!(
                "a function that takes `&Db` or a state handles one item at a time, so it cannot \
                 have threads"
            )
        }
        Some(count) if !(1..=traits.max_workers).contains(&count) => {
            fail!(
                "its function can work on 1 to {} items at once, not {count}",
                traits.max_workers
            )
        }
        _ => {}
    }
    if options.sensitive && options.reject_file.is_some() {
        fail!("a sensitive step keeps no original text, so it cannot write a reject file");
    }
    Ok(())
}

impl Stages<'_> {
    /// Opens the writer of a partition that has ended, which checks its output, and publishes that
    /// if asked to.
    pub(in crate::step) fn reopen_finished(
        &mut self,
        options: &Options,
        environment: &Environment,
        context: &StepContext,
        publish: bool,
    ) -> Result<()> {
        let checkpoint = environment
            .repository
            .checkpoint(StepIdentity::of(context).key)?;
        let db = environment
            .databases
            .get(self.database(options)?.as_deref(), OpenMode::Create)?
            .connect()?;
        self.open_at(&checkpoint, &db, options, context)?;
        if publish { self.sink.publish() } else { Ok(()) }
    }

    /// Where the step's transaction is, if not in the repository's database.
    fn database(&self, options: &Options) -> Result<Option<PathBuf>> {
        match (self.sink.database()?, options.database.as_deref()) {
            (Some(of_writer), Some(of_step)) if of_writer != of_step => {
                fail!("the step and its writer name different databases; name one")
            }
            (of_writer, of_step) => Ok(of_writer.or(of_step).map(ToOwned::to_owned)),
        }
    }

    /// Puts the state and the writer back to the last checkpoint.
    pub(super) fn restore(
        &mut self,
        ledger: &Ledger<'_>,
        options: &Options,
        context: &StepContext,
    ) -> Result<()> {
        self.open_at(ledger.last(), ledger.db(), options, context)
    }

    fn open_at(
        &mut self,
        checkpoint: &Checkpoint,
        db: &Db,
        options: &Options,
        context: &StepContext,
    ) -> Result<()> {
        let location = self.database(options)?;
        self.transform
            .load(checkpoint.state.as_deref())
            .context("cannot restore the step's state")?;
        let setup = WriteSetup::new(
            context,
            db,
            location.as_deref(),
            self.transform.state().type_id(),
        )?;
        self.sink.open(checkpoint.writer.as_deref(), &setup)
    }
}

fn open(
    reader: &mut dyn DynReader,
    stages: &mut Stages<'_>,
    options: &Options,
    run: &mut StepRun<'_>,
    ledger: &mut Ledger<'_>,
) -> Result<()> {
    let Owner { secrets, links, .. } = &run.environment.owner;
    let input = secrets.mask(&reader.describe());
    let output = secrets.mask(&stages.sink.describe());
    let resuming = ledger.last().commits > 0 || ledger.last().done;
    let by_record = resuming && options.resume_by_record;
    if resuming {
        let kept = [
            ("read", &run.facts.input, &input, by_record),
            ("wrote to", &run.facts.output, &output, false),
        ];
        for (did, before, now, may_change) in kept {
            if let Some(before) = before
                .as_ref()
                .map(|before| secrets.mask(before))
                .filter(|before| !is_same_place(before, now, links) && !may_change)
            {
                fail!(
                    "it is half done and {did} {before}, but now has {now}; change that back, or \
                     begin again with {new_instance}",
                    new_instance = Remedy::NewInstance
                );
            }
        }
        // The writer comes first, since an output that lost its tail moves the checkpoint back.
        while let Err(error) = stages.restore(ledger, options, &run.context) {
            if !error.is::<TailLost>() || !ledger.fall_back()? {
                return Err(error);
            }
        }
        if ledger.last().done {
            return Ok(());
        }
    }

    let Environment {
        repository,
        owner,
        databases,
        ..
    } = run.environment;
    let series = Cell::new(run.facts.series.clone());
    let previous = &|name: &str| {
        let stored = secrets.conceal(name);
        series.set(Some(stored.clone()));
        repository.previous_position(&owner.job, run.context.step_name(), [&stored, name])
    };
    let already_read = ledger.last().counts.read;
    let mut remembered = Remembered::default();
    if resuming
        && run
            .facts
            .input
            .as_ref()
            .is_some_and(|before| is_same_place(&secrets.mask(before), &input, links))
    {
        remembered.values = run.facts.remembered.clone().unwrap_or_default();
        remembered.unnamed.clone_from(&run.facts.plan);
    }
    let mut setup = ReadSetup::from(ReadEnvironment {
        context: &run.context,
        databases,
        target: ledger.db().database(),
        keeps_text: options.keeps_text(),
        remembered: &mut remembered,
        already_read,
        previous,
    });
    reader
        .open(
            ledger.last().reader.as_deref().filter(|_| !by_record),
            &mut setup,
        )
        .map_err(|error| options.redact(error))?;
    let Remembered {
        values,
        unnamed: plan,
        ..
    } = remembered;
    if by_record {
        pass_over(reader, options, already_read).map_err(|error| options.redact(error))?;
    }

    run.note(StepFacts {
        input: Some(input),
        output: Some(output),
        plan,
        remembered: Some(values).filter(|values| !values.is_empty()),
        series: series.take(),
        ..run.facts.clone()
    })?;
    if resuming {
        Ok(())
    } else {
        stages.restore(ledger, options, &run.context)
    }
}

/// Whether two descriptions are equal, or are paths that lead to one file, or did at the first
/// launch.
fn is_same_place(before: &str, now: &str, links: &[(String, String)]) -> bool {
    let resolved = |text: &str| {
        Some(Path::new(text))
            .filter(|path| path.is_absolute())
            .map(path::resolve)
    };
    let first = links
        .iter()
        .find(|(link, _)| link == before)
        .map_or(before, |(_, file)| file);
    before == now || resolved(first).is_some_and(|first| Some(first) == resolved(now))
}

/// Reads and drops the records that have been committed, good or bad.
fn pass_over(reader: &mut dyn DynReader, options: &Options, records: u64) -> Result<()> {
    let lenient = Options {
        skip: Some(Arc::new(Errors::any())),
        ..options.clone()
    };
    let mut chunk = Records::default();
    let mut errors = ReadErrors::new(&lenient);
    let mut passed = 0;
    while passed < records && !chunk.is_last {
        chunk.clear();
        reader.fill(
            &mut chunk,
            &Fill {
                records: (records - passed).min(1000) as usize,
                bytes: 1 << 20,
                keep_text: false,
                decode: true,
            },
            &mut errors,
        )?;
        chunk.interruption.take().map_or(Ok(()), Err)?;
        chunk.unreadable.drain(..).try_for_each(|(_, error)| {
            if error.is_of_one_item() {
                Ok(())
            } else {
                Err(error)
            }
        })?;
        passed += chunk.origins.records;
    }
    if passed != records {
        fail!(
            "cannot go on after record {records}: the input now has {} there",
            if passed < records {
                "no record"
            } else {
                "the middle of a group"
            }
        );
    }
    Ok(())
}

impl ChunkLoop<'_, '_> {
    /// Checks the whole, lets the writer finish, and commits that only publishing is left.
    fn seal(&mut self, checks: &[Box<Check<'_>>]) -> Result<()> {
        let last = self.ledger.last().clone();
        let state = self.stages.transform.state();
        if self.run.start.parent.is_none() {
            self.options.check_total_skips(last.counts)?;
        }
        checks
            .iter()
            .try_for_each(|check| check(last.counts, state))
            .map_err(Failure::CheckFailed)
            .inspect_err(|_| self.flush_output())?;
        self.stages.sink.finish(&Summary::new(
            last.counts,
            self.stages.transform.state(),
            self.ledger.db(),
        ))?;
        let sealed = Checkpoint {
            done: true,
            ignored: Checkpoint::text_of(&self.commit_state.final_ignored)?,
            timings: self.timings(),
            progress: Some(1.0),
            reader: self.commit_state.final_position.take(),
            writer: Some(self.stages.sink.checkpoint(true)?),
            state: Some(self.stages.transform.save(true)?),
            fallback: None,
            ..last
        };
        let mut attempts = self.run.retry.attempts();
        loop {
            self.ledger.db().begin(true);
            let Err(error) = self.ledger.commit(&sealed, &[], None) else {
                return Ok(());
            };
            if self.run.recover(self.ledger, &mut attempts, error)? != Recovered::NotCommitted {
                return Ok(());
            }
        }
    }

    /// On the way out of a failed or stopped step. If this fails too, the fallback checkpoint still
    /// holds.
    fn flush_output(&mut self) {
        if self.stages.sink.effects() == Effects::Staged && self.ledger.last().fallback.is_some() {
            let _ = self.stages.sink.checkpoint(true);
        }
    }
}
