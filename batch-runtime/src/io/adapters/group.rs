use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use batch_core::error::{Error, Result, Transient, fail};
use batch_core::item::{Access, Ignored, Origin, ReadSetup, Reader, SliceOverlap, Source};
use batch_core::record::stored;

const MAX_RECORDS: u32 = 1_000_000;
const DEFAULT_MAX_BYTES: usize = 128 << 20;

/// What every reader can be turned into.
pub trait ReaderExt: Reader + Sized {
    /// Reads consecutive records with the same key as one item. Counts stay in records, and a
    /// group is never cut by the end of a chunk or of a slice.
    ///
    /// A record that cannot be read has no key, so the groups on both sides of it may be
    /// incomplete. They fail with it, and are skipped together with it if the step allows.
    fn group_by<K: PartialEq, F: Fn(&Self::Item) -> K + Send>(self, key: F) -> Grouped<Self, F> {
        Grouped {
            inner: self,
            key,
            max_bytes: DEFAULT_MAX_BYTES,
            next: None,
            unread_from: None,
            group: Place::default(),
            overlap: Arc::default(),
            ended: false,
        }
    }
}

impl<R: Reader> ReaderExt for R {}

/// A reader of groups, from [`ReaderExt::group_by`].
pub struct Grouped<R: Reader, F> {
    inner: R,
    key: F,
    max_bytes: usize,
    /// The first record of the next group, with the checkpoint from before it was read.
    next: Option<(R::Item, R::Checkpoint)>,
    /// The start of a group that was begun and not given: it is the next slice's, or an outage cut
    /// it short.
    unread_from: Option<R::Checkpoint>,
    group: Place,
    overlap: Arc<SliceOverlap>,
    ended: bool,
}

impl<R: Reader, F> Grouped<R, F> {
    /// The largest group, in bytes of input. Default 128 MiB. A larger one fails the step.
    #[must_use]
    pub fn max_group_size(self, bytes: usize) -> Self {
        Self {
            max_bytes: bytes,
            ..self
        }
    }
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
    fn add(&mut self, origin: Origin<'_>, max_bytes: usize) -> Result<()> {
        match &self.source {
            _ if self.records == 0 => {
                (self.source, self.line) = (origin.source.cloned(), origin.line)
            }
            Some(source) => self.text.extend(source.frame.between.bytes()),
            None => {}
        }
        self.text.extend_from_slice(origin.text);
        self.records += origin.records;
        self.size += origin.size.max(origin.text.len()).max(64);
        if self.records > MAX_RECORDS {
            fail!(
                "more than {MAX_RECORDS} consecutive records have the same key; a group must fit \
                 in memory"
            );
        }
        if self.size > max_bytes {
            fail!(
                "the records with one key are more than {max_bytes} bytes; check the key, or raise \
                 .max_group_size(..)"
            );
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
        self.next = None;
        self.unread_from = None;
        self.ended = false;
        self.overlap = Arc::default();
        setup.with_slice_overlap(&self.overlap, |setup| self.inner.open(checkpoint, setup))?;
        if self.overlap.is_sliced.load(Relaxed) && setup.slice_overlap().is_some() {
            fail!(
                "a slice cannot be grouped twice, since an outer group could be cut; group it \
                 once, by the outer key"
            );
        }
        if self.inner.access() == Access::InTransaction {
            fail!(
                "a locking reader cannot be grouped, since a group may reach past the rows that \
                 its chunk has locked"
            );
        }
        if self.overlap.follows_another.load(Relaxed) {
            // The slice before has this group, bad records and all.
            self.read().map(drop).or_else(|error| {
                if error.is_of_one_item() {
                    Ok(())
                } else {
                    Err(error)
                }
            })?;
        }
        Ok(())
    }

    fn read(&mut self) -> Result<Option<Vec<R::Item>>> {
        self.group = Place::default();
        let start = self.checkpoint();
        let mut items: Vec<R::Item> = self.next.take().map(|(item, _)| item).into_iter().collect();
        if !items.is_empty() {
            if self.overlap.is_past_end.load(Relaxed) {
                self.ended = true;
                self.unread_from = Some(start);
                return Ok(None);
            }
            self.group.add(self.inner.origin(), self.max_bytes)?;
        }
        let mut error = None::<Error>;
        let mut follows_error = false;
        while !self.ended {
            let before = self.inner.checkpoint();
            let read = self.inner.read();
            match read {
                Ok(None) => self.ended = true,
                _ if self.group.records == 0 && self.overlap.is_past_end.load(Relaxed) => {
                    self.ended = true;
                    self.unread_from = Some(start);
                    return Ok(None);
                }
                Err(outage)
                    if outage.is_outage()
                        || (outage.is::<Transient>()
                            && stored::is_same(&before, &self.inner.checkpoint())) =>
                {
                    self.unread_from = Some(start);
                    return Err(outage);
                }
                Ok(Some(item))
                    if !follows_error
                        && items
                            .last()
                            .is_some_and(|last| (self.key)(last) != (self.key)(&item)) =>
                {
                    self.next = Some((item, before));
                    break;
                }
                Ok(Some(item)) => {
                    self.group.add(self.inner.origin(), self.max_bytes)?;
                    items.push(item);
                    follows_error = false;
                }
                Err(fatal) if !fatal.is_of_one_item() => return Err(fatal),
                Err(bad) => {
                    self.group.add(self.inner.origin(), self.max_bytes)?;
                    let line = self
                        .inner
                        .origin()
                        .line
                        .map(|line| format!(" on line {line}"))
                        .unwrap_or_default();
                    error = error.or_else(|| {
                        Some(bad.context(format_args!(
                            "a record{line} that may belong to this group is bad"
                        )))
                    });
                    follows_error = true;
                }
            }
        }
        error.map_or(Ok(Some(items).filter(|items| !items.is_empty())), Err)
    }

    fn checkpoint(&mut self) -> R::Checkpoint {
        match (&self.unread_from, &self.next) {
            (Some(start), _) | (_, Some((_, start))) => start.clone(),
            _ => self.inner.checkpoint(),
        }
    }

    fn describe(&self) -> String {
        self.inner.describe()
    }

    fn origin(&self) -> Origin<'_> {
        let Place {
            source,
            line,
            text,
            records,
            size,
        } = &self.group;
        Origin {
            source: source.as_ref(),
            line: *line,
            text,
            records: (*records).max(1),
            size: *size,
        }
    }

    fn progress(&self) -> Option<f64> {
        self.inner.progress()
    }

    fn ignored(&self) -> Ignored {
        self.inner.ignored()
    }

    fn access(&self) -> Access {
        self.inner.access()
    }

    fn close(&mut self) -> Result<()> {
        self.inner.close()
    }
}
