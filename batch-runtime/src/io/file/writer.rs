use std::any::{Any, TypeId, type_name};
use std::fs::{self, File};
use std::io::{BufReader, BufWriter, ErrorKind};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::compression::Compression;
use super::output::{Extent, Partial, absolute, create_like, flush_folder_of};
use crate::error::{Context, Error, Result, fail};
use crate::item::{Chunk, Counts, Effects, Summary, WriteSetup, Writer};

/// A checkpoint lists every file, so their number is bounded.
const MOST_FILES: usize = 10_000;

/// How one format writes records.
pub trait Encode<T>: Framing {
    /// Appends one item. An error that is not fatal is that item's fault.
    fn encode(&mut self, item: &T, is_first: bool, out: &mut Vec<u8>) -> Result<()>;

    fn preview(&self, item: &T) -> Option<String>;
}

/// What a format puts around its records.
pub trait Framing {
    /// Refuses options that cannot work.
    fn check(&self) -> Result<()> {
        Ok(())
    }
    /// What comes before anything else in a file, even the user's header.
    fn prelude(&self) -> &str {
        ""
    }

    /// What follows the last record.
    fn close(&mut self, _is_empty: bool, _out: &mut Vec<u8>) {}

    fn line_end(&self) -> &str {
        "\n"
    }

    /// The columns that the first item settled, which a restart must keep.
    fn columns(&mut self) -> Option<&mut Vec<String>> {
        None
    }

    /// For a format that cannot be appended to: turns the records, once all are there, into the real file.
    fn converter(&self) -> Option<Converter<'_>> {
        None
    }
}

pub type Converter<'a> = Box<dyn Fn(&Path, &mut BufWriter<File>) -> Result<()> + 'a>;

/// What a footer is made from.
#[derive(Debug)]
#[non_exhaustive]
pub struct Footer<'a, S = ()> {
    /// The items in this file.
    pub items: u64,
    /// The step's final counts.
    pub counts: Counts,
    /// The step's `#[state]`.
    pub state: &'a S,
}

