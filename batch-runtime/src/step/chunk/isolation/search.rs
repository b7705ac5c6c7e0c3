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
        Self {
            next: 0,
            len,
            width: len,
            widest,
            suspect_end: 0,
        }
    }

    pub fn piece(&self) -> Option<Range<usize>> {
        let width = if self.next < self.suspect_end {
            ((self.suspect_end - self.next) / 2).max(1)
        } else {
            self.width
        };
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
        self.width = index - self.next;
        self.suspect_end = 0;
    }

    pub fn skipped(&mut self, index: usize) {
        self.next = index + 1;
        self.width = Self::WIDTH_AFTER_A_SKIP;
        self.suspect_end = 0;
    }
}

#[cfg(test)]
mod tests {
    use super::Search;

    /// Searches as the chunk loop does, and gives the items that passed and the total size of the
    /// pieces tried.
    fn search(
        len: usize,
        widest: usize,
        is_bad: impl Fn(usize) -> bool,
        names_item: bool,
    ) -> (Vec<usize>, usize) {
        let mut search = Search::new(len, widest);
        let mut passed = Vec::new();
        let mut cost = 0;
        while let Some(piece) = search.piece() {
            assert!(!piece.is_empty() && piece.len() <= widest);
            cost += piece.len();
            match piece.clone().find(|item| is_bad(*item)) {
                None => {
                    passed.extend(piece.clone());
                    search.passed(piece);
                }
                Some(item) if item == piece.start && (names_item || piece.len() == 1) => {
                    search.skipped(item)
                }
                Some(item) if names_item => search.stop_before(item),
                Some(_) => search.narrow(piece),
            }
        }
        (passed, cost)
    }

    #[test]
    fn each_good_item_passes_once_and_in_order() {
        for len in 0..10 {
            for bad in 0..1_u32 << len {
                let is_bad = |item: usize| bad >> item & 1 == 1;
                let good: Vec<usize> = (0..len).filter(|item| !is_bad(*item)).collect();
                for (widest, names_item) in [(usize::MAX, false), (usize::MAX, true), (1, false)] {
                    assert_eq!(search(len, widest, is_bad, names_item).0, good);
                }
            }
        }
    }

    #[test]
    fn a_clean_chunk_is_one_piece() {
        assert_eq!(Search::new(1000, usize::MAX).piece(), Some(0..1000));
    }

    #[test]
    fn the_cost_grows_with_the_chunk_and_no_faster() {
        // The denser the bad items, the more often a piece of 32 is tried and halved.
        for (every, per_item) in [(1, 66), (7, 12), (100, 6), (5000, 5)] {
            for len in [10_000, 100_000] {
                let cost = search(len, usize::MAX, |item| item % every == every - 1, false).1;
                assert!(cost <= per_item * len, "every {every} of {len}: {cost}");
            }
        }
    }
}
