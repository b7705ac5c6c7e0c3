use std::any::Any;
use std::ops::Range;

use batch_core::engine::Origins;
use batch_core::error::Error;
use batch_core::item::Ignored;
use batch_core::record::Undecoded;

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
        (&mut *self.0 as &mut dyn Any)
            .downcast_mut()
            .expect("the buffer was just given this type")
    }

    pub fn as_slice<T: 'static>(&self) -> &[T] {
        (&*self.0 as &dyn Any)
            .downcast_ref::<Vec<T>>()
            .map_or(&[], Vec::as_slice)
    }
}

/// Turns a chunk's undecoded records into its items, and adds to its errors.
pub(in crate::step) type DecodeAll =
    dyn Fn(&mut Items, &Undecoded, &mut Vec<(usize, Error)>, &Options) + Send;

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
    /// An error that came after the last item, and is no record.
    pub interruption: Option<Error>,
    /// The reader's checkpoint after the last item.
    pub position: String,
    pub progress: Option<f64>,
    /// The reader's totals after the last item.
    pub ignored: Ignored,
    pub is_last: bool,
    /// Roughly the memory that the items take.
    pub size: usize,
    /// The number of the chunk's first record in the input.
    pub first_record: u64,

    pub outputs: Items,
    /// For each item processed so far, where its outputs end.
    pub output_ends: Vec<usize>,
}

impl Records {
    pub fn len(&self) -> usize {
        self.origins.len
    }

    /// For the loop, which frees only the items that it made: freeing another thread's memory is
    /// slow.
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
        self.origins.clear();
        self.size = 0;
    }

    #[inline]
    pub fn record_number(&self, index: usize) -> u64 {
        self.first_record + self.origins.records_before(index)
    }

    #[inline]
    pub fn outputs_of(&self, items: Range<usize>) -> Range<usize> {
        let start_of = |index: usize| {
            index
                .checked_sub(1)
                .map_or(0, |before| self.output_ends[before])
        };
        start_of(items.start)..start_of(items.end)
    }

    pub fn item_of(&self, output: usize) -> usize {
        self.output_ends.partition_point(|end| *end <= output)
    }

    /// Counts the next item as processed, with no outputs.
    pub fn pass_over(&mut self) {
        self.output_ends
            .push(self.output_ends.last().copied().unwrap_or(0));
    }

    pub fn forget_outputs_from(&mut self, index: usize) {
        self.output_ends.truncate(index);
        self.outputs
            .0
            .truncate(self.output_ends.last().copied().unwrap_or(0));
    }

    /// Some items, as a person would find them in the input.
    pub fn place(&self, items: Range<usize>) -> String {
        let first = items.start;
        let last = items.end.saturating_sub(1).max(items.start);
        if first >= self.len() {
            return format!("record {}", self.first_record + self.origins.records);
        }
        let span = |what: &str, from: u64, to: u64| {
            if from == to {
                format!("{what} {from}")
            } else {
                format!("{what}s {from} to {to}")
            }
        };
        let records = span(
            "record",
            self.record_number(first),
            self.record_number(last),
        );
        match (
            self.origins.source(first),
            self.origins.line(first).zip(self.origins.line(last)),
        ) {
            (Some(source), Some((from, to))) => {
                format!("{records} ({}, {})", source.name, span("line", from, to))
            }
            (Some(source), None) => format!("{records} ({})", source.name),
            (None, Some((from, to))) => format!("{records} ({})", span("line", from, to)),
            (None, None) => records,
        }
    }
}