type MakeFooter = Box<dyn Fn(u64, &Summary<'_>) -> Result<String> + Send>;

/// A writer of files that appear whole when the step completes. Use it by the name of its format,
/// such as [`CsvWriter`](crate::CsvWriter).
///
/// Until then it writes to a hidden file beside the target. A name that ends in `.gz` or `.zst`
/// is compressed at the end. An existing file is replaced.
#[must_use]
pub struct FileWriter<F> {
    pub(in crate::io) format: F,
    path: PathBuf,
    header: Option<String>,
    footer: Option<(TypeId, &'static str, MakeFooter)>,
    items_per_file: Option<u64>,
    /// Makes the names of this writer's partial files its own; absent in a dry run.
    key: Option<String>,
    progress: Progress,
    current: Option<Partial>,
    staged: Staged,
    marked: (usize, usize, u64),
}

/// How far a file writer has got.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Progress {
    files: Vec<Extent>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    columns: Vec<String>,
    /// Whether the files are complete, and only have to be renamed.
    sealed: bool,
}

/// What has been written since the last checkpoint.
#[derive(Default)]
struct Staged {
    bytes: Vec<u8>,
    /// Where in those bytes a file ends, and with how many items.
    file_ends: Vec<(usize, u64)>,
    /// The items in the last file.
    items: u64,
}

impl<F> FileWriter<F> {
    pub(in crate::io) fn of(path: impl AsRef<Path>, format: F) -> Self {
        Self {
            format,
            path: absolute(path.as_ref()),
            header: None,
            footer: None,
            items_per_file: None,
            key: None,
            progress: Progress::default(),
            current: None,
            staged: Staged::default(),
            marked: (0, 0, 0),
        }
    }

    /// Text for the top of each file, as it is, followed by a line end.
    pub fn header(mut self, text: impl Into<String>) -> Self {
        self.header = Some(text.into());
        self
    }

    /// Text for the bottom of each file, made when the step completes: `|end: &Footer<Totals>| ..`.
    pub fn footer<S: Any>(mut self, make: impl Fn(&Footer<'_, S>) -> String + Send + 'static) -> Self {
        let make = move |items, summary: &Summary<'_>| {
            let state = (&() as &dyn Any).downcast_ref().map_or_else(|| summary.state(), Ok)?;
            Ok(make(&Footer { items, counts: summary.counts, state }))
        };
        self.footer = Some((TypeId::of::<S>(), type_name::<S>(), Box::new(make)));
        self
    }

    /// Starts a new file after this many items: `out.csv` becomes `out-00001.csv`, `out-00002.csv`
    /// and so on, up to 10,000 files. All appear when the step completes, and replace an earlier series.
    pub fn rollover(mut self, items_per_file: u64) -> Self {
        self.items_per_file = Some(items_per_file.max(1));
        self
    }

    fn target(&self, index: usize) -> PathBuf {
        let name = self.path.file_name().unwrap_or_default().to_string_lossy();
        let plain =
            if Compression::of(&self.path) == Compression::None { name.len() } else { name.rfind('.').unwrap_or(0) };
        let (stem, extensions) = name.split_at(name[..plain].rfind('.').unwrap_or(plain));
        if self.items_per_file.is_some() {
            self.path.with_file_name(format!("{stem}-{:05}{extensions}", index + 1))
        } else {
            self.path.clone()
        }
    }

    fn hidden(&self, index: usize, stage: &str) -> PathBuf {
        let name: String =
            self.target(index).file_name().unwrap_or_default().to_string_lossy().chars().take(50).collect();
        self.path.with_file_name(format!(".{name}.{}-{index}.{stage}", self.key.as_deref().unwrap_or_default()))
    }

    fn explain<T>(&self, result: Result<T>) -> Result<T> {
        result.with_context(|| format!("cannot write {}", self.path.display())).map_err(Error::fatal)
    }
}

impl<F: Framing> FileWriter<F> {
    fn start(&mut self, checkpoint: Option<Progress>, setup: &WriteSetup<'_>) -> Result<()> {
        if let Some((_, name, _)) =
            self.footer.as_ref().filter(|(state, ..)| *state != TypeId::of::<()>() && !setup.has_state(*state))
        {
            fail!("its footer wants a `{name}`, which is not the type of the step's #[state]");
        }
        self.format.check()?;
        if self.format.converter().is_some() && (self.header.is_some() || self.footer.is_some()) {
            fail!("this format has no place for a header or a footer");
        }
        if self.path.ends_with("-") || fs::metadata(&self.path).is_ok_and(|existing| !existing.is_file()) {
            fail!("it is not a regular file, and only such a file can be made to appear whole");
        }
        // Two writers of one step may have names that differ only past what a partial's name keeps.
        let key = format!(
            "{}{:04x}",
            setup.step_key(),
            xxhash_rust::xxh3::xxh3_64(self.path.as_os_str().as_encoded_bytes()) as u16
        );
        self.key = (!setup.context().is_dry_run()).then_some(key);
        (self.progress, self.current) = (checkpoint.unwrap_or_default(), None);
        self.staged = Staged { items: self.progress.files.last().map_or(0, |file| file.items), ..Staged::default() };
        if let Some(columns) = self.format.columns().filter(|_| !self.progress.columns.is_empty()) {
            columns.clone_from(&self.progress.columns);
        }
        if self.key.is_none() || self.progress.sealed {
            return Ok(());
        }
        for (index, extent) in self.progress.files.iter().enumerate() {
            self.current = Some(Partial::reopen(&self.hidden(index, "partial"), *extent)?);
        }
        if self.current.is_none() {
            self.path.parent().map(fs::create_dir_all).transpose()?;
            self.add_file()?;
        }
        Ok(())
    }

    fn add_file(&mut self) -> Result<()> {
        let index = self.progress.files.len();
        if index == MOST_FILES {
            fail!("rollover would make more than {MOST_FILES} files; put more items in each");
        }
        let mut file = Partial::create(&self.hidden(index, "partial"), &self.target(index))?;
        file.append((self.format.prelude().to_owned() + &self.line(self.header.clone())).as_bytes())?;
        self.progress.files.push(file.extent(0));
        self.current = Some(file);
        Ok(())
    }

    fn line(&self, text: Option<String>) -> String {
        text.map(|text| if text.ends_with('\n') { text } else { text + self.format.line_end() }).unwrap_or_default()
    }

    fn write_out(&mut self, flush: bool) -> Result<Progress> {
        let (mut bytes, mut start) = (std::mem::take(&mut self.staged.bytes), 0);
        for (end, items) in std::mem::take(&mut self.staged.file_ends) {
            self.append(&bytes[std::mem::replace(&mut start, end)..end], items, true)?;
            if self.current.is_some() {
                self.add_file()?;
            }
        }
        self.append(&bytes[start..], self.staged.items, flush)?;
        bytes.clear();
        self.staged.bytes = bytes;
        if let Some(columns) = self.format.columns().filter(|_| self.progress.columns.is_empty()) {
            self.progress.columns.clone_from(columns);
        }
        Ok(self.progress.clone())
    }

    fn append(&mut self, bytes: &[u8], items: u64, flush: bool) -> Result<()> {
        if let (Some(file), Some(extent)) = (&mut self.current, self.progress.files.last_mut()) {
            file.append(bytes)?;
            *extent = file.extent(items);
            if flush {
                file.flush()?;
            }
        }
        Ok(())
    }

    fn needs_converting(&self) -> bool {
        self.format.converter().is_some() || Compression::of(&self.path) != Compression::None
    }

    /// Completes each file under its hidden name.
    fn seal(&mut self, summary: &Summary<'_>) -> Result<()> {
        let mut last = self.current.take();
        for (index, extent) in self.progress.files.clone().into_iter().enumerate().rev() {
            let (partial, mut tail) = (self.hidden(index, "partial"), Vec::new());
            self.format.close(extent.items == 0, &mut tail);
            tail.extend(
                self.line(self.footer.as_ref().map(|(.., make)| make(extent.items, summary)).transpose()?).bytes(),
            );
            let mut file = last.take().map_or_else(|| Partial::reopen(&partial, extent), Ok)?;
            file.append(&tail)?;
            if !self.needs_converting() {
                file.flush()?;
                continue;
            }
            let mut out = BufWriter::new(create_like(&self.hidden(index, "ready"), &self.target(index))?);
            match self.format.converter() {
                Some(convert) => convert(&partial, &mut out)?,
                None => Compression::of(&self.path)
                    .compress(BufReader::with_capacity(256 << 10, File::open(&partial)?), &mut out)?,
            }
            out.into_inner().map_err(|error| error.into_error())?.sync_data()?;
        }
        self.progress.sealed = true;
        Ok(())
    }

    fn rename(&self) -> Result<()> {
        // A file that is not there was dealt with before a kill.
        let unless_gone = |done: std::io::Result<()>| {
            done.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
        };
        let count = self.progress.files.len();
        for index in 0..count {
            unless_gone(fs::rename(
                self.hidden(index, if self.needs_converting() { "ready" } else { "partial" }),
                self.target(index),
            ))?;
            unless_gone(fs::remove_file(self.hidden(index, "partial")))?;
        }
        if self.items_per_file.is_some() {
            // The end of an earlier, longer series would pass for part of this one.
            (count..)
                .map(|index| self.target(index))
                .take_while(|stale| stale.is_file())
                .try_for_each(fs::remove_file)?;
        }
        Ok(flush_folder_of(&self.path)?)
    }
}

impl<T, F: Encode<T>> Writer<T> for FileWriter<F> {
    type Checkpoint = Progress;

    fn effects(&self) -> Effects {
        Effects::Staged
    }

    fn open(&mut self, checkpoint: Option<Progress>, setup: &WriteSetup<'_>) -> Result<()> {
        let started = self.start(checkpoint, setup);
        self.explain(started)
    }

    fn mark(&mut self) {
        self.marked = (self.staged.bytes.len(), self.staged.file_ends.len(), self.staged.items);
    }

    fn write(&mut self, items: &[T], chunk: &mut Chunk<'_>) -> Result<()> {
        let staged = &mut self.staged;
        for (index, item) in items.iter().enumerate() {
            let (start, rolls_over) =
                (staged.bytes.len(), self.items_per_file.is_some_and(|most| staged.items >= most));
            match self.format.encode(item, rolls_over || staged.items == 0, &mut staged.bytes) {
                Ok(()) if rolls_over => staged.file_ends.push((start, std::mem::replace(&mut staged.items, 1))),
                Ok(()) => staged.items += 1,
                Err(error) => {
                    staged.bytes.truncate(start);
                    chunk.omit(index, error);
                }
            }
        }
        Ok(())
    }

    fn undo(&mut self) {
        self.staged.bytes.truncate(self.marked.0);
        self.staged.file_ends.truncate(self.marked.1);
        self.staged.items = self.marked.2;
    }

    fn checkpoint(&mut self, flush: bool) -> Result<Progress> {
        let written = self.write_out(flush);
        self.explain(written)
    }

    fn finish(&mut self, summary: &Summary<'_>) -> Result<()> {
        let sealed = self.seal(summary);
        self.explain(sealed)
    }

    fn publish(&mut self) -> Result<()> {
        if self.key.is_some() { self.explain(self.rename()) } else { Ok(()) }
    }

    fn describe(&self) -> String {
        format!("{}{}", self.path.display(), if self.items_per_file.is_some() { " with rollover" } else { "" })
    }

    fn preview(&self, item: &T) -> Option<String> {
        self.format.preview(item)
    }
}

impl<F> std::fmt::Debug for FileWriter<F> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "FileWriter({})", self.path.display())
    }
}
