//! A file as text.

use std::io::{self, ErrorKind, Read};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use xxhash_rust::xxh3::Xxh3Default;

use super::{Charset, Cursor, Position};
use crate::error::{Error, Result, fail};
use crate::item::Origin;

const BLOCK: usize = 128 << 10;

/// The most that is kept to be read again. Endless blank lines must not fill the memory.
const MAX_PINNED: usize = 2 << 20;

/// The text of one file as UTF-8, with a window onto what comes next and a hash of all that is
/// behind.
///
/// A restart reads forward to its position. It has to, to check the hash, and so compressed files
/// and pipes resume in the same way as plain ones.
pub struct Input {
    source: Box<dyn Read + Send>,
    buffer: Vec<u8>,
    /// The part of the buffer that has not been consumed.
    window: Range<usize>,
    /// How much of the buffer is in the hash, and how many bytes came before the buffer.
    hashed: usize,
    before: u64,
    hasher: Xxh3Default,
    at_end: bool,
    line: u64,
    /// The last record's place in the buffer, and its first line.
    record: (Range<usize>, u64),
    max_record_size: usize,
    charset: Charset,
    pub(super) has_bom: bool,
    /// For a regular file, the bytes that have been taken from the disk, and how many it has.
    pub(super) on_disk: Option<(Arc<AtomicU64>, u64)>,
    state: u64,
    /// Whether what is consumed stays in the buffer, to be read again.
    is_pinned: bool,
    /// Why the source failed meanwhile. Asked again, it might seem to have ended.
    failure: Option<io::Error>,
}

impl Input {
    pub(super) fn new(
        mut bytes: Box<dyn Read + Send>,
        charset_of: impl FnOnce(&[u8]) -> Option<Charset>,
        is_text: bool,
        max_record_size: usize,
    ) -> Result<Self> {
        let mut head = Vec::new();
        bytes.by_ref().take(128).read_to_end(&mut head)?;
        let bom = Charset::for_bom(&head).filter(|(charset, _)| is_text || charset.is_utf8());
        let charset = bom
            .map(|(charset, _)| charset)
            .or_else(|| charset_of(&head))
            .unwrap_or_default();
        let rest =
            io::Cursor::new(head.split_off(bom.map_or(0, |(_, length)| length))).chain(bytes);
        Ok(Self {
            source: if is_text {
                charset.transcode(rest)
            } else {
                Box::new(rest)
            },
            buffer: Vec::new(),
            window: 0..0,
            hashed: 0,
            before: 0,
            hasher: Xxh3Default::new(),
            at_end: false,
            line: 1,
            record: (0..0, 1),
            max_record_size,
            charset,
            has_bom: bom.is_some(),
            on_disk: None,
            state: 0,
            is_pinned: false,
            failure: None,
        })
    }

    /// The bytes that are at hand and not consumed yet.
    #[inline]
    pub fn window(&self) -> &[u8] {
        &self.buffer[self.window.clone()]
    }

    /// Whether the window holds all that is left.
    #[inline]
    pub fn at_end(&self) -> bool {
        self.at_end
    }

