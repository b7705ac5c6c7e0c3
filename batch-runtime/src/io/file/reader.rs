use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::marker::PhantomData;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use encoding_rs::Encoding;
use serde::{Deserialize, Serialize};

use super::compression::Compression;
use super::stoppable::Stoppable;
use super::{Input, Slice};
use crate::disk;
use crate::error::{Context, Error, ParseError, Result, fail};
use crate::fault::StopSignal;
use crate::item::{Access, Frame, Origin, ReadChunk, ReadSetup, Reader, SliceOverlap, Source};
use crate::record::{Found, ParseOptions, Undecoded};

/// The text that a container such as a workbook holds.
pub type Unpacked = Box<dyn Read + Send>;

/// How one format finds and decodes records.
pub trait Format<T>: Send {
    /// Reads up to the first record. It is called for each file, on a restart too.
    fn start(&mut self, input: &mut Input, options: &ParseOptions) -> Result<Frame>;

    /// Adds the next record, or at the end says that there is none. Any error but a
    /// [`ParseError`] is taken for a fault of the whole file.
    fn find(&mut self, input: &mut Input, found: &mut Undecoded) -> Result<bool>;

    fn decode(record: Found<'_>) -> Result<T>;

    /// The one number that a format may keep between records, such as a depth.
    fn state(&mut self) -> Option<&mut u64> {
        None
    }

    /// The encoding that a file names in its first bytes.
    fn declared_encoding(&self, _head: &[u8]) -> Option<&'static Encoding> {
        None
    }

    fn unpack(&self, _path: &Path) -> Option<Result<Unpacked>> {
        None
    }
}

/// A reader of one file, several, or standard input. Use it by the name of its format, such as
/// [`CsvReader`](crate::CsvReader).
///
/// A file whose name ends in `.gz` or `.zst` is decompressed. The path `-` is standard input.
#[must_use]
pub struct FileReader<F, T> {
    pub(in crate::io) format: F,
    pub(in crate::io) options: ParseOptions,
    path: PathBuf,
    is_glob: bool,
    pub(super) slice: Option<Slice>,
    /// Present when the records of a slice are grouped.
    pub(super) overlap: Option<Arc<SliceOverlap>>,
    encoding: Option<String>,
    record_limit: usize,
    stop: StopSignal,
    /// Each file with the size of it and all before it, as listed when the step first started.
    pub(super) files: Vec<(PathBuf, u64)>,
    /// A hash of the files before the open one.
    earlier: u64,
    pub(super) open: Option<OpenFile>,
    /// The record that `read` is decoding.
    in_hand: Option<Box<Undecoded>>,
    item: PhantomData<fn() -> T>,
}

pub(super) struct OpenFile {
    index: usize,
    pub input: Input,
    pub source: Arc<Source>,
    /// The bytes taken from the disk; absent for a pipe.
    pub taken: Option<Arc<AtomicU64>>,
}

/// Where a file reader stands.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Position {
    file: usize,
    offset: u64,
    line: u64,
    hash: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    mid_line: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    state: u64,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl<F, T> FileReader<F, T> {
    pub(in crate::io) fn of(path: impl AsRef<Path>, format: F) -> Self {
        Self {
            format,
            options: ParseOptions::default(),
            path: path.as_ref().to_owned(),
            is_glob: false,
            slice: None,
            overlap: None,
            encoding: None,
            record_limit: 16 << 20,
            stop: StopSignal::new(),
            files: Vec::new(),
            earlier: 0,
            open: None,
            in_hand: None,
            item: PhantomData,
        }
    }

    /// Takes the path for a pattern such as `in/*.csv`, and reads its files in the order of their
    /// names. The list is made when the step first starts, and a restart uses that list.
    pub fn glob(self) -> Self {
        Self { is_glob: true, ..self }
    }

    /// Reads only this part of the file, as one partition.
    pub fn slice(self, slice: Slice) -> Self {
        Self { slice: Some(slice), ..self }
    }

    /// The encoding of a file without a byte order mark, such as `windows-1252` or `shift_jis`. Default UTF-8.
    pub fn encoding(self, label: &str) -> Self {
        Self { encoding: Some(label.to_owned()), ..self }
    }

    /// The longest record, in bytes. Default 16 MiB. A longer one fails the step.
    pub fn max_record_size(self, bytes: usize) -> Self {
        Self { record_limit: bytes, ..self }
    }

    /// How deeply lists and objects may nest in a record. Default 64, at most 256.
    pub fn max_nesting(mut self, levels: u16) -> Self {
        self.options.max_nesting = levels.min(256);
        self
    }

    /// The decimal mark, `'.'` or `','`. The other one then separates thousands.
    pub fn decimal_mark(mut self, mark: char) -> Self {
        self.options.decimal_mark = Some(mark);
        self
    }

    /// How dates are written, as a `strftime` pattern such as `%d/%m/%Y`. ISO dates are read besides.
    pub fn date_format(mut self, pattern: &str) -> Self {
        self.options.date_format = Some(pattern.to_owned());
        self
    }

    /// Values that mean `None` in an `Option` field, such as `["NULL", "n/a"]`.
    pub fn nulls(mut self, spellings: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.options.nulls = spellings.into_iter().map(Into::into).collect();
        self
    }

    pub(super) fn list_files(&self) -> Result<Vec<(PathBuf, u64)>> {
        disk::refuse_url(&self.path)?;
        let paths = if self.is_glob { matching_files(&self.path)? } else { vec![self.path.clone()] };
        let with_total = |total: &mut u64, path: PathBuf| {
            *total += path.metadata().map_or(0, |file| file.len());
            Some((path, *total))
        };
        Ok(paths.into_iter().scan(0, with_total).collect())
    }
}

