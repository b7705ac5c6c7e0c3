//! A file as it is handed to its format.

use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use xxhash_rust::xxh3::Xxh3Default;

use super::stoppable::Stoppable;
use super::survey::survey;
use super::{Charset, Format, Input, Tally};
use crate::error::{Result, fail};
use crate::item::Frame;
use crate::record::ParseOptions;
use crate::stop::StopSignal;
use crate::store::{ObjectReader, Store};

/// Unpacks a file's bytes, if its name says that they are compressed.
pub type Decompress = fn(&Path, Box<dyn Read + Send>) -> io::Result<Box<dyn Read + Send>>;

/// What the user and the step have said about reading.
pub struct ReadOptions {
    /// Where the files are.
    pub store: Arc<dyn Store>,
    /// How a file that is opened as text is unpacked.
    pub decompress: Decompress,
    /// The label of the encoding of a file without a byte order mark.
    pub encoding: Option<String>,
    /// The most bytes that a record may have.
    pub max_record_size: usize,
    /// Whether the text of skipped records is kept.
    pub keeps_text: bool,
    /// Whether only a slice is read, so that a file which is not text must be hashed whole.
    pub is_sliced: bool,
    /// The step's stop signal.
    pub stop: StopSignal,
    /// Counts what is not a record.
    pub tally: Tally,
}

/// A file that a format has opened.
pub struct OpenedFile<C> {
    /// It stands before the first record.
    pub cursor: C,
    /// What a reject file needs around the records' text.
    pub frame: Frame,
    /// Whether it can be read again, as a pipe cannot.
    pub is_regular: bool,
    /// Of all its bytes, if it is sliced and is not text.
    pub content_hash: Option<u64>,
}

impl ReadOptions {
    /// Has a format open a file, and fixes its guess. The path `-` is standard input.
    ///
    /// # Errors
    ///
    /// Those of [`Format::open`].
    pub fn open<T, F: Format<T>>(
        &self,
        format: &mut F,
        path: &Path,
        parse: &ParseOptions,
    ) -> Result<OpenedFile<F::Cursor>> {
        let mut file = InputFile::new(path, self, parse);
        let (mut cursor, mut frame) = format.open(&mut file)?;
        let ignored = self.tally.get();
        survey(format, &mut cursor, &parse.guesser, file.is_regular)?;
        self.tally.set(ignored);
        parse.guesser.settle();
        file.complete(&mut frame);
        Ok(OpenedFile {
            cursor,
            frame,
            is_regular: file.is_regular,
            content_hash: file.content_hash,
        })
    }
}

/// One file that a [`Format`](super::Format) is to open, as [`text`](Self::text) or
/// [`seekable`](Self::seekable).
pub struct InputFile<'a> {
    path: &'a Path,
    read: &'a ReadOptions,
    parse: ParseOptions,
    /// Whether it was opened, and is neither standard input nor a pipe.
    is_regular: bool,
    /// Of all its bytes, if it is sliced and was opened as seekable.
    content_hash: Option<u64>,
    encoding: Option<&'static str>,
    has_bom: bool,
}

impl<'a> InputFile<'a> {
    fn new(path: &'a Path, read: &'a ReadOptions, parse: &ParseOptions) -> Self {
        Self {
            path,
            read,
            parse: parse.clone(),
            is_regular: false,
            content_hash: None,
            encoding: None,
            has_bom: false,
        }
    }

    /// How the user has said that values are written.
    pub fn options(&self) -> &ParseOptions {
        &self.parse
    }

    /// The most bytes that a record may have. [`Input`] enforces it; a cursor of your own must do
    /// so itself.
    pub fn max_record_size(&self) -> usize {
        self.read.max_record_size
    }

    /// Whether the text of skipped records is kept, so that
    /// [`Origin::text`](crate::item::Origin::text) is worth making.
    pub fn keeps_text(&self) -> bool {
        self.read.keeps_text
    }

    /// For a cursor of your own, which should check it whenever it reads far without giving a
    /// record.
    pub fn stop_signal(&self) -> &StopSignal {
        &self.read.stop
    }

    /// Where to count the rows that are not records. Keep it for `find`.
    pub fn tally(&self) -> Tally {
        self.read.tally.clone()
    }

