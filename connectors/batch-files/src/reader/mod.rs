//! A reader of one file or several, in any format.

mod files;
mod ignored;
mod resume;
mod slice;
mod stream;
mod values;

use std::marker::PhantomData;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use batch_core::error::{Context, Error, ParseError, Result, fail};
use batch_core::file::{Cursor, Format, Input, OpenedFile, Position, ReadOptions, Tally};
use batch_core::item::{
    Access, Ignored, Origin, ReadChunk, ReadSetup, Reader, SliceOverlap, Source,
};
use batch_core::path;
use batch_core::record::{Guess, ParseOptions, Undecoded};
use batch_core::stop::StopSignal;
use batch_core::store::Store;
pub use files::matching_files;
pub use slice::Slice;

use crate::compression::Compression;
use crate::store::LocalStore;

/// A reader of one file, several, or standard input. Use it by the name of its format, such as
/// [`CsvReader`](crate::formats::CsvReader).
///
/// A file whose name ends in `.gz` or `.zst` is decompressed. The path `-` is standard input.
#[must_use]
pub struct FileReader<F, T, C = Input> {
    pub(crate) format: F,
    options: ParseOptions,
    zone: Option<String>,
    /// The file that the checkpoint is in, and what was guessed of it.
    resumed: Option<(usize, Guess)>,
    read: ReadOptions,
    path: PathBuf,
    is_glob: bool,
    is_optional: bool,
    is_stream: bool,
    slice: Option<Slice>,
    /// Present when the records of a slice are grouped.
    overlap: Option<Arc<SliceOverlap>>,
    /// Each file with the size of it and all before it, as listed when the step first started.
    files: Vec<(PathBuf, u64)>,
    /// Where the files before the open one ended.
    earlier: Position,
    open: Option<OpenFile<C>>,
    end: Option<ignored::End>,
    /// The record that `read` is decoding.
    in_hand: Option<Box<Undecoded>>,
    /// Whether it has said that a checkpoint cannot be verified.
    has_warned: bool,
    item: PhantomData<fn() -> T>,
}

struct OpenFile<C> {
    pub index: usize,
    pub cursor: C,
    pub source: Arc<Source>,
    /// Whether it can be read again, as a pipe cannot.
    pub is_regular: bool,
    pub content_hash: Option<u64>,
    pub guess: Option<Guess>,
}

impl<F, T, C> FileReader<F, T, C> {
    /// Reads this file in a [`Format`] of your own.
    pub fn with_format(path: impl AsRef<Path>, format: F) -> Self {
        let read = ReadOptions {
            store: Arc::new(LocalStore),
            decompress: |path, bytes| Compression::of(path).decompress(bytes),
            encoding: None,
            max_record_size: 16 << 20,
            keeps_text: false,
            is_sliced: false,
            stop: StopSignal::new(),
            tally: Tally::default(),
        };
        Self {
            format,
            options: ParseOptions::default(),
            zone: None,
            resumed: None,
            read,
            path: path.as_ref().to_owned(),
            is_glob: false,
            is_optional: false,
            is_stream: false,
            slice: None,
            overlap: None,
            files: Vec::new(),
            earlier: Position::default(),
            open: None,
            end: None,
            in_hand: None,
            has_warned: false,
            item: PhantomData,
        }
    }

    /// Takes the path for a pattern such as `in/*.csv`, and reads its files in the order of their
    /// names. The list is made when the step first starts, and a restart uses that list.
    pub fn glob(self) -> Self {
        Self {
            is_glob: true,
            ..self
        }
    }

    /// Lets the file be absent, or the pattern match none. The step then completes without records,
    /// and counts an `absent file` as ignored.
    pub fn optional(self) -> Self {
        Self {
            is_optional: true,
            ..self
        }
    }

    /// Reads from this store, and not from the local file system. Give the path as a URL of a
    /// scheme of the store's.
    pub fn store(mut self, store: impl Store + 'static) -> Self {
        self.read.store = Arc::new(store);
        self
    }

    /// Reads only this part of the file, as one partition.
    pub fn slice(self, slice: Slice) -> Self {
        Self {
            slice: Some(slice),
            ..self
        }
    }

    /// The encoding of a file without a byte order mark, such as `windows-1252`, `shift_jis`
    /// or, for EBCDIC, `ibm037`. Default UTF-8.
    pub fn encoding(mut self, label: &str) -> Self {
        self.read.encoding = Some(label.to_owned());
        self
    }

    /// The longest record, in bytes. Default 16 MiB. A longer one fails the step.
    pub fn max_record_size(mut self, bytes: usize) -> Self {
        self.read.max_record_size = bytes;
        self
    }

    /// How deeply lists and objects may nest in a record. Default 64, at most 256.
    pub fn max_nesting(mut self, levels: u16) -> Self {
        self.options.max_nesting = levels.min(256);
        self
    }
}

impl<T, C: Cursor, F: Format<T, Cursor = C>> FileReader<F, T, C> {
    fn open_file(&mut self, index: usize) -> Result<OpenFile<C>> {
        let path = self
            .files
            .get(index)
            .map(|(path, _)| path.clone())
            .context("the stored list of files is shorter than the checkpoint")?;
        let name = if path == Path::new("-") {
            "standard input".to_owned()
        } else {
            path.display().to_string()
        };
        self.start_file(index, &path, &name)
            .with_context(|| format!("cannot read {name}"))
            .map_err(Error::fatal)
    }

    fn start_file(&mut self, index: usize, path: &Path, name: &str) -> Result<OpenFile<C>> {
        let options = self.options_for(index)?;
        let OpenedFile {
            cursor,
            frame,
            is_regular,
            content_hash,
        } = self.read.open(&mut self.format, path, &options)?;
        let source = Arc::new(Source {
            name: name.to_owned(),
            frame,
        });
        Ok(OpenFile {
            index,
            cursor,
            source,
            is_regular,
            content_hash,
            guess: options.guesser.guess(),
        })
    }

