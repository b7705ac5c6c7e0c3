use std::any::Any;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use crate::error::Error;
use crate::item::{Origin, Source};
use crate::record::Undecoded;
use crate::step::Options;

/// A `Vec` of a type that only the reader, the function and the writer know. This keeps the loop
/// itself free of generics, so it is compiled once however many steps a program has.
pub(super) trait Buffer: Any + Send {
    fn truncate(&mut self, len: usize);
}

impl<T: Send + 'static> Buffer for Vec<T> {
    fn truncate(&mut self, len: usize) {
        Vec::truncate(self, len);
    }
}

pub(in crate::step) struct Items(Box<dyn Buffer>);

impl Default for Items {
    fn default() -> Self {
        Self(Box::new(Vec::<()>::new()))
    }
}

impl Items {
    pub fn of<T: Send + 'static>(&mut self) -> &mut Vec<T> {
        if !(&*self.0 as &dyn Any).is::<Vec<T>>() {
            self.0 = Box::new(Vec::<T>::new());
        }
        (&mut *self.0 as &mut dyn Any).downcast_mut().expect("the buffer was just given this type")
    }

    pub fn as_slice<T: 'static>(&self) -> &[T] {
        (&*self.0 as &dyn Any).downcast_ref::<Vec<T>>().map_or(&[], Vec::as_slice)
    }
}

#[derive(Clone, Copy)]
struct Entry {
    /// 0 where the reader has no lines.
    line: u64,
    text_end: usize,
    records_end: u64,
}

impl Entry {
    #[inline]
    fn plain(index: usize) -> Self {
        Self { line: 0, text_end: 0, records_end: index as u64 + 1 }
    }
}

/// Where each item of a chunk came from.
#[derive(Default)]
pub(in crate::step) struct Origins {
    pub len: usize,
    /// Empty as long as each item is one record with no line and no text.
    entries: Vec<Entry>,
    text: Vec<u8>,
    /// Each source, with the index of its first item.
    sources: Vec<(usize, Arc<Source>)>,
    pub records: u64,
    /// Whether an item is not exactly one record. If none is, counting need not touch the entries.
    has_groups: bool,
}

impl Origins {
    // Inlined, this shrinks to two additions for a reader that has no origins.
    #[inline(always)]
    pub fn push(&mut self, origin: Origin<'_>, keep_text: bool) {
        if let Some(source) = origin.source
            && !self.sources.last().is_some_and(|(_, last)| Arc::ptr_eq(last, source))
        {
            self.sources.push((self.len, Arc::clone(source)));
        }
        self.records += u64::from(origin.records);
        self.has_groups |= origin.records != 1;
        if origin.line.is_some() || !origin.text.is_empty() || origin.records != 1 || !self.entries.is_empty() {
            self.push_entry(origin.line.unwrap_or(0), if keep_text { origin.text } else { &[] });
        }
        self.len += 1;
    }

    #[inline]
    fn push_entry(&mut self, line: u64, text: &[u8]) {
        if self.entries.is_empty() {
            self.entries.extend((0..self.len).map(Entry::plain));
        }
        self.text.extend_from_slice(text);
        self.entries.push(Entry { line, text_end: self.text.len(), records_end: self.records });
    }

    #[inline]
    fn entry(&self, index: usize) -> Entry {
        self.entries.get(index).copied().unwrap_or(Entry::plain(index))
    }

    /// The input records before this item in the chunk.
    #[inline]
    pub fn records_before(&self, index: usize) -> u64 {
        if !self.has_groups {
            return index as u64;
        }
        index.checked_sub(1).map_or(0, |before| self.entry(before).records_end)
    }

    #[inline]
    pub fn records_of(&self, index: usize) -> u64 {
        self.records_before(index + 1) - self.records_before(index)
    }

    pub fn line(&self, index: usize) -> Option<u64> {
        Some(self.entry(index).line).filter(|line| *line > 0)
    }

    pub fn text(&self, index: usize) -> &[u8] {
        let start = index.checked_sub(1).map_or(0, |before| self.entry(before).text_end);
        &self.text[start..self.entry(index).text_end]
    }

    pub fn source(&self, index: usize) -> Option<&Arc<Source>> {
        self.sources.iter().rfind(|(first, _)| *first <= index).map(|(_, source)| source)
    }
}

