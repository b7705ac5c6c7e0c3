//! Where the loop gets its chunks: straight from the reader, or from a thread that reads ahead.

mod read_errors;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;
use std::time::{Duration, Instant};

use batch_core::db::Db;
use batch_core::engine::Fill;
use batch_core::error::{Context, Error, Failure, Result};
use batch_core::item::Access;
pub(in crate::step) use read_errors::ReadErrors;

use super::Records;
use super::sizing::Sizer;
use super::stages::DynReader;
use crate::step::Options;

/// Small chunks go back to the reading thread in groups of about this much memory, because waking
/// it for each would cost the committing thread a system call per chunk.
const GROUP_BYTES: usize = 256 << 10;
const GROUP_CHUNKS: usize = 16;

/// One being read, one being written, and one on its way between the two.
const MIN_CHUNKS: usize = 3;

pub(super) struct ChunkSource<'a> {
    pub sizer: &'a Sizer,
    way: Way<'a>,
    spent: Vec<Records>,
    /// The next chunk, if it was made ready during a wait.
    ready: Option<Records>,
    /// What ended the last chunk early. It is reported once that chunk has committed.
    pub interruption: Option<Error>,
    wait_began: Option<Instant>,
    /// The least time for each record that the loop has taken to decode a chunk.
    quickest_decoding: Option<Duration>,
    options: &'a Options,
    load: &'a Load,
}

/// What tells the reading thread whether to decode records or leave that to the loop.
#[derive(Default)]
struct Load {
    /// The chunks that the loop has in hand or waiting.
    backlog: AtomicUsize,
    /// Whether the loop waits for a server's commit longer than it would take to decode a chunk.
    has_spare_time: AtomicBool,
}

enum Way<'a> {
    Direct(Filler<'a>),
    Ahead {
        full: Receiver<Records>,
        empty: Sender<Records>,
    },
}

impl ChunkSource<'_> {
    pub fn with<T>(
        reader: &mut dyn DynReader,
        options: &Options,
        sizer: &Sizer,
        work: impl FnOnce(&mut ChunkSource<'_>) -> Result<T>,
    ) -> Result<T> {
        let reads_ahead = reader.access() >= Access::Ahead;
        let load = &Load::default();
        let filler = Filler {
            reader,
            sizer,
            keep_text: options.keeps_text(),
            errors: ReadErrors::new(options),
        };
        let source = |way| ChunkSource {
            sizer,
            way,
            spent: Vec::new(),
            ready: None,
            interruption: None,
            wait_began: None,
            quickest_decoding: None,
            options,
            load,
        };
        if !reads_ahead {
            return work(&mut source(Way::Direct(filler)));
        }
        thread::scope(|scope| {
            let (send_full, full) = channel();
            let (empty, take_empty) = channel();
            let reading = thread::Builder::new().name("batch-read".to_owned());
            reading
                .spawn_scoped(scope, move || {
                    filler.read_ahead(&send_full, &take_empty, load)
                })
                .context("cannot start the reading thread")?;
            work(&mut source(Way::Ahead { full, empty }))
        })
    }

    pub fn fetch(&mut self, db: &Db) -> Result<()> {
        match &mut self.way {
            Way::Direct(filler) => filler.reader.fetch(db, self.sizer.records()),
            Way::Ahead { .. } => Ok(()),
        }
    }

    pub fn next(&mut self) -> Result<Records> {
        let mut chunk = self.take_chunk()?;
        self.interruption = chunk.interruption.take();
        Ok(chunk)
    }

    fn take_chunk(&mut self) -> Result<Records> {
        if let Some(ready) = self.ready.take() {
            return Ok(ready);
        }
        match &mut self.way {
            Way::Direct(filler) => Ok(filler.fill(self.spent.pop().unwrap_or_default(), true)),
            Way::Ahead { full, empty } => {
                let ready = full.try_recv();
                if ready.is_err() || is_a_group(&self.spent, self.sizer) {
                    hand_back(&mut self.spent, empty);
                }
                let chunk = ready
                    .or_else(|_| full.recv())
                    .context("the reading thread has ended")?;
                Ok(decoded(chunk, self.options, &mut self.quickest_decoding))
            }
        }
    }

    /// While a server commits a chunk, makes the items of the next. They are then in this core's
    /// cache, and the reading thread is woken when it will not be put on the server's core.
    pub fn use_wait(&mut self) {
        let (Way::Ahead { full, empty }, None) = (&self.way, &self.ready) else {
            return;
        };
        self.wait_began = Some(Instant::now());
        self.spent.iter_mut().for_each(Records::drop_own_items);
        self.ready = full
            .try_recv()
            .ok()
            .map(|chunk| decoded(chunk, self.options, &mut self.quickest_decoding));
        if is_a_group(&self.spent, self.sizer) {
            hand_back(&mut self.spent, empty);
        }
    }

    pub fn recycle(&mut self, mut chunk: Records) {
        // Decoding is a part of the wait, so a wait that is no longer than that had no time to
        // spare.
        let needed = self
            .quickest_decoding
            .unwrap_or_default()
            .mul_f64(1.5 * chunk.len() as f64);
        self.load.has_spare_time.store(
            self.wait_began
                .take()
                .is_some_and(|began| began.elapsed() > needed),
            Relaxed,
        );
        if self.ready.is_none() {
            chunk.drop_own_items();
        }
        if matches!(self.way, Way::Ahead { .. }) {
            self.load.backlog.fetch_sub(1, Relaxed);
        }
        self.spent.push(chunk);
    }
}

