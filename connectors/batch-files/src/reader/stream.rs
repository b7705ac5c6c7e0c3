//! Any `Read` as the one file of a store, which is read as a pipe is.

use std::io::{self, Read};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use batch_core::store::{Entry, Object, Staged, Store};

use super::FileReader;

impl<F, T, C> FileReader<F, T, C> {
    /// Reads these bytes, such as the body of a response, in place of a file. The path only names
    /// them, and says whether they are compressed. As with standard input, a restart must be given
    /// the same bytes from their start, and a workbook or Parquet file cannot be read so.
    ///
    /// ```
    /// # use batch_runtime::prelude::*;
    /// let reader = LineReader::new("greeting").stream(&b"hello\nworld\n"[..]);
    /// ```
    pub fn stream(mut self, bytes: impl Read + Send + 'static) -> Self {
        self.is_stream = true;
        if self.path == Path::new("-") {
            self.path = "stream".into();
        }
        self.store(Stream(Mutex::new(Some(Box::new(bytes)))))
    }
}

struct Stream(Mutex<Option<Box<dyn Read + Send>>>);

struct Opened(Mutex<Box<dyn Read + Send>>);

fn unsupported<T>() -> io::Result<T> {
    Err(io::Error::other(
        "a stream is one input, and can only be read once",
    ))
}

impl Store for Stream {
    fn open(&self, _: &Path) -> io::Result<Arc<dyn Object>> {
        match self.0.lock().unwrap_or_else(PoisonError::into_inner).take() {
            Some(bytes) => Ok(Arc::new(Opened(Mutex::new(bytes)))),
            None => unsupported(),
        }
    }

    fn list(&self, _: &Path) -> io::Result<Vec<Entry>> {
        unsupported()
    }

    fn stage(&self, _: &Path, _: &Path, _: Option<(&Path, u64)>) -> io::Result<Box<dyn Staged>> {
        unsupported()
    }

    fn publish(&self, _: &Path, _: &Path) -> io::Result<()> {
        unsupported()
    }

    fn remove(&self, _: &Path) -> io::Result<()> {
        unsupported()
    }
}

impl Object for Opened {
    fn size(&self) -> Option<u64> {
        None
    }

    fn read_at(&self, buffer: &mut [u8], _: u64) -> io::Result<usize> {
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .read(buffer)
    }
}
