use std::collections::HashSet;
use std::io::{BufWriter, Write};
use std::path::Path;

use batch_core::error::{Context, Result, fail};
use batch_core::file::Charset;
use batch_core::item::Frame;
use batch_core::path;
use batch_core::store::Store;
use batch_files::{Compression, LocalStore};

use super::query::Skipper;
use crate::repository::JobRepository;

/// A skip's record number, source, original text and, where it changes, frame.
type Row = (i64, Option<String>, Option<Vec<u8>>, Option<Frame>);

impl JobRepository {
    /// Writes the skipped records as they stood in the input, and returns how many there were.
    pub(crate) fn export_skips(
        &self,
        execution: i64,
        step: Option<&str>,
        source: Option<&str>,
        out: &mut dyn Write,
    ) -> Result<u64> {
        let steps = self.skippers(&self.connect()?, execution, step)?;
        self.export(&steps, source, out)
    }

    fn export(&self, steps: &[Skipper], source: Option<&str>, out: &mut dyn Write) -> Result<u64> {
        let db = self.connect()?;
        let sql = self.sql("SELECT record, source, original, frame FROM @skip WHERE step_key = ? AND record > ? AND record <= ? ORDER BY record LIMIT 500");
        let mut file = RejectFile {
            out,
            frame: None,
            count: 0,
            line_is_open: false,
        };
        for skipper in steps {
            let mut after = 0;
            let mut frame = Frame::default();
            while let rows @ [.., (last, ..)] =
                &db.query::<Row>(&sql, (skipper.key, after, skipper.read))?[..]
            {
                for (_, name, original, new_frame) in rows {
                    frame = new_frame.clone().unwrap_or(frame);
                    if source.is_none_or(|wanted| {
                        name.as_deref()
                            .is_some_and(|name| Path::new(name).ends_with(wanted))
                    }) {
                        let original = original.as_deref().with_context(|| {
                            format!(
                                "step `{}` keeps no original text of its records",
                                skipper.name
                            )
                        })?;
                        file.add(&frame, original)?;
                    }
                }
                after = *last;
            }
        }
        file.finish()
    }

    /// As `export_skips`, to a file that appears whole.
    pub(crate) fn export_skips_to(
        &self,
        execution: i64,
        step: Option<&str>,
        source: Option<&str>,
        path: &Path,
    ) -> Result<u64> {
        self.refuse_own_file(&path::resolve(path))?;
        write_whole(path, |out| self.export_skips(execution, step, source, out))
    }

    /// Writes the reject file of these steps, which have just completed.
    pub(crate) fn write_rejects(
        &self,
        execution: i64,
        names: &[String],
        path: &Path,
    ) -> Result<()> {
        let names: HashSet<&String> = names.iter().collect();
        let mut steps = self.skippers(&self.connect()?, execution, None)?;
        steps.retain(|step| names.contains(&step.name));
        write_whole(path, |out| self.export(&steps, None, out)).map(drop)
    }
}

fn write_whole(path: &Path, write: impl FnOnce(&mut dyn Write) -> Result<u64>) -> Result<u64> {
    let target = path::resolve(path);
    let partial = target.with_file_name(format!(
        ".rejects.{:x}.partial",
        fastrand::Rng::new().u64(..)
    ));
    let replace = || -> Result<u64> {
        LocalStore.check_target(path)?;
        let mut out = BufWriter::new(LocalStore.stage(&partial, &target, None)?);
        let count = Compression::of(path).compress(&mut out, write)?;
        out.into_inner()
            .map_err(|error| error.into_error())?
            .sync()?;
        LocalStore.publish(&partial, &target)?;
        LocalStore.sync_directory(&target)?;
        Ok(count)
    };
    replace()
        .inspect_err(|_| drop(LocalStore.remove(&partial)))
        .with_context(|| format!("cannot write {}", path.display()))
}

struct RejectFile<'a> {
    out: &'a mut dyn Write,
    frame: Option<Frame>,
    count: u64,
    line_is_open: bool,
}

impl RejectFile<'_> {
    fn add(&mut self, frame: &Frame, original: &[u8]) -> Result<()> {
        let is_binary = frame.encoding.as_deref() == Some(Frame::BINARY);
        match &self.frame {
            None => {
                self.frame = Some(frame.clone());
                if is_binary {
                    self.write(
                        &frame
                            .header
                            .chars()
                            .map(|byte| byte as u8)
                            .collect::<Vec<_>>(),
                    )?;
                } else {
                    self.write(frame.header.as_bytes())?;
                }
            }
            Some(first) if first != frame => {
                fail!(
                    "the skipped records come from inputs with different headers, which one file \
                     cannot hold; choose one step or source"
                )
            }
            // The last line of a file may have no line end.
            Some(_) if frame.between.is_empty() && self.line_is_open => self.write(b"\n")?,
            Some(_) => self.write(frame.between.as_bytes())?,
        }
        self.count += 1;
        self.line_is_open = !is_binary && !original.ends_with(b"\n") && !original.ends_with(b"\r");
        self.write(original)
    }

    fn finish(mut self) -> Result<u64> {
        let footer = self
            .frame
            .as_ref()
            .map(|frame| frame.footer.clone())
            .unwrap_or_default();
        self.write(footer.as_bytes())?;
        Ok(self.count)
    }

    fn encoding(&self) -> Option<&str> {
        self.frame.as_ref()?.encoding.as_deref()
    }

    /// Text is stored as UTF-8, and goes out in the encoding that it came in.
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        let Some(charset) = self
            .encoding()
            .and_then(|label| Charset::for_label(label).ok())
        else {
            return Ok(self.out.write_all(bytes)?);
        };
        let mut text = String::from_utf8_lossy(bytes);
        let mut encoded = Vec::new();
        // A few characters of the Asian encodings can be read but not written.
        while let Err(unfit) = charset.encode(&text, &mut encoded) {
            if !text.contains(unfit) {
                fail!("a skipped record cannot be written in {}", charset.name());
            }
            text = text
                .replace(unfit, &format!("&#{};", u32::from(unfit)))
                .into();
        }
        Ok(self.out.write_all(&encoded)?)
    }
}
