use std::ops::Range;

/// Which piece of a chunk to try next.
///
/// It starts with all of it. A piece that fails without naming an item is halved until one item
/// is left. After a skip the pieces start small and double, so that a chunk with many bad items
/// costs time in proportion to its size.
pub(super) struct Search {
    next: usize,
    len: usize,
    width: usize,
    widest: usize,
    /// The end of the stretch that is known to hold a bad item.
    suspect_end: usize,
}

impl Search {
    const WIDTH_AFTER_A_SKIP: usize = 32;

    pub fn new(len: usize, widest: usize) -> Self {
        Self { next: 0, len, width: len, widest, suspect_end: 0 }
    }

    pub fn piece(&self) -> Option<Range<usize>> {
        let width = if self.next < self.suspect_end { ((self.suspect_end - self.next) / 2).max(1) } else { self.width };
        (self.next < self.len).then(|| self.next..self.len.min(self.next + width.min(self.widest)))
    }

    pub fn passed(&mut self, piece: Range<usize>) {
        self.next = piece.end;
        self.width = (self.width * 2).clamp(1, self.len);
    }

    /// The piece holds a bad item somewhere.
    pub fn narrow(&mut self, piece: Range<usize>) {
        self.suspect_end = piece.end;
    }

    /// The next piece ends just before this item.
    pub fn stop_before(&mut self, index: usize) {
        (self.width, self.suspect_end) = (index - self.next, 0);
    }

    pub fn skipped(&mut self, index: usize) {
        (self.next, self.width, self.suspect_end) = (index + 1, Self::WIDTH_AFTER_A_SKIP, 0);
    }
}