impl<T, F: Format<T>> FileReader<F, T> {
    pub(super) fn open_file(&mut self, index: usize) -> Result<OpenFile> {
        let path = self
            .files
            .get(index)
            .map(|(path, _)| path.clone())
            .context("the stored list of files is shorter than the checkpoint")?;
        let name = if path == Path::new("-") { "standard input".to_owned() } else { path.display().to_string() };
        self.start_file(index, &path, &name).with_context(|| format!("cannot read {name}")).map_err(Error::fatal)
    }

    fn start_file(&mut self, index: usize, path: &Path, name: &str) -> Result<OpenFile> {
        let named = |label: &String| {
            Encoding::for_label_no_replacement(label.as_bytes())
                .with_context(|| format!("`{label}` is not a known encoding"))
        };
        let encoding = self.encoding.as_ref().map(named).transpose()?;
        let (bytes, taken): (Unpacked, _) = if path == Path::new("-") {
            (Box::new(io::stdin()), None)
        } else {
            let (file, taken) = (File::open(path)?, Arc::<AtomicU64>::default());
            let opened = file.metadata()?;
            let counter = opened.is_file().then(|| Arc::clone(&taken));
            match self.format.unpack(path) {
                Some(unpacked) => (unpacked?, counter),
                None => (Compression::of(path).decompress(Watched { file, opened, taken })?, counter),
            }
        };
        // What was taken from a pipe cannot be read again, so its chunk must be finished.
        let bytes = if taken.is_some() { Box::new(Stoppable::new(bytes, self.stop.clone())) } else { bytes };
        let mut input =
            Input::new(bytes, |head| encoding.or_else(|| self.format.declared_encoding(head)), self.record_limit)?;
        self.options.marks_met = Some(Arc::default());
        let mut frame = self.format.start(&mut input, &self.options)?;
        frame.encoding = input.encoding.map(|encoding| encoding.name().to_owned());
        frame.header.insert_str(0, if input.has_bom { "\u{feff}" } else { "" });
        Ok(OpenFile { index, input, source: Arc::new(Source { name: name.to_owned(), frame }), taken })
    }

    #[inline]
    fn find(&mut self, found: &mut Undecoded) -> Result<bool> {
        if let Some(slice) = self.slice {
            return self.find_in_slice(slice, found);
        }
        while let Some(open) = &mut self.open {
            match self.format.find(&mut open.input, found) {
                Ok(false) if open.index + 1 < self.files.len() => {
                    self.open = self.open.take().map(|done| self.next_file(done)).transpose()?
                }
                Err(error) if !error.is::<ParseError>() => return Err(error.fatal()),
                read => return read,
            }
        }
        Ok(false)
    }

    /// Folds the rest of the open file into the hash, and opens the next.
    fn next_file(&mut self, mut done: OpenFile) -> Result<OpenFile> {
        done.input.advance_to(u64::MAX, 0)?;
        self.earlier = self.earlier.rotate_left(1) ^ done.input.hash();
        self.open_file(done.index + 1)
    }

    fn resume(&mut self, mut open: OpenFile, at: &Position, step: &str) -> Result<OpenFile> {
        while open.index < at.file {
            open = self.next_file(open)?;
        }
        open.input.advance_to(at.offset, at.line).with_context(|| format!("cannot read {}", open.source.name))?;
        let last_line_grew = at.mid_line && !matches!(open.input.window(), [] | [b'\n' | b'\r', ..]);
        if open.input.offset() != at.offset
            || open.input.hash() ^ self.earlier.rotate_left(1) != at.hash
            || last_line_grew
        {
            let (name, line) = (&open.source.name, at.line);
            let change = match (&open.taken, at.file) {
                (None, _) => format!(
                    "{name} cannot be read again, and what it gives now is not what was committed up to line {line}"
                ),
                (_, 0) => format!("{name} has changed before line {line}, in the part that is already committed"),
                (_, _) => format!(
                    "{name} before line {line}, or a file before it, has changed in the part that is already committed"
                ),
            };
            fail!(
                "{change}. The ways forward:\n  \
                 - put that part back as it was, and run the same command; the rest may be changed freely\n  \
                 - add `--set {step}.resume=record` to go on by record number; rows already written or skipped are not read again, even if fixed\n  \
                 - add `--new-instance` to begin again from the first row; what was written so far stays"
            );
        }
        if let Some(state) = self.format.state() {
            *state = at.state;
        }
        Ok(open)
    }
}