    #[inline]
    fn find(&mut self, found: &mut Undecoded) -> Result<bool> {
        if let Some(slice) = self.slice {
            return self.count_in_slice(slice, found);
        }
        while let Some(open) = &mut self.open {
            match self.format.find(&mut open.cursor, found) {
                Ok(false) if open.index + 1 < self.files.len() => {
                    self.count_end();
                    self.next_file()?;
                }
                Ok(false) => break,
                found => return found.map_err(fatal_unless_bad_record),
            }
        }
        self.count_end();
        Ok(false)
    }

    /// Folds the rest of the open file into the hashes, and opens the next.
    fn next_file(&mut self) -> Result<()> {
        // After a failure the checkpoint is still asked for, so the open file stays until then.
        let index = self.open.as_ref().map_or(0, |open| open.index + 1);
        let counted = self.read.tally.get();
        let next = self
            .open_from(index)
            .inspect_err(|_| self.read.tally.set(counted))?;
        let done = self.open.as_mut().context("no file is open")?;
        let name = &done.source.name;
        done.cursor
            .advance_to(&Position::end())
            .with_context(|| format!("cannot read {name}"))
            .map_err(Error::fatal)?;
        self.earlier = done.cursor.position().after(&self.earlier);
        self.hash_passed(index, next.as_ref());
        self.open = next;
        Ok(())
    }

    fn position(&mut self) -> Position {
        let Some(open) = &mut self.open else {
            // The last files were passed over, or there is none.
            let mut position = self.earlier.clone();
            position.file = self.files.len().saturating_sub(1);
            self.store_ignored(&mut position);
            return position;
        };
        let mut position = open.cursor.position().after(&self.earlier);
        position.file = open.index;
        position.guess = open.guess;
        self.store_ignored(&mut position);
        position
    }
}

impl<T: Send + 'static, C: Cursor, F: Format<T, Cursor = C>> Reader for FileReader<F, T, C> {
    type Item = T;
    type Checkpoint = Position;

    fn open(&mut self, checkpoint: Option<Position>, setup: &mut ReadSetup<'_>) -> Result<()> {
        if self.open.take().is_some_and(|open| !open.is_regular) {
            fail!(
                "{} cannot be read again; run the job once more, with the same input",
                self.describe()
            );
        }
        self.files = match self.is_glob {
            true => setup.remember_as(&self.describe(), || self.list_files())?,
            false => self.list_files()?,
        };
        self.earlier = Position::default();
        self.resumed = checkpoint
            .as_ref()
            .and_then(|at| Some((at.file, at.guess?)));
        self.read.stop = setup.context().stop_signal().clone();
        self.read.keeps_text = setup.keeps_text();
        self.read.is_sliced = self.slice.is_some();
        self.end = None;
        self.read.tally.set(Ignored::default());
        let first = self.open_first(checkpoint.as_ref())?;
        let opening = self.read.tally.get();
        if let Some(first) = &first {
            self.check_slice(first, setup)?;
        }
        self.open = first;
        self.read.tally.set(self.own_opening(opening));
        match checkpoint {
            Some(at) => self.resume(&at, setup).map(|()| self.restore_ignored(&at)),
            None => self.enter_slice(),
        }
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
        self.open.take_if(|open| open.is_regular);
        Ok(())
    }

    fn checkpoint(&mut self) -> Position {
        self.position()
    }

    fn describe(&self) -> String {
        if self.path == Path::new("-") {
            "standard input".to_owned()
        } else if self.is_stream {
            self.path.display().to_string()
        } else {
            path::absolute(&self.path).display().to_string()
        }
    }

    #[inline]
    fn origin<'a>(&'a self) -> Origin<'a> {
        let origin = |open: &'a OpenFile<C>| Origin {
            source: Some(&open.source),
            ..open.cursor.origin()
        };
        self.open.as_ref().map_or_else(Origin::default, origin)
    }

    fn progress(&self) -> Option<f64> {
        let OpenFile { index, cursor, .. } = self.open.as_ref()?;
        if let Some(Slice { start, end, .. }) = self.slice {
            let length = end.min(cursor.size()).saturating_sub(start);
            return Some((cursor.offset().saturating_sub(start) as f64 / length as f64).min(1.0));
        }
        let size_of =
            |files: &[(PathBuf, u64)]| files.last().map_or(0.0, |(_, total)| *total as f64);
        let before = size_of(&self.files[..*index]);
        let own = size_of(&self.files[..=*index]) - before;
        Some(((before + own * cursor.progress()?) / size_of(&self.files)).min(1.0))
    }

    fn ignored(&self) -> Ignored {
        self.read.tally.get()
    }

    fn access(&self) -> Access {
        if self.open.as_ref().is_some_and(|open| open.is_regular) {
            Access::Replayable
        } else {
            Access::OnDemand
        }
    }
}

/// Of the errors of [`Format::find`], only a `ParseError` may be skipped.
#[cold]
fn fatal_unless_bad_record(error: Error) -> Error {
    if error.is::<ParseError>() {
        error
    } else {
        error.fatal()
    }
}

/// Whether [`Format::find`] has passed a record, good or bad.
fn or_bad_record(found: Result<bool>) -> Result<bool> {
    found.or_else(|error| {
        if error.is::<ParseError>() {
            Ok(true)
        } else {
            Err(error)
        }
    })
}

impl<F, T, C> std::fmt::Debug for FileReader<F, T, C> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "FileReader({})", self.path.display())
    }
}
