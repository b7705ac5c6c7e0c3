//! A store made with nothing but the public API.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use batch_runtime::connector::{Entry, Object, Staged, Store};

type Bytes = Arc<Mutex<Vec<u8>>>;

/// Files in memory. With `shares_bytes`, it has the fault of letting an old owner reach the new
/// one's.
#[derive(Clone, Default)]
pub struct MemoryStore {
    pub files: Arc<Mutex<BTreeMap<PathBuf, Bytes>>>,
    pub shares_bytes: bool,
}

struct Version(Vec<u8>);

struct Appending(Bytes);

impl Store for MemoryStore {
    fn list(&self, directory: &Path) -> io::Result<Vec<Entry>> {
        let files = self.files.lock().unwrap();
        let inside = files
            .iter()
            .filter(|(path, _)| path.parent() == Some(directory));
        Ok(inside
            .map(|(path, bytes)| Entry {
                path: path.clone(),
                size: bytes.lock().unwrap().len() as u64,
            })
            .collect())
    }

    fn open(&self, path: &Path) -> io::Result<Arc<dyn Object>> {
        let files = self.files.lock().unwrap();
        Ok(Arc::new(Version(
            files
                .get(path)
                .ok_or(io::ErrorKind::NotFound)?
                .lock()
                .unwrap()
                .clone(),
        )))
    }

    fn stage(
        &self,
        path: &Path,
        _: &Path,
        earlier: Option<(&Path, u64)>,
    ) -> io::Result<Box<dyn Staged>> {
        let mut files = self.files.lock().unwrap();
        let mut bytes = Bytes::default();
        if let Some((earlier, length)) = earlier {
            let earlier = files.remove(earlier).ok_or(io::ErrorKind::NotFound)?;
            let kept = earlier
                .lock()
                .unwrap()
                .get(..length as usize)
                .ok_or(io::ErrorKind::UnexpectedEof)?
                .to_vec();
            bytes = if self.shares_bytes { earlier } else { bytes };
            *bytes.lock().unwrap() = kept;
        }
        files.insert(path.to_owned(), Arc::clone(&bytes));
        Ok(Box::new(Appending(bytes)))
    }

    fn publish(&self, staged: &Path, target: &Path) -> io::Result<()> {
        let mut files = self.files.lock().unwrap();
        let bytes = files.remove(staged).ok_or(io::ErrorKind::NotFound)?;
        files.insert(target.to_owned(), bytes);
        Ok(())
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.files.lock().unwrap().remove(path);
        Ok(())
    }
}

impl Object for Version {
    fn size(&self) -> Option<u64> {
        Some(self.0.len() as u64)
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        io::Read::read(
            &mut self.0.get(offset as usize..).unwrap_or_default(),
            buffer,
        )
    }
}

impl Write for Appending {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Staged for Appending {
    fn sync(&mut self) -> io::Result<()> {
        Ok(())
    }
}
