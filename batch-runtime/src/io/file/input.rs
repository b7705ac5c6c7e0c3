use std::io::{Cursor, ErrorKind, Read};
use std::ops::Range;

use encoding_rs::{Encoding, UTF_8};
use xxhash_rust::xxh3::Xxh3Default;

use crate::error::{Error, Result, fail};

const BLOCK: usize = 128 << 10;

/// The text of one file as UTF-8, with a window onto what comes next and a hash of all that is behind.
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
    record_limit: usize,
    /// The encoding, if it is not UTF-8.
    pub(super) encoding: Option<&'static Encoding>,
    pub(super) has_bom: bool,
}

impl Input {
    pub(super) fn new(
        mut bytes: Box<dyn Read + Send>,
        encoding_of: impl FnOnce(&[u8]) -> Option<&'static Encoding>,
        record_limit: usize,
    ) -> Result<Self> {
        let mut head = Vec::new();
        bytes.by_ref().take(128).read_to_end(&mut head)?;
        let bom = Encoding::for_bom(&head);
        let encoding =
            bom.map(|(encoding, _)| encoding).or_else(|| encoding_of(&head)).filter(|encoding| *encoding != UTF_8);
        let rest = Cursor::new(head.split_off(bom.map_or(0, |(_, length)| length))).chain(bytes);
        Ok(Self {
            source: match encoding {
                Some(_) => Box::new(encoding_rs_io::DecodeReaderBytesBuilder::new().encoding(encoding).build(rest)),
                None => Box::new(rest),
            },
            buffer: Vec::new(),
            window: 0..0,
            hashed: 0,
            before: 0,
            hasher: Xxh3Default::new(),
            at_end: false,
            line: 1,
            record: (0..0, 1),
            record_limit,
            encoding,
            has_bom: bom.is_some(),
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

    #[cfg(feature = "xml")]
    pub fn encoding_name(&self) -> Option<&'static str> {
        self.encoding.map(Encoding::name)
    }

    /// The line on which the window starts.
    pub fn line(&self) -> u64 {
        self.line
    }

    /// Widens the window, because it does not hold a whole record.
    pub fn more(&mut self) -> Result<()> {
        self.check_size(self.window.len())?;
        // Doubling keeps the repeated scans of a long record linear.
        self.look_ahead((self.window.len() * 2).max(1))
    }

    /// Widens the window to this many bytes, or to the end.
    pub fn look_ahead(&mut self, bytes: usize) -> Result<()> {
        self.hash();
        self.buffer.copy_within(self.window.clone(), 0);
        self.before += self.window.start as u64;
        (self.window, self.hashed, self.record) = (0..self.window.len(), 0, (0..0, self.line));
        self.buffer.resize(self.buffer.len().max(bytes).max(BLOCK), 0);
        while self.window.end < bytes && !self.at_end {
            match self.source.read(&mut self.buffer[self.window.end..]) {
                Ok(0) => self.at_end = true,
                Ok(count) => self.window.end += count,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(Error::from(error).fatal()),
            }
        }
        Ok(())
    }

    /// Consumes bytes that are no record.
    pub fn pass(&mut self, length: usize) {
        self.line += count_lines(&self.window()[..length]);
        self.window.start += length;
        self.record = (0..0, self.line);
    }

    /// Consumes one record that spans this many line ends, and returns its text.
    #[inline]
    pub fn take(&mut self, length: usize, lines: u64) -> Result<&str> {
        let record = self.window.start..self.window.start + length;
        self.record = (record.clone(), self.line);
        self.check_size(length)?;
        self.window.start += length;
        self.line += lines;
        let bytes = &self.buffer[record];
        match simdutf8::basic::from_utf8(bytes) {
            // The decoder puts this character where it meets bytes that it cannot read.
            Ok(text) if self.encoding.is_none() || !text.contains('\u{fffd}') => Ok(text),
            _ => Err(self.not_text(bytes)),
        }
    }

    /// Consumes one line as a record, and returns it without its line end.
    #[inline]
    pub fn take_line(&mut self) -> Result<Option<&str>> {
        let Some((length, with_end)) = self.line_at(0)? else { return Ok(None) };
        Ok(Some(&self.take(with_end, 1)?[..length]))
    }

    #[cold]
    fn not_text(&self, bytes: &[u8]) -> Error {
        let good = String::from_utf8_lossy(bytes).find('\u{fffd}').unwrap_or(0);
        let (line, encoding) = (self.record.1 + count_lines(&bytes[..good]), self.encoding.unwrap_or(UTF_8).name());
        Error::msg(format_args!(
            "line {line} is not valid {encoding}; name the file's encoding, as in .encoding(\"windows-1252\")"
        ))
        .fatal()
    }

    #[inline]
    fn check_size(&self, length: usize) -> Result<()> {
        if length > self.record_limit {
            fail!(
                "the record that starts on line {} is longer than {} bytes; look there for a quote or bracket that is never closed, \
                 or raise .max_record_size(..)",
                self.line,
                self.record_limit
            );
        }
        Ok(())
    }

    /// The length of the line that starts `from` bytes into the window, without and with its line end.
    #[inline]
    pub fn line_at(&mut self, from: usize) -> Result<Option<(usize, usize)>> {
        loop {
            let rest = &self.window()[from..];
            match memchr::memchr2(b'\n', b'\r', rest).map(|end| (end, &rest[end..])) {
                Some((end, [b'\r', b'\n', ..])) => return Ok(Some((end, end + 2))),
                Some((end, [b'\n', ..] | [_, _, ..])) => return Ok(Some((end, end + 1))),
                found if self.at_end => {
                    return Ok((!rest.is_empty()).then(|| (found.map_or(rest.len(), |(end, _)| end), rest.len())));
                }
                _ => self.more()?,
            }
        }
    }

    /// The last record's text and first line.
    #[inline]
    pub(super) fn record(&self) -> (&[u8], u64) {
        (&self.buffer[self.record.0.clone()], self.record.1)
    }

    pub(super) fn offset(&self) -> u64 {
        self.before + self.window.start as u64
    }

    /// The bytes that have come from the source, consumed or not.
    pub(super) fn fetched(&self) -> u64 {
        self.before + self.window.end as u64
    }

    /// The hash of all that has been consumed.
    pub(super) fn hash(&mut self) -> u64 {
        self.hasher.update(&self.buffer[self.hashed..self.window.start]);
        self.hashed = self.window.start;
        self.hasher.digest()
    }

    /// Whether the last record ran up to the end of the file, so that appended text would be part of it.
    pub(super) fn ends_mid_line(&self) -> bool {
        self.at_end
            && self.window.is_empty()
            && self.record().0.last().is_some_and(|last| !matches!(last, b'\n' | b'\r'))
    }

    /// Consumes everything up to an offset, or up to the end if that comes first.
    pub(super) fn advance_to(&mut self, offset: u64, line: u64) -> Result<()> {
        loop {
            self.window.start += offset.saturating_sub(self.offset()).min(self.window.len() as u64) as usize;
            self.line = line;
            self.look_ahead(1)?;
            if self.offset() >= offset || self.window.is_empty() {
                return Ok(());
            }
        }
    }
}

/// Line ends as an editor counts them: LF, CRLF or a lone CR.
pub fn count_lines(bytes: &[u8]) -> u64 {
    memchr::memchr2_iter(b'\n', b'\r', bytes)
        .filter(|&at| bytes[at] == b'\n' || bytes.get(at + 1) != Some(&b'\n'))
        .count() as u64
}