    /// The name of the file's encoding, if that is not UTF-8.
    pub fn encoding_name(&self) -> Option<&'static str> {
        (!self.charset.is_utf8()).then(|| self.charset.name())
    }

    /// The file's encoding.
    #[inline]
    pub fn charset(&self) -> Charset {
        self.charset
    }

    /// The line on which the window starts.
    pub fn line(&self) -> u64 {
        self.line
    }

    /// A number for the format's own use, such as a depth. It starts at 0, and a restart brings it
    /// back.
    pub fn state(&mut self) -> &mut u64 {
        &mut self.state
    }

    /// Widens the window, because it does not hold a whole record.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, or the window is already longer than a record may be.
    pub fn more(&mut self) -> Result<()> {
        self.check_size(self.window.len())?;
        // Doubling keeps the repeated scans of a long record linear.
        self.look_ahead((self.window.len() * 2).max(1))
    }

    /// Widens the window to this many bytes, or to the end.
    ///
    /// # Errors
    ///
    /// If the file cannot be read.
    pub fn look_ahead(&mut self, bytes: usize) -> Result<()> {
        if !self.is_pinned {
            self.hash();
            self.buffer.copy_within(self.window.clone(), 0);
            self.before += self.window.start as u64;
            self.window = 0..self.window.len();
            self.hashed = 0;
        }
        self.record = (0..0, self.line);
        let end = self.window.start + bytes;
        if self.is_pinned && end > MAX_PINNED {
            fail!("this is too far to look ahead");
        }
        // Pinned, it is full whenever more is needed, and must not grow by a byte at a time.
        let room = if self.is_pinned {
            end.next_power_of_two()
        } else {
            end
        };
        self.buffer
            .resize(self.buffer.len().max(room).max(BLOCK), 0);
        while self.window.end < end && !self.at_end {
            match self.source.read(&mut self.buffer[self.window.end..]) {
                Ok(0) => self.at_end = true,
                Ok(count) => self.window.end += count,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) if self.is_pinned => {
                    self.failure = Some(error);
                    fail!("the file cannot be read");
                }
                Err(error) => return Err(Error::from(error).fatal()),
            }
        }
        Ok(())
    }

    /// Consumes bytes that are no record.
    ///
    /// # Panics
    ///
    /// If the window is shorter.
    pub fn pass(&mut self, length: usize) {
        self.line += count_lines(&self.window()[..length]);
        self.window.start += length;
        self.record = (0..0, self.line);
    }

    /// Consumes one record that spans this many line ends, and returns its text.
    ///
    /// # Errors
    ///
    /// If it is longer than a record may be, or is not valid in the file's encoding.
    ///
    /// # Panics
    ///
    /// If the window is shorter.
    #[inline]
    pub fn take(&mut self, length: usize, lines: u64) -> Result<&str> {
        self.take_bytes(length, lines)?;
        let bytes = &self.buffer[self.record.0.clone()];
        simdutf8::basic::from_utf8(bytes).map_err(|_| self.not_text(bytes))
    }

    /// As [`take`](Self::take), for a file that was opened as [bytes](super::InputFile::bytes).
    ///
    /// # Errors
    ///
    /// If it is longer than a record may be.
    ///
    /// # Panics
    ///
    /// If the window is shorter.
    #[inline]
    pub fn take_bytes(&mut self, length: usize, lines: u64) -> Result<&[u8]> {
        let record = self.window.start..self.window.start + length;
        self.record = (record.clone(), self.line);
        self.check_size(length)?;
        self.window.start += length;
        self.line += lines;
        Ok(&self.buffer[record])
    }

    /// Consumes one line as a record, and returns it without its line end.
    ///
    /// # Errors
    ///
    /// As for [`more`](Self::more) and [`take`](Self::take).
    #[inline]
    pub fn take_line(&mut self) -> Result<Option<&str>> {
        let Some((length, with_end)) = self.line_at(0)? else {
            return Ok(None);
        };
        Ok(Some(&self.take(with_end, 1)?[..length]))
    }

    #[cold]
    fn not_text(&self, bytes: &[u8]) -> Error {
        let good = str::from_utf8(bytes).map_or_else(|error| error.valid_up_to(), str::len);
        let line = self.record.1 + count_lines(&bytes[..good]);
        let encoding = self.charset.name();
        Error::msg(format_args!(
            "line {line} is not valid {encoding}; name the file's encoding, as in \
             .encoding(\"windows-1252\")"
        ))
        .fatal()
    }

    #[inline]
    fn check_size(&self, length: usize) -> Result<()> {
        if length > self.max_record_size {
            fail!(
                "the record that starts on line {} is longer than {} bytes; look there for a \
                 quote or bracket that is never closed, or raise .max_record_size(..)",
                self.line,
                self.max_record_size
            );
        }
        Ok(())
    }

    /// The length of the line that starts `from` bytes into the window, without and with its line
    /// end.
    ///
    /// # Errors
    ///
    /// As for [`more`](Self::more).
    #[inline]
    pub fn line_at(&mut self, from: usize) -> Result<Option<(usize, usize)>> {
        loop {
            let rest = &self.window()[from..];
            match memchr::memchr2(b'\n', b'\r', rest).map(|end| (end, &rest[end..])) {
                Some((end, [b'\r', b'\n', ..])) => return Ok(Some((end, end + 2))),
                Some((end, [b'\n', ..] | [_, _, ..])) => return Ok(Some((end, end + 1))),
                found if self.at_end => {
                    return Ok((!rest.is_empty())
                        .then(|| (found.map_or(rest.len(), |(end, _)| end), rest.len())));
                }
                _ => self.more()?,
            }
        }
    }

    /// The hash of all that has been consumed.
    fn hash(&mut self) -> u64 {
        self.hasher
            .update(&self.buffer[self.hashed..self.window.start]);
        self.hashed = self.window.start;
        self.hasher.digest()
    }

    /// Whether the last record ran up to the end of the file, so that appended text would be part
    /// of it.
    fn ends_mid_line(&self) -> bool {
        let last = self.buffer[self.record.0.clone()].last();
        self.at_end
            && self.window.is_empty()
            && last.is_some_and(|last| !matches!(last, b'\n' | b'\r'))
    }
}

