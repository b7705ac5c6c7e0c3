//! What our CSV reader would be without leniency: the `csv` crate as it comes. It has the same
//! other duties: a position with a hash, and each record's line and text. It is never resumed.

use std::fs::File;
use std::path::Path;

use batch_runtime::{Access, Origin, ReadSetup, prelude::*};
use xxhash_rust::xxh3::Xxh3Default;

use crate::data::Book;

pub struct StrictCsv {
    file: csv::Reader<File>,
    header: csv::StringRecord,
    record: csv::StringRecord,
    hasher: Xxh3Default,
}

impl StrictCsv {
    pub fn new(path: &Path) -> Result<Self> {
        let mut file = csv::Reader::from_path(path)?;
        Ok(Self {
            header: file.headers()?.clone(),
            file,
            record: csv::StringRecord::new(),
            hasher: Xxh3Default::new(),
        })
    }
}

impl Reader for StrictCsv {
    type Item = Book;
    type Checkpoint = (u64, u64, u64);

    fn open(&mut self, _: Option<Self::Checkpoint>, _: &mut ReadSetup) -> Result<()> {
        Ok(())
    }

    fn read(&mut self) -> Result<Option<Book>> {
        if !self.file.read_record(&mut self.record)? {
            return Ok(None);
        }
        self.hasher.update(self.record.as_slice().as_bytes());
        Ok(Some(self.record.deserialize(Some(&self.header))?))
    }

    fn checkpoint(&mut self) -> Self::Checkpoint {
        (
            self.file.position().byte(),
            self.file.position().line(),
            self.hasher.digest(),
        )
    }

    fn origin(&self) -> Origin<'_> {
        let line = self.record.position().map(csv::Position::line);
        let text = self.record.as_slice().as_bytes();
        Origin {
            line,
            text,
            ..Origin::default()
        }
    }

    fn access(&self) -> Access {
        Access::Replayable
    }
}
