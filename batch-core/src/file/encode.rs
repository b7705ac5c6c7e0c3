//! What a file format provides for writing.

use std::io::Write;

use super::Charset;
use crate::error::Result;
use crate::store::ObjectReader;

/// Makes the file that is published from the plain one.
pub type Converter<'a> = Box<dyn Fn(ObjectReader, &mut (dyn Write + Send)) -> Result<()> + 'a>;

/// How one format writes items of type `T`. `FileWriter` adds staging,
/// checkpoints, rollover, compression and publishing.
///
/// ```
/// use std::io::Write;
///
/// use batch_runtime::connector::{Encode, Framing, Rows};
/// use batch_runtime::{FileWriter, prelude::*};
///
/// /// A line such as `id=7 colour=red` for each item.
/// struct Pairs;
///
/// impl Framing for Pairs {
///     fn options(&self) -> String {
///         "pairs".to_owned()
///     }
/// }
///
/// impl<T: serde::Serialize> Encode<T> for Pairs {
///     fn encode(&mut self, item: &T, _: bool, out: &mut Vec<u8>) -> Result<()> {
///         let rows = Rows::of(item)?;
///         let pairs = rows.names().iter().zip(rows.row(0)).map(|(name, value)| format!("{name}={value}"));
///         Ok(writeln!(out, "{}", pairs.collect::<Vec<_>>().join(" "))?)
///     }
/// }
///
/// let writer = FileWriter::with_format("items.txt.gz", Pairs).rollover(1_000_000);
/// ```
pub trait Encode<T>: Framing {
    /// Appends one item; `is_first` says that it is the first in its file.
    ///
    /// The step may take the bytes back, and a restart goes on in the middle of a file. So they
    /// must depend on no earlier item, except through [`Framing::columns`].
    ///
    /// # Errors
    ///
    /// An error that is not [fatal](crate::error::Error::fatal) is this item's fault, and what it
    /// appended is dropped.
    fn encode(&mut self, item: &T, is_first: bool, out: &mut Vec<u8>) -> Result<()>;

    /// The item as a dry run shows it.
    fn preview(&self, _item: &T) -> Option<String> {
        None
    }
}

/// What a format puts around its records. The user's header and footer come with their line ends.
pub trait Framing {
    /// The format and every option that shapes its bytes, which a half-written file must keep.
    /// It is stored, so a restart is refused if its wording has changed.
    fn options(&self) -> String;

    /// Tells it the file's encoding, before [`opening`](Self::opening). With true it says that it
    /// appends its records in that encoding; otherwise they are UTF-8, and the writer converts
    /// them.
    fn set_charset(&mut self, _charset: Charset) -> bool {
        false
    }

    /// Tells it that release 0.1.0 began the file, so that it can go on in that release's spelling.
    fn continue_version_1(&mut self) {}

    /// Refuses options that cannot work, and gives what stands before the first record.
    ///
    /// # Errors
    ///
    /// Any error fails the step before it writes.
    fn opening(&mut self, header: &str, _has_footer: bool) -> Result<String> {
        Ok(header.to_owned())
    }

    /// What follows the last record.
    ///
    /// # Errors
    ///
    /// Any error fails the step, and nothing is published.
    fn closing(&self, _is_empty: bool, _header: &str, footer: &str) -> Result<Vec<u8>> {
        Ok(footer.into())
    }

    /// What ends the user's header and footer.
    fn line_end(&self) -> &str {
        "\n"
    }

    /// The columns that the first item settled, which a restart must keep.
    fn columns(&mut self) -> Option<&mut Vec<String>> {
        None
    }

    /// For a format that cannot be appended to: turns the records, once all are there, into the
    /// real file.
    fn converter(&self) -> Option<Converter<'_>> {
        None
    }

    /// The most items that one file can hold. One more fails the step.
    fn max_items(&self) -> Option<u64> {
        None
    }

    /// For a format with a converter: called at each start, once [`columns`](Self::columns) are
    /// those of the checkpoint. `last_run` is what [`settle`](Self::settle) last gave for this
    /// step, in any instance of the job.
    fn resume(&mut self, _last_run: &[String]) {}

    /// For a format with a converter: offers the plain records of all files before any is
    /// converted.
    ///
    /// # Errors
    ///
    /// Any error fails the step, and nothing is published.
    fn survey(&mut self, _files: &mut dyn Iterator<Item = Result<ObjectReader>>) -> Result<()> {
        Ok(())
    }

    /// For a format with a converter: called after the survey, for one partition at a time. It
    /// decides the columns of all files, and gives what the step's next run is to know of them.
    fn settle(&mut self, _last_run: &[String]) -> Vec<String> {
        Vec::new()
    }
}