impl Cursor for Input {
    fn position(&mut self) -> Position {
        let mut position = Position::new(self.offset(), self.line, self.hash());
        position.mid_line = self.ends_mid_line();
        position.state = self.state;
        position
    }

    #[inline]
    fn offset(&self) -> u64 {
        self.before + self.window.start as u64
    }

    fn advance_to(&mut self, position: &Position) -> Result<()> {
        self.line = position.line;
        self.state = position.state;
        loop {
            self.window.start += position
                .offset
                .saturating_sub(self.offset())
                .min(self.window.len() as u64) as usize;
            self.look_ahead(1)?;
            if self.offset() >= position.offset || self.window.is_empty() {
                break;
            }
        }
        // A last line that has grown is another record, and ends elsewhere.
        if position.mid_line && !matches!(self.window(), [] | [b'\n' | b'\r', ..]) {
            self.pass(1);
        }
        Ok(())
    }

    fn look_ahead_with(&mut self, look: &mut dyn FnMut(&mut Self)) -> Result<()> {
        let place = (
            self.window.start,
            self.line,
            self.state,
            self.record.clone(),
        );
        let hash = (self.hashed, self.hasher.clone());
        self.is_pinned = true;
        look(self);
        self.is_pinned = false;
        (self.window.start, self.line, self.state, self.record) = place;
        (self.hashed, self.hasher) = hash;
        let failure = self.failure.take();
        failure.map_or(Ok(()), |error| Err(Error::from(error).fatal()))
    }

    #[inline]
    fn origin(&self) -> Origin<'_> {
        let (text, line) = &self.record;
        Origin {
            line: Some(*line),
            text: &self.buffer[text.clone()],
            ..Origin::default()
        }
    }

    fn size(&self) -> u64 {
        self.on_disk.as_ref().map_or(0, |(_, size)| *size)
    }

    fn progress(&self) -> Option<f64> {
        let (taken, size) = self.on_disk.as_ref().filter(|(_, size)| *size > 0)?;
        let fetched = self.before + self.window.end as u64;
        Some(
            taken.load(Relaxed) as f64 / *size as f64 * self.offset() as f64
                / fetched.max(1) as f64,
        )
    }
}

/// Line ends as an editor counts them: LF, CRLF or a lone CR.
pub fn count_lines(bytes: &[u8]) -> u64 {
    memchr::memchr2_iter(b'\n', b'\r', bytes)
        .filter(|&at| bytes[at] == b'\n' || bytes.get(at + 1) != Some(&b'\n'))
        .count() as u64
}
