use serde::Serialize;

use super::origins::Origins;
use super::{Origin, Reader};
use crate::error::{Error, Result};
use crate::record::{Decode, Undecoded, stored};

/// When to end a chunk, and what to keep of it.
#[derive(Clone, Copy)]
pub struct Fill {
    /// The most records.
    pub records: usize,
    /// Roughly the most memory.
    pub bytes: usize,
    /// Whether the text of each record is kept.
    pub keep_text: bool,
    /// Whether to make the items even if the reader could leave that to the loop.
    pub decode: bool,
}

/// What a failed read did to the reader's checkpoint.
#[derive(Clone, Copy, PartialEq)]
pub enum Moved {
    /// It is past the record.
    Yes,
    /// It is where it was.
    No,
    /// Its checkpoint is `()`.
    Unknown,
}

/// What the step makes of read errors.
pub trait ReadErrorPolicy {
    /// Whether any error can lead to something other than the end of the step.
    fn is_tolerant(&self) -> bool;

    /// Whether the error took no record with it, so that it must not be counted or skipped.
    fn is_no_record(&self, error: &Error, moved: Moved) -> bool;

    /// Keeps the error of the last record, and says whether it will fail the step.
    fn keep(&mut self, error: Error, moved: Moved, origins: &Origins) -> bool;
}

/// Where a chunk's records go.
pub struct ChunkBuffers<'a, T> {
    /// A record that could not be read leaves `None`.
    pub items: &'a mut Vec<Option<T>>,
    /// Where each came from.
    pub origins: &'a mut Origins,
    /// The records, if their items are to be made later.
    pub undecoded: &'a mut Undecoded,
    /// Takes the errors.
    pub errors: &'a mut dyn ReadErrorPolicy,
}

/// What came of filling a chunk.
pub struct Filled<T> {
    /// Roughly the memory that the items take.
    pub size: usize,
    /// Whether the input is at its end.
    pub is_last: bool,
    /// Set if the records are undecoded.
    pub decode: Option<Decode<T>>,
    /// The reader's checkpoint after the last record, as it is stored.
    pub position: String,
    /// An error that is no record, and has ended the chunk early.
    pub interruption: Option<Error>,
}

impl<T> ChunkBuffers<'_, T> {
    /// Has a reader fill them.
    ///
    /// # Errors
    ///
    /// If its checkpoint cannot be stored.
    #[inline]
    pub fn fill(self, reader: &mut impl Reader<Item = T>, fill: Fill) -> Result<Filled<T>> {
        let Self {
            items,
            origins,
            undecoded,
            errors,
        } = self;
        let mut chunk = ReadChunk {
            items,
            origins,
            undecoded,
            errors,
            fill,
            size: 0,
            is_last: false,
            decode: None,
            position: None,
        };
        let interruption = reader.read_chunk(&mut chunk).err();
        Ok(Filled {
            size: chunk.size,
            is_last: chunk.is_last && interruption.is_none(),
            decode: chunk.decode,
            position: chunk
                .position
                .map_or_else(|| stored::to_text(&reader.checkpoint()), Ok)?,
            interruption,
        })
    }
}

/// The chunk that a reader is filling, in [`Reader::read_chunk`].
///
/// ```
/// # use batch_runtime::{Origin, ReadChunk, prelude::*};
/// # struct Countdown(u32);
/// # impl Countdown {
/// fn read_chunk(&mut self, chunk: &mut ReadChunk<u32>) -> Result<()> {
///     while !chunk.is_full() {
///         match self.0.checked_sub(1) {
///             Some(next) => {
///                 self.0 = next;
///                 chunk.push(Ok(next), Origin::default());
///             }
///             None => chunk.end_input(),
///         }
///     }
///     Ok(())
/// }
/// # }
/// ```
pub struct ReadChunk<'a, T> {
    /// A record that could not be read leaves `None`.
    items: &'a mut Vec<Option<T>>,
    origins: &'a mut Origins,
    undecoded: &'a mut Undecoded,
    errors: &'a mut dyn ReadErrorPolicy,
    fill: Fill,
    /// Roughly the memory that the items take.
    size: usize,
    is_last: bool,
    /// Set if the records are in `undecoded`, for the loop to make items of.
    decode: Option<Decode<T>>,
    /// The checkpoint after the last record, where an outage has since moved the reader's own.
    position: Option<String>,
}

