//! The hidden files of one output, from the first byte until they are complete.

use std::fs::{self, File};
use std::io::{BufWriter, Read};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::names::{Hidden, MAX_FILES, Names};
use super::partial::{Extent, Partial};
use crate::disk;
use crate::error::{Context, Result, fail};
use crate::item::{OutputClaim, TailLost};

/// How far a file writer has got.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Progress {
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
}

/// Makes the file that is published from the plain one.
pub type Converter<'a> = Box<dyn Fn(&File, &mut BufWriter<&File>) -> Result<()> + 'a>;

pub(super) struct Staging {
    pub names: Names,
    pub claim: OutputClaim,
    pub progress: Progress,
    /// The files before the current one.
    full: Vec<Extent>,
    current: Option<Partial>,
    index: Option<Partial>,
    /// Whether a file has been made or renamed since the directory was flushed.
    has_new_names: bool,
    /// Whether a checkpoint may refer to the files.
    is_checkpointed: bool,
}

impl Staging {
    pub fn new(names: Names, claim: OutputClaim, progress: Progress) -> Self {
        let is_checkpointed = !progress.files.is_empty();
        Self {
            is_checkpointed,
            names,
            claim,
            progress,
            full: Vec::new(),
            current: None,
            index: None,
            has_new_names: true,
        }
    }

    /// Goes back to the checkpoint, with the files under the names of this generation.
    pub fn resume(&mut self, generation: u32) -> Result<()> {
        let mut extents = Vec::new();
        if let Some(extent) = self.progress.index {
            let index = self.adopt(Hidden::Index, extent, generation)?;
            let mut listed = String::new();
            index.content()?.read_to_string(&mut listed)?;
            extents = listed.lines().map(serde_json::from_str).collect::<Result<_, _>>()?;
            self.index = Some(index);
        }
        let unlisted = std::mem::take(&mut self.progress.files);
        let listed = extents.len();
        extents.extend(&unlisted);
        for (index, extent) in extents.iter().enumerate() {
            self.current = Some(self.adopt(Hidden::Partial(index), *extent, generation)?);
        }
        self.progress.generation = generation;
        self.progress.files.extend(extents.pop());
        let from_version_1 = extents.split_off(listed);
        self.full = extents;
        from_version_1.into_iter().try_for_each(|extent| self.list(extent))
    }

    /// A start that was killed may have renamed the file, or copied a part of it, and committed nothing.
    fn adopt(&self, hidden: Hidden, extent: Extent, generation: u32) -> Result<Partial> {
        let own = self.names.hidden(hidden, generation);
        let committed_by = self.progress.generation.min(generation);
        let mut first_error = None;
        for earlier in (committed_by..=generation).rev() {
            let path = self.names.hidden(hidden, earlier);
            let adopted = match earlier {
                _ if !path.exists() && (earlier > committed_by || first_error.is_some()) => continue,
                _ if earlier == generation => Partial::reopen(path, extent),
                _ => Partial::take_over(path, own.clone(), extent),
            };
            match adopted {
                Err(error) if error.is::<TailLost>() => first_error = first_error.or(Some(error)),
                adopted => return adopted,
            }
        }
        first_error.map_or_else(|| Partial::reopen(own, extent), Err)
    }

    /// Ends the current file, if there is one, and begins the next with these bytes.
    pub fn add_file(&mut self, opening: &[u8]) -> Result<()> {
        if let Some((file, extent)) = self.current.take().zip(self.progress.files.pop()) {
            file.flush()?;
            self.list(extent)?;
        }
        let index = self.full.len();
        if index == MAX_FILES {
            fail!("rollover would make more than {MAX_FILES} files; put more items in each");
        }
        let path = self.hidden(Hidden::Partial(index));
        path.parent().map(fs::create_dir_all).transpose()?;
        let mut file = Partial::create(path, &self.names.model(index))?;
        file.append(opening)?;
        self.progress.files.push(file.extent(0));
        self.current = Some(file);
        self.has_new_names = true;
        Ok(())
    }

    fn list(&mut self, extent: Extent) -> Result<()> {
        let index = match self.index.take() {
            Some(index) => index,
            None => Partial::create(self.hidden(Hidden::Index), &self.names.model(0))?,
        };
        let index = self.index.insert(index);
        index.append((serde_json::to_string(&extent)? + "\n").as_bytes())?;
        self.progress.index = Some(index.extent(0));
        self.full.push(extent);
        Ok(())
    }

    /// Adds to the current file, which then holds this many items.
    pub fn append(&mut self, bytes: &[u8], items: u64) -> Result<()> {
        if let (Some(file), Some(extent)) = (&mut self.current, self.progress.files.last_mut()) {
            file.append(bytes)?;
            *extent = file.extent(items);
        }
        Ok(())
    }

    pub fn checkpoint(&mut self) -> Progress {
        self.is_checkpointed = true;
        self.progress.clone()
    }

    pub fn flush(&mut self) -> Result<()> {
        for file in self.current.iter().chain(&self.index) {
            file.check_present()?;
            file.flush()?;
        }
        if std::mem::take(&mut self.has_new_names) {
            disk::flush_directory_of(&self.hidden(Hidden::Partial(0)))?;
        }
        Ok(())
    }

    /// Reads each file back to check it, and completes it under its hidden name.
    pub fn seal(&mut self, closing: impl Fn(u64) -> Result<Vec<u8>>, converter: Option<&Converter<'_>>) -> Result<()> {
        self.flush()?;
        self.current = None;
        self.index = None;
        let mut sealed = Vec::new();
        for (index, extent) in self.full.iter().chain(&self.progress.files).enumerate() {
            let target = self.names.target(index);
            disk::check_replaceable(&target).with_context(|| target.display().to_string())?;
            let mut file = Partial::reopen(self.hidden(Hidden::Partial(index)), *extent)?;
            let closing = closing(extent.items)?;
            file.append(&closing)?;
            sealed.push(match converter {
                Some(convert) => self.convert(&file, index, convert)?,
                None if closing.is_empty() => *extent,
                None => file.flush().map(|()| file.extent(extent.items))?,
            });
        }
        self.progress = Progress { files: sealed, sealed: true, ..self.progress.clone() };
        self.has_new_names = converter.is_some();
        Ok(())
    }

    fn convert(&self, plain: &Partial, index: usize, convert: &Converter<'_>) -> Result<Extent> {
        let ready = Partial::create(self.hidden(Hidden::Ready(index)), &self.names.model(index))?;
        let mut out = BufWriter::new(ready.content()?);
        convert(plain.content()?, &mut out)?;
        out.into_inner().map_err(|error| error.into_error())?.sync_data()?;
        Ok(Extent::of(ready.content()?, 0)?)
    }

    pub fn hidden(&self, hidden: Hidden) -> PathBuf {
        self.names.hidden(hidden, self.progress.generation)
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        if !self.is_checkpointed && self.current.is_some() {
            // Nothing will come back for it. One that stays is only clutter.
            let _ = fs::remove_file(self.hidden(Hidden::Partial(0)));
        }
    }
}
