//! Where the loop gets its chunks: straight from the reader, or from a thread that reads ahead.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;

use super::Records;
use super::sizing::Sizer;
use super::skipping::ReadErrors;
use super::stages::{Feed, Fill};
use crate::db::Db;
use crate::error::{Context, Failure, Result};
use crate::item::Access;
use crate::step::Options;

/// Small chunks go back to the reading thread in groups of about this much memory, because waking
/// it for each would cost the committing thread a system call per chunk.
const GROUP_BYTES: usize = 256 << 10;
const GROUP_CHUNKS: usize = 16;

/// One being read, one waiting and one being written.
const LEAST_CHUNKS: usize = 3;

pub(super) struct Supply<'a> {
    pub sizer: &'a Sizer,
    way: Way<'a>,
    spent: Vec<Records>,
    /// The chunks that the loop has in hand or waiting.
    backlog: &'a AtomicUsize,
}

enum Way<'a> {
    Direct(Filler<'a>),
    Ahead { full: Receiver<Records>, empty: Sender<Records> },
}

impl Supply<'_> {
    pub fn with<T>(
        feed: &mut dyn Feed,
        options: &Options,
        sizer: &Sizer,
        work: impl FnOnce(&mut Supply<'_>) -> Result<T>,
    ) -> Result<T> {
        let (reads_ahead, backlog) = (feed.access() >= Access::Ahead, &AtomicUsize::new(0));
        let filler = Filler { feed, sizer, keep_text: options.keeps_text(), errors: ReadErrors::new(options) };
        if !reads_ahead {
            return work(&mut Supply { sizer, way: Way::Direct(filler), spent: Vec::new(), backlog });
        }
        thread::scope(|scope| {
            let ((send_full, full), (empty, take_empty)) = (channel(), channel());
            let reading = thread::Builder::new().name("batch-read".to_owned());
            reading
                .spawn_scoped(scope, move || filler.read_ahead(&send_full, &take_empty, backlog))
                .context("cannot start the reading thread")?;
            work(&mut Supply { sizer, way: Way::Ahead { full, empty }, spent: Vec::new(), backlog })
        })
    }

    pub fn fetch(&mut self, db: &Db) -> Result<()> {
        match &mut self.way {
            Way::Direct(filler) => filler.feed.fetch(db, self.sizer.records()),
            Way::Ahead { .. } => Ok(()),
        }
    }

    pub fn next(&mut self) -> Result<Records> {
        match &mut self.way {
            Way::Direct(filler) => Ok(filler.fill(self.spent.pop().unwrap_or_default(), true)),
            Way::Ahead { full, empty } => {
                let ready = full.try_recv();
                let group_is_full = self.spent.len() >= GROUP_CHUNKS
                    || self.spent.iter().map(|chunk| chunk.size).sum::<usize>() >= GROUP_BYTES;
                if ready.is_err() || group_is_full || self.sizer.is_auto() {
                    // The thread is gone once it has read the last chunk.
                    self.spent.drain(..).for_each(|chunk| drop(empty.send(chunk)));
                }
                ready.or_else(|_| full.recv()).context("the reading thread has ended")
            }
        }
    }

    pub fn recycle(&mut self, mut chunk: Records) {
        if chunk.decode.is_some() {
            chunk.drop_items();
        }
        if matches!(self.way, Way::Ahead { .. }) {
            self.backlog.fetch_sub(1, Relaxed);
        }
        self.spent.push(chunk);
    }
}

struct Filler<'a> {
    feed: &'a mut dyn Feed,
    sizer: &'a Sizer,
    keep_text: bool,
    errors: ReadErrors<'a>,
}

impl Filler<'_> {
    fn fill(&mut self, mut chunk: Records, decode: bool) -> Records {
        // What was fetched under a lock must all be in the chunk that holds the lock.
        let bytes = match self.feed.access() {
            Access::InTransaction => usize::MAX,
            Access::OnDemand => self.sizer.bytes(1),
            Access::Ahead | Access::Replayable => self.sizer.bytes(LEAST_CHUNKS),
        };
        let fill = Fill { records: self.sizer.records(), bytes, keep_text: self.keep_text, decode };
        chunk.failure = Failure::catch(|| {
            chunk.clear();
            self.feed.fill(&mut chunk, &fill, &mut self.errors)
        })
        .err();
        self.errors.end_chunk(chunk.len());
        chunk
    }

    fn read_ahead(mut self, full: &Sender<Records>, empty: &Receiver<Records>, backlog: &AtomicUsize) {
        let (mut made, mut size) = (0, 0);
        loop {
            let may_make = made < LEAST_CHUNKS
                || (!self.sizer.is_auto() && made < 3 * GROUP_CHUNKS && made * size < 3 * GROUP_BYTES);
            let chunk = match empty.try_recv() {
                Ok(chunk) => chunk,
                Err(_) if may_make => {
                    made += 1;
                    Records::default()
                }
                Err(_) => match empty.recv() {
                    Ok(chunk) => chunk,
                    Err(_) => return,
                },
            };
            // A loop that is about to run out of work decodes the records itself.
            let chunk = self.fill(chunk, backlog.load(Relaxed) > 1);
            backlog.fetch_add(1, Relaxed);
            let is_last = chunk.is_last || chunk.failure.is_some();
            size = chunk.size;
            if full.send(chunk).is_err() || is_last {
                return;
            }
        }
    }
}