impl<T> ReadChunk<'_, T> {
    /// A guess at the heap of an item whose reader cannot say.
    const MIN_ITEM_SIZE: usize =
        size_of::<Option<T>>() + if std::mem::needs_drop::<T>() { 96 } else { 8 };

    /// Whether it wants no more records. It still takes the rest of a page that the reader cannot
    /// split.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.is_last
            || self.origins.records >= self.fill.records as u64
            || self.size >= self.fill.bytes
    }

    /// Adds a record: its item, or the error that is its fault. An outage is no record: return it
    /// from `read_chunk` instead, with the checkpoint still before what was not pushed.
    #[inline]
    pub fn push(&mut self, item: Result<T>, origin: Origin<'_>) {
        if !self.is_last {
            self.push_read(item, Moved::Yes, origin);
        }
    }

    /// Says that the input has no more records.
    pub fn end_input(&mut self) {
        self.is_last = true;
    }

    /// Fills the chunk for a reader that reads in two halves: `find` adds the next record
    /// undecoded, or at the end gives false, and `decode` makes its item. The step may then leave
    /// the second half to a thread that has time for it. The chunk must be empty.
    #[inline]
    pub fn find_each<R: Reader<Item = T>>(
        &mut self,
        reader: &mut R,
        find: impl Fn(&mut R, &mut Undecoded) -> Result<bool>,
        decode: Decode<T>,
    ) -> Result<()> {
        self.decode = (!self.fill.decode && self.origins.len == 0).then_some(decode);
        while !self.is_full() {
            let read = match self.decode {
                Some(_) => find(reader, self.undecoded).map(|found| found.then_some(None)),
                None => reader.read().map(|item| item.map(Some)),
            };
            match read {
                Ok(None) => self.end_input(),
                Ok(Some(item)) => {
                    self.items.extend(item.map(Some));
                    self.push_origin(reader.origin());
                }
                Err(error) if error.is_outage() => return Err(error),
                Err(error) => self.push_read(Err(error), Moved::Yes, reader.origin()),
            }
        }
        Ok(())
    }

    /// Fills the chunk by calling [`Reader::read`] for each record.
    #[inline]
    pub fn read_each<R: Reader<Item = T> + ?Sized>(&mut self, reader: &mut R) -> Result<()> {
        let watches_position = self.errors.is_tolerant();
        while !self.is_full() {
            let before = watches_position.then(|| reader.checkpoint());
            match reader.read() {
                Ok(None) => self.end_input(),
                Ok(Some(item)) => self.push_read(Ok(item), Moved::Yes, reader.origin()),
                Err(error) => {
                    let moved = before.as_ref().map_or(Ok(Moved::Yes), |before| {
                        movement(before, &reader.checkpoint())
                    })?;
                    if before.is_some() && self.errors.is_no_record(&error, moved) {
                        self.position = before.as_ref().map(stored::to_text).transpose()?;
                        return Err(error);
                    }
                    self.push_read(Err(error), moved, reader.origin());
                }
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn push_read(&mut self, item: Result<T>, moved: Moved, origin: Origin<'_>) {
        self.push_origin(origin);
        match item {
            Ok(item) => self.items.push(Some(item)),
            Err(error) => {
                self.items.extend(self.decode.is_none().then_some(None));
                self.is_last = self.errors.keep(error, moved, self.origins);
            }
        }
    }

    #[inline(always)]
    fn push_origin(&mut self, origin: Origin<'_>) {
        self.size += Self::MIN_ITEM_SIZE + origin.size.max(origin.text.len());
        self.origins.push(origin, self.fill.keep_text);
    }
}

fn movement<C: Serialize>(before: &C, after: &C) -> Result<Moved> {
    Ok(match stored::to_text(after)? {
        after if after == "()" => Moved::Unknown,
        after if after == stored::to_text(before)? => Moved::No,
        _ => Moved::Yes,
    })
}
