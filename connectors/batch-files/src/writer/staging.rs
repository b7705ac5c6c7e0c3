//! The hidden files of one output, from the first byte until they are complete.

use std::io::{BufWriter, Read, Write};
use std::path::PathBuf;

use batch_core::error::{Context, Result, fail};
use batch_core::file::Converter;
use batch_core::item::{OutputClaim, TailLost};
use batch_core::store::{ObjectReader, Store};
use serde::{Deserialize, Serialize};

use super::names::{Hidden, MAX_FILES, Names};
use super::partial::{Extent, Partial};

/// How far a file writer has got.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct OutputCheckpoint {
    /// The files that the index does not list. Once sealed, all of them, as they will be published.
    pub(super) files: Vec<Extent>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) index: Option<Extent>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) columns: Vec<String>,
    /// Whether the files are complete, and only have to be renamed.
    pub(super) sealed: bool,
    /// The start of the step whose names the files have. Format version 1 has none.
    #[serde(default)]
    pub(super) generation: u32,
    /// The options that shaped what has been written.
    #[serde(default)]
    pub(super) options: String,
    /// Whether release 0.1.0 began it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_from_version_1: bool,
    /// Of the last file, if its footer wants them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) totals: Option<String>,
}

/// A line of the index: a file that rollover has ended.
#[derive(Serialize, Deserialize)]
struct Listed {
    #[serde(flatten)]
    extent: Extent,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    totals: Option<String>,
}

pub(super) struct Staging {
    pub names: Names,
    pub claim: OutputClaim,
    pub progress: OutputCheckpoint,
    /// The files before the current one.
    full: Vec<Listed>,
    current: Option<Partial>,
    index: Option<Partial>,
    /// Whether a checkpoint may refer to the files.
    is_checkpointed: bool,
}

impl Staging {
    pub fn new(names: Names, claim: OutputClaim, progress: OutputCheckpoint) -> Self {
        let is_checkpointed = !progress.files.is_empty();
        Self {
            is_checkpointed,
            names,
            claim,
            progress,
            full: Vec::new(),
            current: None,
            index: None,
        }
    }

    /// Goes back to the checkpoint, with the files under the names of this generation.
    pub fn resume(&mut self, generation: u32) -> Result<()> {
        let mut extents = Vec::<Listed>::new();
        if let Some(extent) = self.progress.index {
            let index = self.adopt(Hidden::Index, extent, generation)?;
            let mut listed = String::new();
            self.read_back(&index)?.read_to_string(&mut listed)?;
            extents = listed
                .lines()
                .map(serde_json::from_str)
                .collect::<Result<_, _>>()?;
            self.index = Some(index);
        }
        let unlisted = std::mem::take(&mut self.progress.files);
        let listed = extents.len();
        extents.extend(unlisted.into_iter().map(|extent| Listed {
            extent,
            totals: None,
        }));
        for (index, file) in extents.iter().enumerate() {
            self.current = Some(self.adopt(Hidden::Partial(index), file.extent, generation)?);
        }
        self.progress.generation = generation;
        self.progress
            .files
            .extend(extents.pop().map(|file| file.extent));
        let from_version_1 = extents.split_off(listed);
        self.full = extents;
        from_version_1
            .into_iter()
            .try_for_each(|file| self.list(file))
    }

    /// A start that was killed may have renamed the file, or copied a part of it, and committed
    /// nothing.
    fn adopt(&self, hidden: Hidden, extent: Extent, generation: u32) -> Result<Partial> {
        let committed_by = self.progress.generation.min(generation);
        let resume = |earlier| self.resume_file(hidden, earlier, generation, extent);
        for earlier in (committed_by + 1..=generation).rev() {
            match resume(earlier) {
                Err(error) if error.is::<TailLost>() => {
                    let is_last_chance = self.names.exists(&self.names.hidden(hidden, earlier))
                        && !(committed_by..earlier)
                            .any(|older| self.names.exists(&self.names.hidden(hidden, older)));
                    if is_last_chance {
                        return Err(error);
                    }
                }
                resumed => return resumed,
            }
        }
        resume(committed_by)
    }

    fn resume_file(
        &self,
        hidden: Hidden,
        earlier: u32,
        generation: u32,
        extent: Extent,
    ) -> Result<Partial> {
        let own = self.names.hidden(hidden, generation);
        Partial::resume(
            self.store(),
            &self.names.hidden(hidden, earlier),
            own,
            &self.names.model(hidden.index()),
            extent,
        )
    }

    fn create_file(&self, hidden: Hidden) -> Result<Partial> {
        Partial::create(
            self.store(),
            self.hidden(hidden),
            &self.names.model(hidden.index()),
        )
    }

    fn read_back(&self, file: &Partial) -> Result<ObjectReader> {
        Ok(ObjectReader::new(self.store().open(&file.path)?))
    }