    /// Opens it as text: decompressed as its name says, and decoded into UTF-8.
    ///
    /// # Errors
    ///
    /// If it cannot be opened, or the user has named an unknown encoding.
    pub fn text(&mut self) -> Result<Input> {
        self.text_declaring(|_| None)
    }

    /// As [`text`](Self::text), for a file that may name its encoding in its first 128 bytes. A
    /// byte order mark and the user's choice come before the label that `declared` finds there.
    ///
    /// # Errors
    ///
    /// As for `text`.
    pub fn text_declaring(
        &mut self,
        declared: impl FnOnce(&[u8]) -> Option<String>,
    ) -> Result<Input> {
        self.input(declared, true)
    }

    /// Opens it decompressed but not decoded, for records that are not all text. Take them with
    /// [`Input::take_bytes`], and decode their text with [`Input::charset`].
    ///
    /// # Errors
    ///
    /// As for [`text`](Self::text).
    pub fn bytes(&mut self) -> Result<Input> {
        self.input(|_| None, false)
    }

    fn input(
        &mut self,
        declared: impl FnOnce(&[u8]) -> Option<String>,
        is_text: bool,
    ) -> Result<Input> {
        let chosen = self
            .read
            .encoding
            .as_deref()
            .map(Charset::for_label)
            .transpose()?;
        // A declaration that could be read as ASCII is in neither of these, whatever it says.
        let is_possible = |charset: &Charset| !charset.is_utf16() && !charset.is_ebcdic();
        let charset_of = |head: &[u8]| {
            chosen.or_else(|| {
                Charset::for_label(&declared(head)?)
                    .ok()
                    .filter(is_possible)
            })
        };

        let mut on_disk = None;
        let mut bytes: Box<dyn Read + Send> = Box::new(io::stdin());
        if let Some(file) = self.open()? {
            let taken = Arc::<AtomicU64>::default();
            self.is_regular = file.size().is_some();
            on_disk = file.size().map(|size| (Arc::clone(&taken), size));
            bytes = (self.read.decompress)(self.path, Box::new(Counted { file, taken }))?;
        }
        // What was taken from a pipe cannot be read again, so its chunk must be finished.
        if self.is_regular {
            bytes = Box::new(Stoppable::new(bytes, self.read.stop.clone()));
        }
        let mut input = Input::new(bytes, charset_of, is_text, self.read.max_record_size)?;
        input.on_disk = on_disk;
        self.encoding = if is_text {
            input.encoding_name()
        } else {
            Some(Frame::BINARY)
        };
        self.has_bom = input.has_bom && is_text;
        Ok(input)
    }

    /// Opens it as it is stored, for a format that is not read from front to back.
    ///
    /// # Errors
    ///
    /// If it cannot be opened, or is standard input or a pipe.
    pub fn seekable(&mut self) -> Result<ObjectReader> {
        let Some(file) = self.open()?.filter(|file| file.size().is_some()) else {
            fail!("this format can only be read from a regular file")
        };
        self.is_regular = true;
        self.content_hash = self
            .read
            .is_sliced
            .then(|| hash_of(file.clone(), &self.read.stop))
            .transpose()?;
        Ok(file)
    }

    /// `None` for standard input.
    fn open(&self) -> io::Result<Option<ObjectReader>> {
        let is_named = self.path != Path::new("-");
        is_named
            .then(|| self.read.store.open(self.path).map(ObjectReader::new))
            .transpose()
    }

    /// Makes a reject file have the encoding of this one.
    fn complete(&self, frame: &mut Frame) {
        frame.encoding = self.encoding.map(str::to_owned);
        frame
            .header
            .insert_str(0, if self.has_bom { "\u{feff}" } else { "" });
    }
}

/// Counts the bytes that are taken from a file, which tell the progress in a compressed one.
struct Counted {
    file: ObjectReader,
    taken: Arc<AtomicU64>,
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read(buffer)?;
        self.taken.fetch_add(count as u64, Relaxed);
        Ok(count)
    }
}

fn hash_of(mut file: ObjectReader, stop: &StopSignal) -> Result<u64> {
    let mut hasher = Xxh3Default::new();
    let mut block = vec![0; 256 << 10];
    while let count @ 1.. = file.read(&mut block)? {
        hasher.update(&block[..count]);
        stop.check()?;
    }
    Ok(hasher.digest())
}
