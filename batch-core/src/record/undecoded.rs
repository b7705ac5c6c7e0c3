//! Records between being found in the input and being made into items.
//!
//! Only the reader can find records, but any thread can decode them. That shares the work out, and
//! lets a thread free what it has allocated itself, which is several times as fast.

use std::ops::Range;
use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::{Decoder, ParseOptions, Value, Values, decode_json};
use crate::error::Result;

/// Makes an item of a record.
pub type Decode<T> = fn(Found<'_>) -> Result<T>;

/// Records that a reader has found, and that are yet to be made into items.
#[derive(Default)]
pub struct Undecoded {
    values: Values,
    /// For each record, the places of its decoder and of its first value.
    records: Vec<(usize, usize)>,
    decoders: Vec<Arc<Decoder>>,
}

impl Undecoded {
    /// Adds a row. `value_at` gives the value in a column of the source, and is asked only for
    /// those that the item wants.
    #[inline]
    pub fn push_row<'v>(&mut self, decoder: &Arc<Decoder>, value_at: impl Fn(usize) -> Value<'v>) {
        self.start_record(decoder);
        decoder
            .columns
            .iter()
            .for_each(|column| self.values.push(value_at(column.index)));
    }

    /// As `push_row`, for values that are all parts of one text.
    #[inline]
    pub fn push_parts(
        &mut self,
        decoder: &Arc<Decoder>,
        text: &str,
        part_at: impl Fn(usize) -> Range<usize>,
    ) {
        self.start_record(decoder);
        self.values.push_parts(
            text,
            decoder.columns.iter().map(|column| part_at(column.index)),
        );
    }

    /// Adds a row of which `fill` pushes the wanted values. Nothing is added if it fails.
    #[inline]
    pub fn push_values(
        &mut self,
        decoder: &Arc<Decoder>,
        fill: impl FnOnce(&mut Values) -> Result<()>,
    ) -> Result<()> {
        self.start_record(decoder);
        fill(&mut self.values).inspect_err(|_| self.records.truncate(self.records.len() - 1))
    }

    /// Adds a record that is one text.
    #[inline]
    pub fn push_text(&mut self, decoder: &Arc<Decoder>, text: &str) {
        self.start_record(decoder);
        self.values.push(Value::Text(text));
    }

    #[inline]
    fn start_record(&mut self, decoder: &Arc<Decoder>) {
        if !self
            .decoders
            .last()
            .is_some_and(|last| Arc::ptr_eq(last, decoder))
        {
            self.decoders.push(Arc::clone(decoder));
        }
        self.records
            .push((self.decoders.len() - 1, self.values.len()));
    }

    /// Finds one record and decodes it at once.
    #[inline]
    pub fn read_one<T>(
        &mut self,
        find: impl FnOnce(&mut Self) -> Result<bool>,
        decode: impl FnOnce(Found<'_>) -> Result<T>,
    ) -> Result<Option<T>> {
        self.clear();
        find(self)?;
        self.iter().next().map(decode).transpose()
    }

    /// The records, in order.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Found<'_>> {
        self.records.iter().map(|&(decoder, first)| Found {
            decoder: &self.decoders[decoder],
            values: &self.values,
            first,
        })
    }

    /// Empties it and keeps its memory.
    #[inline]
    pub fn clear(&mut self) {
        self.values.clear();
        self.records.clear();
        // The last decoder is likely to be the next.
        if let Some(others @ 1..) = self.decoders.len().checked_sub(1) {
            self.decoders.drain(..others);
        }
    }
}

/// One record of an [`Undecoded`].
#[derive(Clone, Copy)]
pub struct Found<'a> {
    decoder: &'a Decoder,
    values: &'a Values,
    first: usize,
}

impl<'a> Found<'a> {
    /// Makes an item of a record from [`push_row`](Undecoded::push_row).
    ///
    /// # Errors
    ///
    /// A [`ParseError`](crate::error::ParseError) for a value that does not fit its field; a fatal
    /// error for one with two readings.
    #[inline]
    pub fn decode_row<T: DeserializeOwned>(self) -> Result<T> {
        self.decoder.decode_in_order(
            #[inline(always)]
            |place| self.values.get(self.first + place),
        )
    }

    /// Makes an item of a record from [`push_text`](Undecoded::push_text) that is JSON.
    ///
    /// # Errors
    ///
    /// As for [`decode_row`](Self::decode_row).
    #[inline]
    pub fn decode_json<T: DeserializeOwned>(self) -> Result<T> {
        decode_json(self.text(), self.options())
    }

    /// The text of a record from [`push_text`](Undecoded::push_text).
    #[inline]
    pub fn text(self) -> &'a str {
        if let Value::Text(text) = self.values.get(self.first) {
            text
        } else {
            ""
        }
    }

    /// The options of the record's decoder.
    #[inline]
    pub fn options(self) -> &'a ParseOptions {
        &self.decoder.options
    }
}
