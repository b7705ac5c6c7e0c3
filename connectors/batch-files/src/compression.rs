use std::io::{self, Read, Write};
use std::path::Path;

use batch_core::error::Result;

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
            Self::Gzip => Box::new(flate2::read::MultiGzDecoder::new(bytes)),
            Self::Zstd => Box::new(zstd::Decoder::new(bytes)?),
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
