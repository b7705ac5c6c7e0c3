use std::sync::Arc;

use crate::error::{Error, Result, fail};
use crate::item::{Access, Origin, ReadSetup, Reader, Source};

/// What every reader can be turned into.
pub trait ReaderExt: Reader + Sized {
    /// Reads consecutive records with the same key as one item. Counts stay in records, and a
    /// group is never cut by a chunk's end.
    ///
    /// A record that cannot be read has no key, so the groups on both sides of it may be
    /// incomplete. They fail with it, and are skipped together with it if the step allows.
    fn group_by<K: PartialEq, F: Fn(&Self::Item) -> K + Send>(self, key: F) -> Grouped<Self, F> {
        Grouped { inner: self, key, next: None, group: Place::default(), ended: false }
    }
}

impl<R: Reader> ReaderExt for R {}

/// A reader of groups, from [`ReaderExt::group_by`].
pub struct Grouped<R: Reader, F> {
    inner: R,
    key: F,
    /// The first record of the next group, with the checkpoint from before it was read.
    next: Option<(R::Item, R::Checkpoint)>,
    group: Place,
    ended: bool,
}

#[derive(Default)]
struct Place {
    source: Option<Arc<Source>>,
    line: Option<u64>,
    text: Vec<u8>,
    records: u32,
    size: usize,
}

impl Place {
    const MOST_RECORDS: u32 = 1_000_000;

    fn add(&mut self, origin: Origin<'_>) -> Result<()> {
        match &self.source {
            _ if self.records == 0 => (self.source, self.line) = (origin.source.cloned(), origin.line),
            Some(source) => self.text.extend(source.frame.between.bytes()),
            None => {}
        }
        self.text.extend_from_slice(origin.text);
        self.records += origin.records;
        self.size += origin.size.max(origin.text.len()).max(64);
        if self.records > Self::MOST_RECORDS {
            fail!("more than {} consecutive records have the same key; a group must fit in memory", Self::MOST_RECORDS);
        }
        Ok(())
    }
}

impl<R, K, F> Reader for Grouped<R, F>
where
    R: Reader<Checkpoint: Clone + Send>,
    K: PartialEq,
    F: Fn(&R::Item) -> K + Send,
{
    type Item = Vec<R::Item>;
    type Checkpoint = R::Checkpoint;

    fn open(&mut self, checkpoint: Option<R::Checkpoint>, setup: &mut ReadSetup<'_>) -> Result<()> {
        (self.next, self.ended) = (None, false);
        self.inner.open(checkpoint, setup)?;
        if self.inner.access() == Access::InTransaction {
            fail!(
                "a locking reader cannot be grouped, since a group may reach past the rows that its chunk has locked"
            );
        }
        Ok(())
    }

    fn read(&mut self) -> Result<Option<Vec<R::Item>>> {
        self.group = Place::default();
        let mut items: Vec<R::Item> = self.next.take().map(|(item, _)| item).into_iter().collect();
        if !items.is_empty() {
            self.group.add(self.inner.origin())?;
        }
        let (mut error, mut follows_error) = (None::<Error>, false);
        while !self.ended {
            let before = self.inner.checkpoint();
            match self.inner.read() {
                Ok(None) => self.ended = true,
                Ok(Some(item))
                    if !follows_error && items.last().is_some_and(|last| (self.key)(last) != (self.key)(&item)) =>
                {
                    self.next = Some((item, before));
                    break;
                }
                Ok(Some(item)) => {
                    self.group.add(self.inner.origin())?;
                    items.push(item);
                    follows_error = false;
                }
                Err(fatal) if !fatal.is_of_one_item() => return Err(fatal),
                Err(bad) => {
                    self.group.add(self.inner.origin())?;
                    let line = self.inner.origin().line.map(|line| format!(" on line {line}")).unwrap_or_default();
                    error = error.or_else(|| {
                        Some(bad.context(format_args!("a record{line} that may belong to this group is bad")))
                    });
                    follows_error = true;
                }
            }
        }
        error.map_or(Ok(Some(items).filter(|items| !items.is_empty())), Err)
    }

    fn checkpoint(&mut self) -> R::Checkpoint {
        match &self.next {
            Some((_, before)) => before.clone(),
            None => self.inner.checkpoint(),
        }
    }

    fn describe(&self) -> String {
        self.inner.describe()
    }

    fn origin(&self) -> Origin<'_> {
        let Place { source, line, text, records, size } = &self.group;
        Origin { source: source.as_ref(), line: *line, text, records: (*records).max(1), size: *size }
    }

    fn progress(&self) -> Option<f64> {
        self.inner.progress()
    }

    fn access(&self) -> Access {
        self.inner.access()
    }

    fn always_moves_on(&self) -> bool {
        self.inner.always_moves_on()
    }
}