impl<T: Send + 'static, F: Format<T>> Reader for FileReader<F, T> {
    type Item = T;
    type Checkpoint = Position;

    fn open(&mut self, checkpoint: Option<Position>, setup: &mut ReadSetup<'_>) -> Result<()> {
        if self.open.take().is_some_and(|open| open.taken.is_none()) {
            fail!("{} cannot be read again; run the job once more, with the same input", self.describe());
        }
        self.files = match self.is_glob {
            true => setup.remember_as(&self.describe(), || self.list_files())?,
            false => self.list_files()?,
        };
        self.earlier = 0;
        self.stop = setup.context().stop_signal().clone();
        self.check_slice(setup)?;
        let first = self.open_file(0)?;
        self.open = Some(match checkpoint {
            Some(position) => self.resume(first, &position, setup.context().step_name())?,
            None => self.enter_slice(first)?,
        });
        Ok(())
    }

    #[inline]
    fn read(&mut self) -> Result<Option<T>> {
        let mut in_hand = self.in_hand.take().unwrap_or_default();
        let item = in_hand.read_one(|found| self.find(found), F::decode);
        self.in_hand = Some(in_hand);
        item
    }

    fn read_chunk(&mut self, chunk: &mut ReadChunk<'_, T>) -> Result<()> {
        chunk.find_each(self, Self::find, F::decode)
    }

    fn close(&mut self) -> Result<()> {
        // A pipe stays, so that `open` can tell that it cannot be read again.
        self.open.take_if(|open| open.taken.is_some());
        Ok(())
    }

    fn checkpoint(&mut self) -> Position {
        let Some(OpenFile { index, input, .. }) = &mut self.open else { return Position::default() };
        let (hash, state) = (input.hash() ^ self.earlier.rotate_left(1), self.format.state().map_or(0, |state| *state));
        Position {
            file: *index,
            offset: input.offset(),
            line: input.line(),
            hash,
            mid_line: input.ends_mid_line(),
            state,
        }
    }

    fn describe(&self) -> String {
        if self.path == Path::new("-") {
            "standard input".to_owned()
        } else {
            disk::absolute(&self.path).display().to_string()
        }
    }

    #[inline]
    fn origin(&self) -> Origin<'_> {
        self.open.as_ref().map_or_else(Origin::default, |open| {
            let (text, line) = open.input.record();
            Origin { source: Some(&open.source), line: Some(line), text, ..Origin::default() }
        })
    }

    fn progress(&self) -> Option<f64> {
        let open = self.open.as_ref()?;
        if let Some(Slice { start, end, .. }) = self.slice {
            return Some(
                (open.input.offset().saturating_sub(start) as f64
                    / end.min(self.files[0].1).saturating_sub(start) as f64)
                    .min(1.0),
            );
        }
        let taken = Some(open.taken.as_ref()?.load(Relaxed)).filter(|taken| *taken > 0)?;
        let size_of = |files: &[(PathBuf, u64)]| files.last().map_or(0.0, |(_, total)| *total as f64);
        let consumed = taken as f64 * open.input.offset() as f64 / open.input.fetched().max(1) as f64;
        Some(((size_of(&self.files[..open.index]) + consumed) / size_of(&self.files)).min(1.0))
    }

    fn access(&self) -> Access {
        if self.open.as_ref().is_some_and(|open| open.taken.is_some()) { Access::Replayable } else { Access::OnDemand }
    }
}

/// The files that match a pattern, in the order of their names.
pub fn matching_files(pattern: &Path) -> Result<Vec<PathBuf>> {
    disk::refuse_url(pattern)?;
    let found = glob::glob(&disk::absolute(pattern).to_string_lossy())?.collect::<Result<Vec<_>, _>>()?;
    // Hidden files are passed over as a shell would, and our own partial outputs are among them.
    let is_hidden = |path: &Path| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    let files: Vec<PathBuf> =
        found.into_iter().filter(|path| !path.is_dir() && (is_hidden(pattern) || !is_hidden(path))).collect();
    if files.is_empty() {
        fail!("no file matches {}", pattern.display());
    }
    Ok(files)
}

impl<F, T> std::fmt::Debug for FileReader<F, T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "FileReader({})", self.path.display())
    }
}

/// A file that fails as soon as it has changed since it was opened, so that no record is made of
/// half a last line, or of two versions.
struct Watched {
    file: File,
    opened: Metadata,
    taken: Arc<AtomicU64>,
}

impl Read for Watched {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read(buffer)?;
        self.taken.fetch_add(count as u64, Relaxed);
        if self.opened.is_file() {
            let now = self.file.metadata()?;
            if now.len() != self.opened.len() || now.modified().ok() != self.opened.modified().ok() {
                return Err(io::Error::other(
                    "the file changed while it was being read; when it is complete, run the same command again",
                ));
            }
        }
        Ok(count)
    }
}
