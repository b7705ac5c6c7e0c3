//! Files that appear whole: encoded into a buffer, staged under hidden names, sealed, and
//! published.

mod names;
mod partial;
mod publish;
mod staging;

use std::any::{Any, TypeId, type_name};
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use batch_core::error::{Context, Error, Remedy, Result, fail};
use batch_core::file::{Converter, Encode, Framing};
use batch_core::item::{Chunk, Counts, Effects, Summary, WriteSetup, Writer};
use batch_core::path;
use batch_core::store::Store;
use names::Names;
use publish::Form;
pub use staging::OutputCheckpoint;
use staging::Staging;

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
    /// The step's `#[state]`.
    pub state: &'a S,
}

type MakeFooter = Box<dyn Fn(u64, &Summary<'_>) -> Result<String> + Send>;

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
    /// What each file begins with.
    opening: String,
    /// Absent in a dry run.
    staging: Option<Staging>,
    /// How many of the sealed files an earlier run has published.
    published: usize,
    /// The columns that the step's last run settled, once they have been looked up.
    last_run: Option<Vec<String>>,
    buffer: Buffer,
    marked: (usize, usize, u64),
}

/// What has been written since the last checkpoint.
#[derive(Default)]
struct Buffer {
    bytes: Vec<u8>,
    /// Where in those bytes a file ends, and with how many items.
    file_ends: Vec<(usize, u64)>,
    /// The items in the last file.
    items: u64,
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
            opening: String::new(),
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
        let make = move |items, summary: &Summary<'_>| {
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

#[cold]
fn too_many(path: &Path, max_items: u64) -> Error {
    Error::msg(format_args!(
        "cannot write {}: a file of this format holds at most {max_items} items; write several \
         with .rollover({max_items}), and begin again with {new_instance}",
        path.display(),
        new_instance = Remedy::NewInstance
    ))
    .fatal()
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
            staging.add_file(self.opening.as_bytes())?;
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
        self.opening = self.format.opening(
            &line(self.header.clone(), self.format.line_end()),
            self.footer.is_some(),
        )?;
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
        format!("{}{header}{rollover}", self.format.options())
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
        } = &mut self.buffer;
        let Some(staging) = &mut self.staging else {
            bytes.clear();
            file_ends.clear();
            return Ok(OutputCheckpoint::default());
        };
        let mut start = 0;
        for (end, items) in file_ends.drain(..) {
            staging.append(&bytes[start..end], items)?;
            staging.add_file(self.opening.as_bytes())?;
            start = end;
        }
        staging.append(&bytes[start..], *items)?;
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
        let closing = |items| {
            let footer = self
                .footer
                .as_ref()
                .map(|(.., make)| make(items, summary))
                .transpose()?;
            self.format
                .closing(items == 0, &header, &line(footer, line_end))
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
            None => closing(self.buffer.items).map(drop),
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
        if self.staging.is_none() && !chunk.context().is_dry_run() {
            return Err(not_passed_on("open"));
        }
        chunk.refer_to(items);
        let buffer = &mut self.buffer;
        for (index, item) in items.iter().enumerate() {
            let start = buffer.bytes.len();
            let rolls_over = self.items_per_file.is_some_and(|most| buffer.items >= most);
            match self
                .format
                .encode(item, rolls_over || buffer.items == 0, &mut buffer.bytes)
            {
                Ok(()) if rolls_over => buffer
                    .file_ends
                    .push((start, std::mem::replace(&mut buffer.items, 1))),
                Ok(()) if self.format.max_items() == Some(buffer.items) => {
                    return Err(too_many(&self.given, buffer.items));
                }
                Ok(()) => buffer.items += 1,
                Err(error) => {
                    buffer.bytes.truncate(start);
                    chunk.omit(index, error);
                }
            }
        }
        Ok(())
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
