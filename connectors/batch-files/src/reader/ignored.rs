//! Makes sure that a row which is not a record counts once, however often a format passes it.

use batch_core::error::Result;
use batch_core::file::{Cursor, Format, Position};
use batch_core::item::Ignored;
use batch_core::record::Undecoded;

use super::{FileReader, Slice};

/// The totals when the format found the end of the input, and where that was.
pub(super) struct End {
    place: (usize, u64),
    ignored: Ignored,
}

impl<T, C: Cursor, F: Format<T, Cursor = C>> FileReader<F, T, C> {
    /// The open file, and the offset in it.
    fn place(&self) -> (usize, u64) {
        let open = self.open.as_ref();
        open.map_or((0, 0), |open| (open.index, open.cursor.offset()))
    }

    /// What stands before the first record belongs to the first slice.
    pub(super) fn own_opening(&self, opening: Ignored) -> Ignored {
        match self.slice {
            Some(slice) if self.place().1 < slice.start => Ignored::default(),
            _ => opening,
        }
    }

    pub(super) fn restore_ignored(&mut self, at: &Position) {
        self.read.tally.set(at.ignored.clone());
        if at.is_counted_to_end {
            self.count_end();
        }
    }

    pub(super) fn store_ignored(&self, at: &mut Position) {
        at.ignored = self.read.tally.get();
        at.is_counted_to_end = !at.ignored.is_empty()
            && self
                .end
                .as_ref()
                .is_some_and(|end| end.place == self.place());
    }

    /// A format may count a trailer without passing it, and is asked again after a restart there.
    #[cold]
    pub(super) fn count_end(&mut self) {
        let place = self.place();
        match &self.end {
            Some(end) if end.place == place => self.read.tally.set(end.ignored.clone()),
            _ => {
                let ignored = self.read.tally.get();
                self.end = Some(End { place, ignored });
            }
        }
    }

    /// A group may reach into the next slice, which counts its own rows.
    pub(super) fn count_in_slice(&mut self, slice: Slice, found: &mut Undecoded) -> Result<bool> {
        let own = (self.place().1 >= slice.end).then(|| self.read.tally.get());
        let read = self.find_in_slice(slice, found);
        match (own, &read) {
            (Some(own), _) => self.read.tally.set(own),
            (None, Ok(false)) => self.count_end(),
            (None, _) => {}
        }
        read
    }
}
