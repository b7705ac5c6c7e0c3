use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;

use batch_core::error::Result;
use flate2::bufread::GzDecoder;

/// The largest that `zstd --long` makes. Only a file that asks for such a window gets its memory.
const MAX_WINDOW_LOG: u32 = if usize::BITS < 64 { 30 } else { 31 };

/// What a file's extension says about its bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Compression {
    /// Any other extension.
    None,
    /// `.gz` or `.gzip`.
    Gzip,
    /// `.zst` or `.zstd`.
    Zstd,
}

impl Compression {
    /// By the extension, in any letter case.
    pub fn of(path: &Path) -> Self {
        match path
            .extension()
            .unwrap_or_default()
            .to_ascii_lowercase()
            .to_str()
        {
            Some("gz" | "gzip") => Self::Gzip,
            Some("zst" | "zstd") => Self::Zstd,
            _ => Self::None,
        }
    }

    /// Reads what these bytes hold.
    pub fn decompress(self, bytes: impl Read + Send + 'static) -> io::Result<Box<dyn Read + Send>> {
        Ok(match self {
            Self::None => Box::new(bytes),
            Self::Gzip => Box::new(Members(Some(GzDecoder::new(BufReader::with_capacity(
                32 << 10,
                bytes,
            ))))),
            Self::Zstd => {
                let mut decoder = zstd::Decoder::new(bytes)?;
                decoder.window_log_max(MAX_WINDOW_LOG)?;
                Box::new(decoder)
            }
        })
    }

    /// Compresses to `out` what `write` writes.
    pub fn compress<T>(
        self,
        out: &mut dyn Write,
        write: impl FnOnce(&mut dyn Write) -> Result<T>,
    ) -> Result<T> {
        match self {
            Self::None => write(out),
            Self::Gzip => {
                let mut encoder =
                    flate2::write::GzEncoder::new(out, flate2::Compression::default());
                let result = write(&mut encoder)?;
                Ok(encoder.finish().map(|_| result)?)
            }
            Self::Zstd => {
                let mut encoder = zstd::Encoder::new(out, 0)?;
                let result = write(&mut encoder)?;
                Ok(encoder.finish().map(|_| result)?)
            }
        }
    }
}

/// The members of a gzip file. Tapes and transfers pad them with zeros to a whole block.
struct Members<R>(Option<GzDecoder<R>>);

impl<R: BufRead> Read for Members<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.0 {
            let count = member.read(buffer)?;
            if count > 0 || buffer.is_empty() {
                return Ok(count);
            }
            let has_more = pass_zeros(member.get_mut())?;
            let done = self.0.take().filter(|_| has_more);
            self.0 = done.map(|done| GzDecoder::new(done.into_inner()));
        }
        Ok(0)
    }
}

/// Whether anything follows them.
fn pass_zeros(bytes: &mut impl BufRead) -> io::Result<bool> {
    loop {
        let block = bytes.fill_buf()?;
        match block.iter().take_while(|byte| **byte == 0).count() {
            0 => return Ok(!block.is_empty()),
            zeros => bytes.consume(zeros),
        }
    }
}