    pub fn store(&self) -> &dyn Store {
        &*self.names.store
    }

    /// Ends the current file, if there is one, and begins the next with these bytes.
    pub fn add_file(&mut self, opening: &[u8]) -> Result<()> {
        if let Some((mut file, extent)) = self.current.take().zip(self.progress.files.pop()) {
            file.sync()?;
            let totals = self.progress.totals.take();
            self.list(Listed { extent, totals })?;
        }
        let index = self.full.len();
        if index == MAX_FILES {
            fail!("rollover would make more than {MAX_FILES} files; put more items in each");
        }
        let mut file = self.create_file(Hidden::Partial(index))?;
        file.write_all(opening)?;
        self.progress.files.push(file.extent(0));
        self.current = Some(file);
        Ok(())
    }

    fn list(&mut self, file: Listed) -> Result<()> {
        let index = match self.index.take() {
            Some(index) => index,
            None => self.create_file(Hidden::Index)?,
        };
        let index = self.index.insert(index);
        index.write_all((serde_json::to_string(&file)? + "\n").as_bytes())?;
        index.flush()?;
        self.progress.index = Some(index.extent(0));
        self.full.push(file);
        Ok(())
    }

    /// Adds to the current file, which then holds this many items, with these totals.
    pub fn append(&mut self, bytes: &[u8], items: u64, totals: Option<String>) -> Result<()> {
        self.progress.totals = totals;
        if let (Some(file), Some(extent)) = (&mut self.current, self.progress.files.last_mut()) {
            file.write_all(bytes)?;
            file.flush()?;
            *extent = file.extent(items);
        }
        Ok(())
    }

    pub fn checkpoint(&mut self) -> OutputCheckpoint {
        self.is_checkpointed = true;
        self.progress.clone()
    }

    pub fn sync(&mut self) -> Result<()> {
        self.current
            .iter_mut()
            .chain(&mut self.index)
            .try_for_each(Partial::sync)
    }

    fn close(&mut self) -> Result<()> {
        self.sync()?;
        self.current = None;
        self.index = None;
        Ok(())
    }

    /// Ends the writing, and gives the records of each file once they have been checked.
    pub fn plain_files(&mut self) -> Result<impl Iterator<Item = Result<ObjectReader>>> {
        self.close()?;
        let this = &*self;
        let generation = this.progress.generation;
        let extents = this
            .full
            .iter()
            .map(|file| &file.extent)
            .chain(&this.progress.files)
            .enumerate();
        Ok(extents.map(move |(index, extent)| {
            this.read_back(&this.resume_file(
                Hidden::Partial(index),
                generation,
                generation,
                *extent,
            )?)
        }))
    }

    /// Reads each file back to check it, and completes it under its hidden name.
    pub fn seal(
        &mut self,
        closing: impl Fn(u64, Option<&str>) -> Result<Vec<u8>>,
        converter: Option<&Converter<'_>>,
    ) -> Result<()> {
        self.close()?;
        let generation = self.progress.generation;
        let mut sealed = Vec::new();
        let full = self.full.iter().map(|file| (&file.extent, &file.totals));
        let last = self
            .progress
            .files
            .iter()
            .map(|extent| (extent, &self.progress.totals));
        for (index, (extent, totals)) in full.chain(last).enumerate() {
            let target = self.names.target(index);
            self.store()
                .check_target(&target)
                .with_context(|| target.display().to_string())?;
            let mut file =
                self.resume_file(Hidden::Partial(index), generation, generation, *extent)?;
            let closing = closing(extent.items, totals.as_deref())?;
            file.write_all(&closing)?;
            file.flush()?;
            sealed.push(match converter {
                Some(convert) => self.convert(&file, index, convert)?,
                None if closing.is_empty() => *extent,
                None => file.sync().map(|()| file.extent(extent.items))?,
            });
        }
        self.progress = OutputCheckpoint {
            files: sealed,
            sealed: true,
            ..self.progress.clone()
        };
        Ok(())
    }

    fn convert(&self, plain: &Partial, index: usize, convert: &Converter<'_>) -> Result<Extent> {
        let mut ready =
            BufWriter::with_capacity(128 << 10, self.create_file(Hidden::Ready(index))?);
        convert(self.read_back(plain)?, &mut ready)?;
        let mut ready = ready.into_inner().map_err(|error| error.into_error())?;
        ready.sync().map(|()| ready.extent(0))
    }

    pub fn hidden(&self, hidden: Hidden) -> PathBuf {
        self.names.hidden(hidden, self.progress.generation)
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        if !self.is_checkpointed && self.current.is_some() {
            // Nothing will come back for it. One that stays is only clutter.
            let _ = self.store().remove(&self.hidden(Hidden::Partial(0)));
        }
    }
}