/// Turns a chunk's undecoded records into its items, and adds to its errors.
pub(in crate::step) type DecodeAll = dyn Fn(&mut Items, &Undecoded, &mut Vec<(usize, Error)>, &Options) + Send;

/// One chunk on its way from the reader to the commit.
#[derive(Default)]
pub(in crate::step) struct Records {
    /// An `Option` of each item; a record that could not be read leaves `None`.
    pub items: Items,
    pub origins: Origins,
    pub unreadable: Vec<(usize, Error)>,
    /// The records, where the reading thread has left it to the loop to make items of them.
    pub undecoded: Undecoded,
    pub decode: Option<Box<DecodeAll>>,
    /// The error that ended reading.
    pub failure: Option<Error>,
    /// A transient error that came after the last item, and is no record.
    pub interruption: Option<Error>,
    /// The reader's checkpoint after the last item.
    pub position: String,
    pub progress: Option<f64>,
    pub is_last: bool,
    /// Roughly the memory that the items take.
    pub size: usize,
    /// The number of the chunk's first record in the input.
    pub first_record: u64,

    pub outputs: Items,
    /// For each item processed so far, where its outputs end.
    pub output_ends: Vec<usize>,
    /// Which outputs a writer that cannot undo has accepted.
    pub accepted: Vec<bool>,
    /// The errors of outputs that it left out, until each has had its turn to be retried or skipped.
    pub omitted: HashMap<usize, Error>,
}

impl Records {
    pub fn len(&self) -> usize {
        self.origins.len
    }

    /// For the loop, which frees only the items that it made: freeing another thread's memory is slow.
    pub fn drop_own_items(&mut self) {
        if self.decode.is_some() {
            self.drop_items();
        }
    }

    fn drop_items(&mut self) {
        self.items.0.truncate(0);
        self.forget_outputs_from(0);
    }

    /// Empties it and keeps its memory.
    pub fn clear(&mut self) {
        self.drop_items();
        match self.decode.take() {
            Some(_) => self.undecoded.clear(),
            // Where the reading thread keeps ahead, this memory would lie idle.
            None => self.undecoded = Undecoded::default(),
        }
        let Origins { len, entries, text, sources, records, has_groups } = &mut self.origins;
        (*len, *records, *has_groups) = (0, 0, false);
        entries.clear();
        text.clear();
        sources.clear();
        self.accepted.clear();
        self.omitted.clear();
        self.size = 0;
    }

    #[inline]
    pub fn record_number(&self, index: usize) -> u64 {
        self.first_record + self.origins.records_before(index)
    }

    #[inline]
    pub fn outputs_of(&self, items: Range<usize>) -> Range<usize> {
        let start_of = |index: usize| index.checked_sub(1).map_or(0, |before| self.output_ends[before]);
        start_of(items.start)..start_of(items.end)
    }

    pub fn item_of(&self, output: usize) -> usize {
        self.output_ends.partition_point(|end| *end <= output)
    }

    /// Counts the next item as processed, with no outputs.
    pub fn pass_over(&mut self) {
        let end = self.output_ends.last().copied().unwrap_or(0);
        self.output_ends.push(end);
        self.accepted.truncate(end);
        self.omitted.retain(|output, _| *output < end);
    }

    pub fn forget_outputs_from(&mut self, index: usize) {
        self.output_ends.truncate(index);
        self.outputs.0.truncate(self.output_ends.last().copied().unwrap_or(0));
    }

    /// Some items, as a person would find them in the input.
    pub fn place(&self, items: Range<usize>) -> String {
        let (first, last) = (items.start, items.end.saturating_sub(1).max(items.start));
        if first >= self.len() {
            return format!("record {}", self.first_record + self.origins.records);
        }
        let span = |what: &str, from: u64, to: u64| {
            if from == to { format!("{what} {from}") } else { format!("{what}s {from} to {to}") }
        };
        let records = span("record", self.record_number(first), self.record_number(last));
        match (self.origins.source(first), self.origins.line(first).zip(self.origins.line(last))) {
            (Some(source), Some((from, to))) => format!("{records} ({}, {})", source.name, span("line", from, to)),
            (Some(source), None) => format!("{records} ({})", source.name),
            (None, Some((from, to))) => format!("{records} ({})", span("line", from, to)),
            (None, None) => records,
        }
    }
}
