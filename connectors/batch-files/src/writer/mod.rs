//! Files that appear whole: encoded into a buffer, staged under hidden names, sealed, and
//! published.

mod buffer;
mod encoding;
mod names;
mod partial;
mod publish;
mod staging;
mod totals;

use std::any::{Any, TypeId, type_name};
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use batch_core::error::{Context, Error, Remedy, Result, fail};
use batch_core::file::{Converter, Encode, Framing};
use batch_core::item::{Chunk, Counts, Effects, Summary, WriteSetup, Writer};
use batch_core::path;
use batch_core::store::Store;
use buffer::Buffer;
use encoding::Encoding;
pub(crate) use encoding::encode as encode_text;
use names::Names;
use publish::Form;
pub use staging::OutputCheckpoint;
use staging::Staging;
pub use totals::TotalsWriter;

use crate::compression::Compression;
use crate::store::LocalStore;

/// What a footer is made from.
#[derive(Debug)]
#[non_exhaustive]
pub struct Footer<'a, S = ()> {
    /// The items in this file.
    pub items: u64,
    /// The step's final counts.
    pub counts: Counts,
    /// The step's `#[state]`, or with [`FileWriter::footer_with_totals`] the totals of this file.
    pub state: &'a S,
}

/// Takes the number of items in a file, and their totals as they are stored.
type MakeFooter = Box<dyn Fn(u64, Option<&str>, &Summary<'_>) -> Result<String> + Send>;

/// A writer of files that appear whole when the step completes. Use it by the name of its format,
/// such as [`CsvWriter`](crate::formats::CsvWriter).
///
/// Until then it writes to a hidden file beside the target. A name that ends in `.gz` or `.zst`
/// is compressed at the end. An existing file is replaced, and its permissions are kept.
#[must_use]
pub struct FileWriter<F> {
    pub(crate) format: F,
    store: Arc<dyn Store>,
    /// As it was given, and made absolute.
    given: PathBuf,
    path: PathBuf,
    header: Option<String>,
    footer: Option<(TypeId, &'static str, MakeFooter)>,
    items_per_file: Option<u64>,
    encoding_label: Option<String>,
    encoding: Encoding,
    /// What each file begins with.
    opening: Vec<u8>,
    /// Absent in a dry run.
    staging: Option<Staging>,
    /// How many of the sealed files an earlier run has published.
    published: usize,
    /// The columns that the step's last run settled, once they have been looked up.
    last_run: Option<Vec<String>>,
    buffer: Buffer,
    marked: (usize, usize, u64),
}

impl<F> FileWriter<F> {
    /// Writes this file in a format of your own, which implements [`Encode`].
    pub fn with_format(path: impl AsRef<Path>, format: F) -> Self {
        Self {
            format,
            store: Arc::new(LocalStore),
            given: path.as_ref().to_owned(),
            path: path::absolute(path.as_ref()),
            header: None,
            footer: None,
            items_per_file: None,
            encoding_label: None,
            encoding: Encoding::default(),
            opening: Vec::new(),
            staging: None,
            published: 0,
            last_run: None,
            buffer: Buffer::default(),
            marked: (0, 0, 0),
        }
    }

    /// Writes to this store, and not to the local file system. Give the path as a URL of a scheme
    /// of the store's.
    pub fn store(mut self, store: impl Store + 'static) -> Self {
        self.store = Arc::new(store);
        self
    }

    /// The encoding, such as `windows-1252`, `utf-16` or `ibm037`. Default UTF-8. An item with a
    /// character that it lacks is a [`ConstraintViolation`](batch_core::error::ConstraintViolation).
    pub fn encoding(mut self, label: &str) -> Self {
        self.encoding_label = Some(label.to_owned());
        self
    }

    /// Text for the top of each file, followed by a line end. It is written as it is, provided that
    /// an XML or JSON document stays well formed.
    pub fn header(mut self, text: impl Into<String>) -> Self {
        self.header = Some(text.into());
        self
    }

    /// Text for the bottom of each file, made when the step completes: `|end: &Footer<Totals>| ..`.
    pub fn footer<S: Any>(
        mut self,
        make: impl Fn(&Footer<'_, S>) -> String + Send + 'static,
    ) -> Self {
        let make = move |items, _: Option<&str>, summary: &Summary<'_>| {
            let state = (&() as &dyn Any)
                .downcast_ref()
                .map_or_else(|| summary.state(), Ok)?;
            Ok(make(&Footer {
                items,
                counts: summary.counts,
                state,
            }))
        };
        self.footer = Some((TypeId::of::<S>(), type_name::<S>(), Box::new(make)));
        self
    }

    /// Starts a new file after this many items: `out.csv` becomes `out-00001.csv`, `out-00002.csv`
    /// and so on, up to 10,000 files. All appear when the step completes, and replace an earlier
    /// series.
    pub fn rollover(mut self, items_per_file: u64) -> Self {
        self.items_per_file = Some(items_per_file.max(1));
        self
    }

    fn explain<T>(&self, result: Result<T>) -> Result<T> {
        result
            .with_context(|| format!("cannot write {}", self.given.display()))
            .map_err(Error::fatal)
    }
}

/// Text with a line end, or nothing.
fn line(text: Option<String>, line_end: &str) -> String {
    text.map(|text| {
        if text.ends_with('\n') {
            text
        } else {
            text + line_end
        }
    })
    .unwrap_or_default()
}

impl<F: Framing> FileWriter<F> {
    fn start(
        &mut self,
        checkpoint: Option<OutputCheckpoint>,
        setup: &WriteSetup<'_>,
    ) -> Result<()> {
        self.staging = None;
        self.check_options(setup)?;
        let names = Names::new(
            Arc::clone(&self.store),
            &self.path,
            self.items_per_file.is_some(),
            &setup.step_key(),
        );
        let claim = setup.claim(&names.whole())?;

        let mut progress = checkpoint.unwrap_or_default();
        progress.is_from_version_1 |= progress.generation == 0 && !progress.files.is_empty();
        if progress.is_from_version_1 {
            self.format.continue_version_1();
        }
        if progress.is_from_version_1 && !progress.sealed && !self.encoding.charset.is_utf8() {
            fail!(
                "it is half written in UTF-8; change that back, or begin again with {}",
                Remedy::NewInstance
            );
        }
        let options = self.options();
        if !progress.options.is_empty() && progress.options != options {
            fail!(
                "it is half written as {}, but is now to be {options}; change that back, or begin \
                 again with {new_instance}",
                progress.options,
                new_instance = Remedy::NewInstance
            );
        }
        progress.options = options;
        self.buffer = Buffer {
            items: progress.files.last().map_or(0, |file| file.items),
            ..Buffer::default()
        };
        if let Some(columns) = self
            .format
            .columns()
            .filter(|_| !progress.columns.is_empty())
        {
            columns.clone_from(&progress.columns);
        }
        if self.form() == Form::Converted {
            // It may open again when the repository is away.
            let last_run = self
                .last_run
                .take()
                .map_or_else(|| claim.last_columns(), Ok)?;
            self.format.resume(self.last_run.insert(last_run));
        }
        if setup.context().is_dry_run() {
            return Ok(());
        }

        let mut staging = Staging::new(names, claim, progress);
        if staging.progress.sealed {
            self.published = staging.first_unpublished(self.form())?;
        } else {
            staging.resume(setup.generation())?;
        }
        if staging.progress.files.is_empty() {
            staging.add_file(&self.opening)?;
        }
        self.staging = Some(staging);
        Ok(())
    }

    fn check_options(&mut self, setup: &WriteSetup<'_>) -> Result<()> {
        self.store.check_target(&self.given)?;
        if let Some((state, name, _)) = &self.footer
            && *state != TypeId::of::<()>()
            && !setup.has_state(*state)
        {
            fail!("its footer wants a `{name}`, which is not the type of the step's #[state]");
        }
        if self.form() == Form::Converted && (self.header.is_some() || self.footer.is_some()) {
            fail!("this format has no place for a header or a footer");
        }
        if self.form() == Form::Converted && self.encoding_label.is_some() {
            fail!("this format is not text, so it has no encoding");
        }
        self.encoding = Encoding::new(self.encoding_label.as_deref(), &mut self.format)?;
        let header = line(self.header.clone(), self.format.line_end());
        let opening = self.format.opening(&header, self.footer.is_some())?;
        self.opening = self.encoding.opening(&opening)?;
        Ok(())
    }

    /// A header's own text may change, since it often has the time of the run in it.
    fn options(&self) -> String {
        let header = if self.header.is_some() {
            ", with a header"
        } else {
            ""
        };
        let rollover = self
            .items_per_file
            .map(|items| format!(", {items} items to a file"))
            .unwrap_or_default();
        let encoding = match self.encoding.charset {
            charset if charset.is_utf8() => String::new(),
            charset => format!(", in {}", charset.name()),
        };
        format!("{}{header}{rollover}{encoding}", self.format.options())
    }

    fn form(&self) -> Form {
        match (self.format.converter(), Compression::of(&self.path)) {
            (Some(_), _) => Form::Converted,
            (None, Compression::None) => Form::Plain,
            (None, _) => Form::Compressed,
        }
    }

    fn write_out(&mut self, flush: bool) -> Result<OutputCheckpoint> {
        let Buffer {
            bytes,
            file_ends,
            items,
            totals,
        } = &mut self.buffer;
        let Some(staging) = &mut self.staging else {
            bytes.clear();
            file_ends.clear();
            return Ok(OutputCheckpoint::default());
        };
        let mut start = 0;
        for end in file_ends.drain(..) {
            staging.append(&bytes[start..end.at], end.items, end.totals)?;
            staging.add_file(&self.opening)?;
            start = end.at;
        }
        staging.append(&bytes[start..], *items, totals.clone())?;
        bytes.clear();
        if flush {
            staging.sync()?;
        }
        if let Some(columns) = self
            .format
            .columns()
            .filter(|columns| staging.progress.columns != **columns)
        {
            staging.progress.columns.clone_from(columns);
        }
        Ok(staging.checkpoint())
    }

    fn seal(&mut self, summary: &Summary<'_>) -> Result<()> {
        if self.form() == Form::Converted
            && let Some(staging) = &mut self.staging
        {
            self.format.survey(&mut staging.plain_files()?)?;
            staging
                .claim
                .settle_columns(|last_run| self.format.settle(last_run))?;
        }
        let line_end = self.format.line_end();
        let header = line(self.header.clone(), line_end);
        let closing = |items, totals: Option<&str>| {
            let footer = self
                .footer
                .as_ref()
                .map(|(.., make)| make(items, totals, summary))
                .transpose()?;
            let closing = self
                .format
                .closing(items == 0, &header, &line(footer, line_end))?;
            self.encoding.frame(closing, "footer")
        };
        let compression = Compression::of(&self.path);
        let compress: Converter<'_> = Box::new(|plain, out| {
            let mut plain = BufReader::with_capacity(256 << 10, plain);
            compression.compress(out, |out| Ok(std::io::copy(&mut plain, out).map(drop)?))
        });
        let converter = self
            .format
            .converter()
            .or((compression != Compression::None).then_some(compress));
        match &mut self.staging {
            Some(staging) => staging.seal(closing, converter.as_ref()),
            None => closing(self.buffer.items, self.buffer.totals.as_deref()).map(drop),
        }
    }
}