/// Makes the items, where the reading thread has not. A panic fails the chunk when its turn comes.
fn decoded(mut chunk: Records, options: &Options, quickest: &mut Option<Duration>) -> Records {
    if let Some(decode) = &chunk.decode {
        let started = Instant::now();
        let outcome = Failure::catch(|| {
            decode(
                &mut chunk.items,
                &chunk.undecoded,
                &mut chunk.unreadable,
                options,
            );
            Ok(())
        });
        chunk.failure = outcome.err().or(chunk.failure);
        *quickest = started
            .elapsed()
            .checked_div(chunk.len() as u32)
            .into_iter()
            .chain(*quickest)
            .min();
    }
    chunk
}

fn is_a_group(chunks: &[Records], sizer: &Sizer) -> bool {
    sizer.is_auto()
        || chunks.len() >= GROUP_CHUNKS
        || chunks.iter().map(|chunk| chunk.size).sum::<usize>() >= GROUP_BYTES
}

fn hand_back(spent: &mut Vec<Records>, empty: &Sender<Records>) {
    // The thread is gone once it has read the last chunk.
    spent.drain(..).for_each(|chunk| drop(empty.send(chunk)));
}

struct Filler<'a> {
    reader: &'a mut dyn DynReader,
    sizer: &'a Sizer,
    keep_text: bool,
    errors: ReadErrors<'a>,
}

impl Filler<'_> {
    fn fill(&mut self, mut chunk: Records, decode: bool) -> Records {
        // What was fetched under a lock must all be in the chunk that holds the lock.
        let bytes = match self.reader.access() {
            Access::InTransaction => usize::MAX,
            Access::OnDemand => self.sizer.bytes(1),
            Access::Ahead | Access::Replayable => self.sizer.bytes(MIN_CHUNKS),
        };
        let fill = Fill {
            records: self.sizer.records(),
            bytes,
            keep_text: self.keep_text,
            decode,
        };
        chunk.failure = Failure::catch(|| {
            chunk.clear();
            self.reader.fill(&mut chunk, &fill, &mut self.errors)
        })
        .err();
        chunk
    }

    fn read_ahead(mut self, full: &Sender<Records>, empty: &Receiver<Records>, load: &Load) {
        let mut made = 0;
        let mut size = 0;
        loop {
            let may_make = made < MIN_CHUNKS
                || (!self.sizer.is_auto()
                    && made < 3 * GROUP_CHUNKS
                    && made * size < 3 * GROUP_BYTES);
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
            // A loop that has time to spare, or is about to run out of work, decodes the records
            // itself.
            let chunk = self.fill(
                chunk,
                load.backlog.load(Relaxed) > 1 && !load.has_spare_time.load(Relaxed),
            );
            load.backlog.fetch_add(1, Relaxed);
            let is_last = chunk.is_last || chunk.failure.is_some() || chunk.interruption.is_some();
            size = chunk.size;
            if full.send(chunk).is_err() || is_last {
                return;
            }
        }
    }
}
