//! A stored file as `parquet` reads one.

use std::io::{BufReader, Read, Seek, SeekFrom};

use batch_core::store::ObjectReader;
use bytes::Bytes;
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};

#[derive(Clone)]
pub(super) struct ParquetFile(pub ObjectReader);

impl ParquetFile {
    fn at(&self, offset: u64) -> std::io::Result<ObjectReader> {
        let mut reader = self.0.clone();
        reader.seek(SeekFrom::Start(offset)).map(|_| reader)
    }
}

impl Length for ParquetFile {
    fn len(&self) -> u64 {
        self.0.size().unwrap_or(0)
    }
}

impl ChunkReader for ParquetFile {
    type T = BufReader<ObjectReader>;

    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        Ok(BufReader::new(self.at(start)?))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        if length as u64 > self.len().saturating_sub(start) {
            return Err(ParquetError::EOF(format!(
                "{length} bytes at offset {start} are past the end of the file"
            )));
        }
        let mut bytes = vec![0; length];
        self.at(start)?.read_exact(&mut bytes)?;
        Ok(bytes.into())
    }
}
