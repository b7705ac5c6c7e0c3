//! Refuses a workbook that would unpack to far more than it seems to hold.
//!
//! `calamine` holds any cell whole, and has no limits or hooks. But to open a part of the zip
//! archive it must seek to that part's header, so each part is checked then. Other sheets and
//! pictures cost nothing.

use std::cell::Cell;
use std::collections::HashSet;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::rc::Rc;

use batch_core::error::{Error, Result, fail};
use batch_core::store::ObjectReader;
use flate2::bufread::DeflateDecoder;

/// Sheets usually unpack to 5 to 30 times their size, and a zip bomb to several hundred times.
const MAX_RATIO: u64 = 100;

/// What each tag in the table of styles counts for. The shortest ones take hundreds of bytes in
/// memory.
const BYTES_PER_STYLE_TAG: u64 = 32;

/// In the name of the element that lists merged cells.
const MERGE_TAG: &[u8] = b"mergeCell";

const RAISE: &str = "if that is right, raise .max_unpacked_size(..)";

/// A workbook's file, which fails every read once a part has been refused.
pub struct Archive {
    file: BufReader<ObjectReader>,
    max_unpacked_size: u64,
    has_sought: bool,
    /// The places that have been checked for a part.
    checked: HashSet<u64>,
    has_merged_cells: Rc<Cell<bool>>,
    /// Kept here, since `calamine` passes over the errors of some parts.
    refusal: Option<Error>,
}

impl Archive {
    /// Lends the file to `read`. A refusal takes the place of its result.
    pub fn with(
        file: ObjectReader,
        max_unpacked_size: u64,
        read: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let file = BufReader::new(file);
        let mut archive = Self {
            file,
            max_unpacked_size,
            has_sought: false,
            checked: HashSet::new(),
            has_merged_cells: Rc::default(),
            refusal: None,
        };
        let result = read(&mut archive);
        // `calamine` would take a file that has changed for a damaged one.
        archive.file.get_ref().check()?;
        archive.refusal.map_or(result, Err)
    }

    /// Becomes true once a part that may have merged cells has been opened. It saves parsing every
    /// sheet twice.
    pub fn has_merged_cells(&self) -> Rc<Cell<bool>> {
        Rc::clone(&self.has_merged_cells)
    }

    /// Checks the part that starts here, if one does. Damage is left for `calamine` to report.
    fn check_part(&mut self) -> Result<()> {
        let Some(header) = PartHeader::read(&mut self.file) else {
            return Ok(());
        };
        let mut sizes = Sizes {
            name: &header.name,
            limit: self.max_unpacked_size,
            unpacked: 0,
            tags: 0,
            text: 0,
        };
        let mut tail = Vec::new();
        let mut add = |block: &[u8], packed| {
            // The tag may lie across two blocks.
            tail.drain(..tail.len().saturating_sub(MERGE_TAG.len()));
            tail.extend_from_slice(block);
            if memchr::memmem::find(&tail, MERGE_TAG).is_some() {
                self.has_merged_cells.set(true);
            }
            sizes.add(block, packed)
        };
        let mut block = [0; 16 << 10];
        if header.is_deflated {
            let mut part = DeflateDecoder::new(&mut self.file);
            while let Ok(count @ 1..) = part.read(&mut block) {
                add(&block[..count], part.total_in())?;
            }
        } else {
            let mut part = (&mut self.file).take(header.packed_size);
            while let Ok(count @ 1..) = part.read(&mut block) {
                add(&block[..count], header.packed_size)?;
            }
        }
        Ok(())
    }
}

impl Read for Archive {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if std::mem::take(&mut self.has_sought) && self.refusal.is_none() {
            let position = self.file.stream_position()?;
            if self.checked.insert(position) {
                self.refusal = self.check_part().err();
                self.file.seek(SeekFrom::Start(position))?;
            }
        }
        match self.refusal {
            Some(_) => Err(io::ErrorKind::FileTooLarge.into()),
            None => self.file.read(buffer),
        }
    }
}

impl Seek for Archive {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.has_sought = true;
        self.file.seek(to)
    }

    fn stream_position(&mut self) -> io::Result<u64> {
        self.file.stream_position()
    }
}

/// What the zip format calls a local file header.
struct PartHeader {
    name: String,
    is_deflated: bool,
    packed_size: u64,
}

impl PartHeader {
    fn read(file: &mut impl Read) -> Option<Self> {
        let mut fixed = [0; 30];
        file.read_exact(&mut fixed)
            .ok()
            .filter(|()| fixed.starts_with(b"PK\x03\x04"))?;
        let u16_at = |at: usize| usize::from(u16::from_le_bytes([fixed[at], fixed[at + 1]]));
        let name_length = u16_at(26);
        let mut name_and_extra = vec![0; name_length + u16_at(28)];
        file.read_exact(&mut name_and_extra).ok()?;
        Some(Self {
            name: String::from_utf8_lossy(&name_and_extra[..name_length]).into_owned(),
            is_deflated: u16_at(8) == 8,
            packed_size: (u16_at(18) | u16_at(20) << 16) as u64,
        })
    }
}

/// How much of one part has been unpacked.
struct Sizes<'a> {
    name: &'a str,
    limit: u64,
    unpacked: u64,
    /// Counted only in the table of styles.
    tags: u64,
    /// The bytes since the last XML tag began.
    text: u64,
}

impl Sizes<'_> {
    fn add(&mut self, block: &[u8], packed: u64) -> Result<()> {
        let Self { name, limit, .. } = *self;
        self.unpacked += block.len() as u64;
        self.text = match memchr::memrchr(b'<', block) {
            Some(tag) => (block.len() - tag) as u64,
            None => self.text + block.len() as u64,
        };
        if name.to_ascii_lowercase().ends_with("styles.xml") {
            self.tags += memchr::memchr_iter(b'<', block).count() as u64;
        }
        if self.tags * BYTES_PER_STYLE_TAG > limit {
            fail!(
                "its part {name} has over {} tags, far more than styles need; {RAISE}",
                limit / BYTES_PER_STYLE_TAG
            );
        }
        if self.text > limit {
            fail!("a cell or other text in its part {name} is longer than {limit} bytes; {RAISE}");
        }
        if self.unpacked > limit.saturating_add(packed * MAX_RATIO) {
            fail!(
                "its part {name} unpacks to over {limit} bytes and over {MAX_RATIO} times its \
                 size, as a zip bomb does; {RAISE}"
            );
        }
        Ok(())
    }
}
