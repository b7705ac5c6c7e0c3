//! A stop takes effect at the end of a chunk, but a file may go on for gigabytes without a record.

use std::io::{self, Read};

use crate::error::Failure;
use crate::stop::StopSignal;

/// How much more is read after a stop request, in the hope of finishing the chunk.
const MAX_BYTES_AFTER_STOP: usize = 4 << 20;

/// Bytes that fail with [`Failure::Stopped`] soon after a stop is requested.
pub struct Stoppable<R> {
    bytes: R,
    stop: StopSignal,
    read_after_stop: usize,
}

impl<R> Stoppable<R> {
    pub fn new(bytes: R, stop: StopSignal) -> Self {
        Self {
            bytes,
            stop,
            read_after_stop: 0,
        }
    }
}

impl<R: Read> Read for Stoppable<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.read_after_stop > MAX_BYTES_AFTER_STOP {
            return Err(io::Error::other(Failure::Stopped));
        }
        let count = self.bytes.read(buffer)?;
        if self.stop.is_raised() {
            self.read_after_stop += count;
        }
        Ok(count)
    }
}
