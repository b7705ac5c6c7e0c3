//! Containers that cannot be read as a stream. A thread turns one into text, and from there on it
//! is positioned, hashed and resumed like any file.

use std::io::{self, BufWriter, PipeReader, PipeWriter, Read, Write};
use std::thread::JoinHandle;

use super::reader::Unpacked;
use crate::error::{Error, Failure, Result};

pub fn unpack(convert: impl FnOnce(&mut BufWriter<PipeWriter>) -> Result<()> + Send + 'static) -> Result<Unpacked> {
    let (text, pipe) = io::pipe()?;
    let work = move || {
        let mut out = BufWriter::with_capacity(64 << 10, pipe);
        Failure::catch(|| convert(&mut out)).and_then(|()| Ok(out.flush()?))
    };
    Ok(Box::new(Converted {
        text,
        thread: Some(std::thread::Builder::new().name("batch-unpack".to_owned()).spawn(work)?),
    }))
}

struct Converted {
    text: PipeReader,
    thread: Option<JoinHandle<Result<()>>>,
}

impl Read for Converted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.text.read(buffer)?;
        // The end of the text is the end of the file only if the conversion succeeded.
        match self.thread.take_if(|_| count == 0).map(JoinHandle::join) {
            Some(Ok(Err(error))) => Err(io::Error::other(Error::into_std(error))),
            Some(Err(_)) => Err(io::Error::other("the file is damaged")),
            _ => Ok(count),
        }
    }
}