impl<T, F: Encode<T>> Writer<T> for FileWriter<F> {
    type Checkpoint = OutputCheckpoint;

    fn effects(&self) -> Effects {
        Effects::Staged
    }

    fn open(&mut self, checkpoint: Option<OutputCheckpoint>, setup: &WriteSetup<'_>) -> Result<()> {
        let started = self.start(checkpoint, setup);
        self.explain(started)
    }

    fn mark(&mut self) {
        self.marked = (
            self.buffer.bytes.len(),
            self.buffer.file_ends.len(),
            self.buffer.items,
        );
    }

    fn write(&mut self, items: &[T], chunk: &mut Chunk<'_>) -> Result<()> {
        self.write_each(items, chunk, |_, _| Ok(()))
    }

    fn undo(&mut self) {
        self.buffer.bytes.truncate(self.marked.0);
        self.buffer.file_ends.truncate(self.marked.1);
        self.buffer.items = self.marked.2;
    }

    fn checkpoint(&mut self, flush: bool) -> Result<OutputCheckpoint> {
        let written = self.write_out(flush);
        self.explain(written)
    }

    fn finish(&mut self, summary: &Summary<'_>) -> Result<()> {
        let sealed = self.seal(summary);
        self.explain(sealed)
    }

    fn publish(&mut self) -> Result<()> {
        self.explain(self.staging.as_ref().map_or(Ok(()), |staging| {
            staging.publish(self.published, self.form())
        }))
    }

    fn abort(&mut self) {
        self.staging = None;
    }

    fn describe(&self) -> String {
        format!(
            "{}{}",
            self.path.display(),
            if self.items_per_file.is_some() {
                " with rollover"
            } else {
                ""
            }
        )
    }

    fn preview(&self, item: &T) -> Option<String> {
        self.format.preview(item)
    }
}

fn not_passed_on(method: &str) -> Error {
    Error::without_values(format!("a writer around this one must pass `{method}` on")).fatal()
}

impl<F> std::fmt::Debug for FileWriter<F> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "FileWriter({})", self.path.display())
    }
}
