use std::io::{self, Read, Write};
use std::path::Path;

/// What a file's extension says about its bytes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Compression {
    None,
    Gzip,
    Zstd,
}

impl Compression {
    pub fn of(path: &Path) -> Self {
        match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("gz" | "gzip") => Self::Gzip,
            Some("zst" | "zstd") => Self::Zstd,
            _ => Self::None,
        }
    }

    pub fn decompress(self, bytes: impl Read + Send + 'static) -> io::Result<Box<dyn Read + Send>> {
        Ok(match self {
            Self::None => Box::new(bytes),
            Self::Gzip => Box::new(flate2::read::MultiGzDecoder::new(bytes)),
            Self::Zstd => Box::new(zstd::Decoder::new(bytes)?),
        })
    }

    pub fn compress(self, mut plain: impl io::BufRead, out: &mut impl Write) -> io::Result<()> {
        match self {
            Self::None => io::copy(&mut plain, out).map(drop),
            Self::Gzip => {
                io::copy(&mut flate2::bufread::GzEncoder::new(plain, flate2::Compression::default()), out).map(drop)
            }
            Self::Zstd => zstd::stream::copy_encode(plain, out, 0),
        }
    }
}
