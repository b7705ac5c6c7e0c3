//! Going back to a checkpoint, and making sure that what lies before it is what was read.

use std::io::Write;

use batch_core::error::{Context, Remedy, Result, fail};
use batch_core::file::{Cursor, Format, Position};
use batch_core::item::ReadSetup;
use batch_core::record::Undecoded;

use super::{FileReader, or_bad_record};

impl<T, C: Cursor, F: Format<T, Cursor = C>> FileReader<F, T, C> {
    /// Moves the reader from the start of its first file to a checkpoint.
    pub(super) fn resume(&mut self, at: &Position, setup: &ReadSetup<'_>) -> Result<()> {
        let step = setup.context().step_name();
        if self.position().has_parts() && !at.has_parts() {
            return self.resume_by_record(at, setup.already_read(), step);
        }
        while self.open.as_ref().is_some_and(|open| open.index < at.file) {
            self.next_file()?;
        }
        if self.open.is_none() && self.position().matches(at) {
            return Ok(());
        }
        let open = self.open.as_mut().context(
            "a file has changed in the part that is already committed; put it back as it was",
        )?;
        let name = open.source.name.clone();
        let is_regular = open.is_regular;
        open.cursor
            .advance_to(at)
            .with_context(|| format!("cannot read {name}"))?;
        if self.position().matches(at) {
            return Ok(());
        }
        let line = at.line;
        let change = match (is_regular, at.file) {
            (false, _) => format!(
                "{name} cannot be read again, and what it gives now is not what was committed up \
                 to line {line}"
            ),
            (_, 0) => format!(
                "{name} has changed before line {line}, in the part that is already committed"
            ),
            (_, _) => format!(
                "{name} before line {line}, or a file before it, has changed in the part that is \
                 already committed"
            ),
        };
        fail!(
            "{change}. The ways forward:\n  \
             - put that part back as it was, and launch the job again; the rest may be changed \
             freely\n  \
             - go on by record number, with {by_record}; rows already written or skipped are not \
             read again, even if fixed\n  \
             - begin again from the first row, with {new_instance}; what was written so far stays",
            by_record = Remedy::Set(format!("{step}.resume=record")),
            new_instance = Remedy::NewInstance
        )
    }

    /// Format version 1 kept an offset into a text that it made of a workbook or a Parquet file. Of
    /// that only the line still has a meaning, and it must agree with the count of records.
    fn resume_by_record(&mut self, at: &Position, records: u64, step: &str) -> Result<()> {
        self.enter_slice()?;
        let mut passed = 0;
        while passed < records && self.pass_record()? {
            passed += 1;
        }
        let here = self.position();
        let is_there = (here.file, here.line) == (at.file, at.line);
        // At the end of the input, the stored line is past any empty rows.
        let is_at_end =
            !is_there && (here.file, here.line) < (at.file, at.line) && !self.pass_record()?;
        if passed < records || !(is_there || is_at_end) {
            fail!(
                "an earlier release read {records} records, up to line {}, and the input no \
                 longer agrees with that; go on by record number all the same with {by_record}, \
                 or begin again with {new_instance}",
                at.line,
                by_record = Remedy::Set(format!("{step}.resume=record")),
                new_instance = Remedy::NewInstance
            );
        }
        self.warn_unverified(step);
        Ok(())
    }

    /// Passes over one record, good or bad, or at the end gives false.
    fn pass_record(&mut self) -> Result<bool> {
        or_bad_record(self.find(&mut Undecoded::default()))
    }

    pub(super) fn warn_unverified(&mut self, step: &str) {
        if std::mem::replace(&mut self.has_warned, true) {
            return;
        }
        let message = format!(
            "step `{step}` goes on by record number; an earlier release began it, so the part \
             already read cannot be verified"
        );
        // Most batch programs have no subscriber, and this must be seen.
        if tracing::enabled!(tracing::Level::WARN) {
            tracing::warn!("{message}");
        } else {
            let _ = writeln!(std::io::stderr(), "warning: {message}");
        }
    }
}
