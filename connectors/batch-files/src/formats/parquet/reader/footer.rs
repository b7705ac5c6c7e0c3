//! Refuses a schema that nests too deeply, before `parquet` follows it by recursion and overflows
//! the stack. The footer is a struct in Thrift's compact form.

use batch_core::error::{Context, Result, fail};
use bytes::Bytes;
use parquet::file::reader::{ChunkReader, Length};

use super::file::ParquetFile;

/// A list or a map takes two levels.
const MAX_DEPTH: usize = 100;

/// How deeply Thrift's own structs and lists may nest. Parquet's need about five levels.
const MAX_THRIFT_DEPTH: u8 = 32;

/// The ids of `FileMetaData.schema` and `SchemaElement.num_children`.
const SCHEMA: i64 = 2;
const NUM_CHILDREN: i64 = 5;

pub(super) const NOT_PARQUET: &str = "it is not a Parquet file, or it is cut short";

/// The file's footer, with a schema that is safe to decode.
pub(super) fn read(file: &ParquetFile) -> Result<Bytes> {
    let end = file.len().checked_sub(8).context(NOT_PARQUET)?;
    let length = match file.get_bytes(end, 8)?[..] {
        [a, b, c, d, b'P', b'A', b'R', b'1'] => u32::from_le_bytes([a, b, c, d]),
        [.., b'P', b'A', b'R', b'E'] => fail!("it is encrypted, and cannot be read"),
        _ => fail!("{NOT_PARQUET}"),
    };
    let start = end.checked_sub(length.into()).context(NOT_PARQUET)?;
    let footer = file.get_bytes(start, length as usize)?;
    if Thrift(&footer).schema_depth().context(NOT_PARQUET)? > MAX_DEPTH {
        fail!("its columns nest more than {MAX_DEPTH} levels deep; write them flatter");
    }
    Ok(footer)
}

struct Thrift<'a>(&'a [u8]);

impl Thrift<'_> {
    const STOP: u8 = 0;

    /// The schema is a list of its elements in depth-first order, each with its count of children.
    fn schema_depth(&mut self) -> Option<usize> {
        let mut id = 0;
        loop {
            match self.field(&mut id)? {
                Self::STOP => return None,
                _ if id == SCHEMA => break,
                kind => self.skip(kind, MAX_THRIFT_DEPTH)?,
            }
        }
        // For each open group, the children that are still to come.
        let mut open: Vec<i64> = Vec::new();
        let mut depth = 0;
        for _ in 0..self.list()?.1 {
            while open.pop_if(|left| *left <= 0).is_some() {}
            if let Some(left) = open.last_mut() {
                *left -= 1;
            }
            depth = depth.max(open.len());
            if depth > MAX_DEPTH {
                break;
            }
            open.push(self.children()?);
        }
        Some(depth)
    }

    fn children(&mut self) -> Option<i64> {
        let mut id = 0;
        let mut children = 0;
        loop {
            match self.field(&mut id)? {
                Self::STOP => return Some(children),
                _ if id == NUM_CHILDREN => children = self.signed()?,
                kind => self.skip(kind, MAX_THRIFT_DEPTH)?,
            }
        }
    }

    /// Reads the header of a struct's next field, and gives its kind.
    fn field(&mut self, id: &mut i64) -> Option<u8> {
        let header = *self.0.split_off_first()?;
        *id = match (header >> 4, header & 15) {
            (_, Self::STOP) => *id,
            (0, _) => self.signed()?,
            (delta, _) => id.checked_add(delta.into())?,
        };
        Some(header & 15)
    }

    /// Reads the header of a list, and gives the kind and count of its elements.
    fn list(&mut self) -> Option<(u8, u64)> {
        let header = *self.0.split_off_first()?;
        let count = match header >> 4 {
            15 => self.varint()?,
            count => count.into(),
        };
        Some((header & 15, count))
    }

    fn skip(&mut self, kind: u8, levels: u8) -> Option<()> {
        let levels = levels.checked_sub(1)?;
        let size = match kind {
            // A field's header holds its boolean.
            1 | 2 => 0,
            3 => 1,
            4..=6 => return self.varint().map(drop),
            7 => 8,
            8 => self.varint()?.try_into().ok()?,
            9 | 10 => {
                let (kind, count) = self.list()?;
                // In a list, a boolean takes a byte.
                return (0..count).try_for_each(|_| self.skip(kind.max(3), levels));
            }
            12 => loop {
                match self.field(&mut 0)? {
                    Self::STOP => return Some(()),
                    kind => self.skip(kind, levels)?,
                }
            },
            _ => return None,
        };
        self.0.split_off(..size).map(drop)
    }

    fn varint(&mut self) -> Option<u64> {
        let (number, length) = varint(self.0)?;
        self.0.split_off(..length).map(|_| number)
    }

    fn signed(&mut self) -> Option<i64> {
        let zigzag = self.varint()?;
        Some((zigzag >> 1).cast_signed() ^ -(zigzag & 1).cast_signed())
    }
}

/// The number at the start of these bytes, and how many it takes.
pub(super) fn varint(bytes: &[u8]) -> Option<(u64, usize)> {
    let length = bytes.iter().take(10).position(|byte| *byte < 0x80)? + 1;
    let add = |number: u64, byte: &u8| number << 7 | u64::from(byte & 0x7f);
    Some((bytes[..length].iter().rfold(0, add), length))
}
