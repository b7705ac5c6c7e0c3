//! What a file format provides for reading.

use super::{InputFile, Position};
use crate::error::Result;
use crate::item::{Frame, Origin};
use crate::record::{Found, Undecoded};

/// How one file format finds and decodes items of type `T`. `FileReader` adds
/// patterns, slices, checkpoints, and the check that what was read has not changed.
///
/// Reading has two halves. `find` runs on the reading thread and does as little as it can; `decode`
/// runs on whichever thread has time.
///
/// ```
/// use std::sync::Arc;
///
/// use batch_runtime::connector::{Decoder, Format, Found, Input, InputFile, Schema, Undecoded, Value};
/// use batch_runtime::{FileReader, Frame, prelude::*};
///
/// /// Lines such as `colour=red`.
/// #[derive(Default)]
/// struct Properties(Arc<Decoder>);
///
/// impl<T: serde::de::DeserializeOwned> Format<T> for Properties {
///     type Cursor = Input;
///
///     fn open(&mut self, file: &mut InputFile) -> Result<(Input, Frame)> {
///         let columns = Schema::untyped(vec!["key".into(), "value".into()]);
///         self.0 = Decoder::for_item::<T>(&columns, file.options())?;
///         Ok((file.text()?, Frame::default()))
///     }
///
///     fn find(&mut self, input: &mut Input, found: &mut Undecoded) -> Result<bool> {
///         let Some(line) = input.take_line()? else { return Ok(false) };
///         let (key, value) = line.split_once('=').ok_or_else(|| ParseError::new("the line has no `=`"))?;
///         found.push_row(&self.0, |column| Value::Text([key, value][column]));
///         Ok(true)
///     }
///
///     fn decode(record: Found) -> Result<T> {
///         record.decode_row()
///     }
/// }
///
/// let reader: FileReader<_, (String, u32)> = FileReader::with_format("sizes.txt.gz", Properties::default());
/// ```
pub trait Format<T>: Send {
    /// One open file. For a format that is text it is [`Input`](super::Input).
    type Cursor: Cursor;

    /// Opens a file and reads up to its first record. It is called for each file, on a restart too.
    /// The frame is what a reject file needs around the records' text.
    ///
    /// # Errors
    ///
    /// Any error fails the step.
    fn open(&mut self, file: &mut InputFile<'_>) -> Result<(Self::Cursor, Frame)>;

    /// Adds the next record, or at the end gives false.
    ///
    /// A restart moves only the cursor, so whatever changes from record to record must be kept
    /// there. For the same reason the first records may be found twice.
    ///
    /// # Errors
    ///
    /// A [`ParseError`](crate::error::ParseError) is one record's fault: the cursor must then be
    /// past that record, and nothing added. Any other error fails the step.
    fn find(&mut self, cursor: &mut Self::Cursor, found: &mut Undecoded) -> Result<bool>;

    /// Makes an item of a record that `find` added.
    ///
    /// # Errors
    ///
    /// An error that is not [fatal](crate::error::Error::fatal) is this record's fault.
    fn decode(record: Found<'_>) -> Result<T>;
}

/// An open file that knows where it stands. A format that is not text has one of its own.
pub trait Cursor: Send {
    /// The position after the last record, with a hash of all that was read up to there.
    fn position(&mut self) -> Position;

    /// The [offset](Position::offset) of that position, without the cost of the hash.
    fn offset(&self) -> u64;

    /// Reads forward to a position's offset, or to the end if that comes first. The reader then
    /// compares [`position`](Self::position) with the one that it had stored.
    ///
    /// # Errors
    ///
    /// If the file cannot be read.
    fn advance_to(&mut self, position: &Position) -> Result<()>;

    /// Lets `look` read on, and then goes back to where it stood. That is how the decimal mark and
    /// the order of dates are guessed from the first records. By default it does nothing, and only
    /// what [`Format::open`] has decoded counts.
    ///
    /// # Errors
    ///
    /// If the file cannot be read.
    fn look_ahead_with(&mut self, _look: &mut dyn FnMut(&mut Self)) -> Result<()>
    where
        Self: Sized,
    {
        Ok(())
    }

    /// The line, text and size of the last record. The reader adds the source.
    fn origin(&self) -> Origin<'_>;

    /// Roughly the offset at the end, by which slices are planned.
    fn size(&self) -> u64;

    /// How much of the file has been read, from 0 to 1.
    fn progress(&self) -> Option<f64> {
        Some(self.offset() as f64 / self.size() as f64).filter(|share| *share <= 1.0)
    }
}
