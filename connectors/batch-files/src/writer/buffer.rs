//! What has been written since the last checkpoint.

use std::path::Path;

use batch_core::error::{Error, Remedy, Result};
use batch_core::file::Encode;
use batch_core::item::Chunk;

use super::FileWriter;

#[derive(Default)]
pub(super) struct Buffer {
    pub bytes: Vec<u8>,
    pub file_ends: Vec<FileEnd>,
    /// The items in the last file, and their totals as they are stored.
    pub items: u64,
    pub totals: Option<String>,
}

/// A file that rollover has ended.
pub(super) struct FileEnd {
    /// Where in the buffer.
    pub at: usize,
    pub items: u64,
    pub totals: Option<String>,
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

impl<F> FileWriter<F> {
    /// Encodes items into the buffer. `written` gets each that fits, and the file that it has ended.
    #[inline]
    pub(super) fn write_each<T>(
        &mut self,
        items: &[T],
        chunk: &mut Chunk<'_>,
        mut written: impl FnMut(&T, Option<&mut FileEnd>) -> Result<()>,
    ) -> Result<()>
    where
        F: Encode<T>,
    {
        if self.staging.is_none() && !chunk.context().is_dry_run() {
            return Err(super::not_passed_on("open"));
        }
        chunk.refer_to(items);
        let buffer = &mut self.buffer;
        for (index, item) in items.iter().enumerate() {
            let at = buffer.bytes.len();
            let rolls_over = self.items_per_file.is_some_and(|most| buffer.items >= most);
            let encoded = self
                .format
                .encode(item, rolls_over || buffer.items == 0, &mut buffer.bytes)
                .and_then(|()| self.encoding.record(&mut buffer.bytes, at));
            match encoded {
                Ok(()) if rolls_over => {
                    let items = std::mem::replace(&mut buffer.items, 1);
                    buffer.file_ends.push(FileEnd {
                        at,
                        items,
                        totals: None,
                    });
                    written(item, buffer.file_ends.last_mut())?;
                }
                Ok(()) if self.format.max_items() == Some(buffer.items) => {
                    return Err(too_many(&self.given, buffer.items));
                }
                Ok(()) => {
                    buffer.items += 1;
                    written(item, None)?;
                }
                Err(error) => {
                    buffer.bytes.truncate(at);
                    chunk.omit(index, error);
                }
            }
        }
        Ok(())
    }
}
