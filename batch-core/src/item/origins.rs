use std::sync::Arc;

use super::{Origin, Source};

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
        Self {
            line: 0,
            text_end: 0,
            records_end: index as u64 + 1,
        }
    }
}

/// Where each item of a chunk came from.
#[derive(Default)]
pub struct Origins {
    /// The number of items.
    pub len: usize,
    /// Empty as long as each item is one record with no line and no text.
    entries: Vec<Entry>,
    text: Vec<u8>,
    /// Each source, with the index of its first item.
    sources: Vec<(usize, Arc<Source>)>,
    /// The number of input records that they are made of.
    pub records: u64,
    /// Whether an item is not exactly one record. If none is, counting need not touch the entries.
    has_groups: bool,
}

impl Origins {
    // Inlined, this shrinks to two additions for a reader that has no origins.
    #[inline(always)]
    pub(super) fn push(&mut self, origin: Origin<'_>, keep_text: bool) {
        if let Some(source) = origin.source
            && !self
                .sources
                .last()
                .is_some_and(|(_, last)| Arc::ptr_eq(last, source))
        {
            self.sources.push((self.len, Arc::clone(source)));
        }
        self.records += u64::from(origin.records);
        self.has_groups |= origin.records != 1;
        if origin.line.is_some()
            || !origin.text.is_empty()
            || origin.records != 1
            || !self.entries.is_empty()
        {
            self.push_entry(
                origin.line.unwrap_or(0),
                if keep_text { origin.text } else { &[] },
            );
        }
        self.len += 1;
    }

    #[inline]
    fn push_entry(&mut self, line: u64, text: &[u8]) {
        if self.entries.is_empty() {
            self.entries.extend((0..self.len).map(Entry::plain));
        }
        self.text.extend_from_slice(text);
        self.entries.push(Entry {
            line,
            text_end: self.text.len(),
            records_end: self.records,
        });
    }

    #[inline]
    fn entry(&self, index: usize) -> Entry {
        self.entries
            .get(index)
            .copied()
            .unwrap_or(Entry::plain(index))
    }

    /// The input records before this item in the chunk.
    #[inline]
    pub fn records_before(&self, index: usize) -> u64 {
        if !self.has_groups {
            return index as u64;
        }
        index
            .checked_sub(1)
            .map_or(0, |before| self.entry(before).records_end)
    }

    /// The number of input records that an item is made of.
    #[inline]
    pub fn records_of(&self, index: usize) -> u64 {
        self.records_before(index + 1) - self.records_before(index)
    }

    /// The line on which an item starts.
    pub fn line(&self, index: usize) -> Option<u64> {
        Some(self.entry(index).line).filter(|line| *line > 0)
    }

    /// An item as it stood in the input, if that is kept.
    pub fn text(&self, index: usize) -> &[u8] {
        let start = index
            .checked_sub(1)
            .map_or(0, |before| self.entry(before).text_end);
        &self.text[start..self.entry(index).text_end]
    }

    /// The file or query of an item.
    pub fn source(&self, index: usize) -> Option<&Arc<Source>> {
        self.sources
            .iter()
            .rfind(|(first, _)| *first <= index)
            .map(|(_, source)| source)
    }

    /// Empties it and keeps its memory.
    pub fn clear(&mut self) {
        self.len = 0;
        self.records = 0;
        self.has_groups = false;
        self.entries.clear();
        self.text.clear();
        self.sources.clear();
    }
}
