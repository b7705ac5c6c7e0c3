//! A store that fails as a remote one does.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use batch_runtime::connector::{Entry, LocalStore, Object, Staged, Store};
use batch_runtime::pass_through;
use batch_runtime::prelude::*;
use batch_runtime::testing::{Collector, TestJob};

use crate::support::{assert_has, refusal};

#[derive(Clone, Default)]
struct Faults {
    /// The opening or read that meets an outage, counted from 1.
    outage_at: usize,
    calls: Arc<AtomicUsize>,
    /// Where each file seems to end.
    ends_at: Option<u64>,
}

impl Faults {
    fn call(&self) -> io::Result<()> {
        match self.calls.fetch_add(1, SeqCst) + 1 == self.outage_at {
            true => Err(io::Error::other(Transient::outage("the store is away"))),
            false => Ok(()),
        }
    }
}

struct Remote(Arc<dyn Object>, Faults);

impl Object for Remote {
    fn size(&self) -> Option<u64> {
        self.0.size()
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.1.call()?;
        let left = self.1.ends_at.unwrap_or(u64::MAX).saturating_sub(offset);
        let length = left.min(buffer.len() as u64) as usize;
        self.0.read_at(&mut buffer[..length], offset)
    }
}

impl Store for Faults {
    fn list(&self, directory: &Path) -> io::Result<Vec<Entry>> {
        self.call()?;
        LocalStore.list(directory)
    }

    fn open(&self, path: &Path) -> io::Result<Arc<dyn Object>> {
        self.call()?;
        Ok(Arc::new(Remote(LocalStore.open(path)?, self.clone())))
    }

    fn stage(&self, _: &Path, _: &Path, _: Option<(&Path, u64)>) -> io::Result<Box<dyn Staged>> {
        Err(io::ErrorKind::ReadOnlyFilesystem.into())
    }

    fn publish(&self, _: &Path, _: &Path) -> io::Result<()> {
        Err(io::ErrorKind::ReadOnlyFilesystem.into())
    }

    fn remove(&self, _: &Path) -> io::Result<()> {
        Err(io::ErrorKind::ReadOnlyFilesystem.into())
    }
}

#[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
struct Id {
    id: u32,
}

/// Writes 9 items as three files, and reads them with an outage at each call in turn.
fn survives_each_outage<W: Writer<Id>, R: Reader<Item = Id>>(
    writer: impl Fn(PathBuf) -> W,
    reader: impl Fn(PathBuf, Faults) -> R,
) {
    let files = TestJob::new().unwrap();
    let all = Vec::from_iter((0..9).map(|id| Id { id }));
    let step = ChunkStep::new("write", pass_through()).read(IterReader::new(all.clone()));
    files
        .run_step(step.write(writer(files.path("part.data"))))
        .unwrap();
    for outage_at in 1.. {
        let store = Faults {
            outage_at,
            ..Faults::default()
        };
        let items = Collector::new();
        let step = ChunkStep::new("read", pass_through())
            .chunk(4)
            .retry(Errors::of::<Transient>())
            .read(reader(files.path("part-*"), store.clone()));
        let outcome = TestJob::new().unwrap().run_step(step.write(items.clone()));
        outcome.unwrap_or_else(|error| panic!("with an outage at call {outage_at}: {error}"));
        assert_eq!(items.items(), all, "with an outage at call {outage_at}");
        if store.calls.load(SeqCst) < outage_at {
            return assert!(outage_at > 6);
        }
    }
}

#[test]
fn an_outage_at_any_call_is_retried() {
    survives_each_outage(
        |path| CsvWriter::new(path).rollover(3),
        |path, store| CsvReader::new(path).glob().store(store),
    );
    survives_each_outage(
        |path| JsonWriter::new(path).rollover(3),
        |path, store| JsonReader::new(path).glob().store(store),
    );
}

#[test]
fn a_file_that_ends_before_its_size_is_refused() {
    let test = TestJob::new().unwrap();
    std::fs::write(test.path("in.csv"), "id\n1\n234\n").unwrap();
    let store = Faults {
        ends_at: Some(6),
        ..Faults::default()
    };
    let error = refusal(|| CsvReader::<Id>::new(test.path("in.csv")).store(store.clone()));
    assert_has(error, &["after 6 of its 9 bytes"]);
}
