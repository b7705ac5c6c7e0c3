//! Refuses a file whose pages would not fit in memory, by their headers and before any is unpacked.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bytes::Bytes;
use parquet::column::page::PageReader;
use parquet::errors::ParquetError;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;

use crate::error::{Result, fail};

/// A list of equal values takes a few bytes in the file, however long it is. In memory each value takes
/// this much while its page is decoded, and then this much in its row.
const BYTES_PER_VALUE_IN_PAGE: u64 = 4;
const BYTES_PER_VALUE_IN_ROW: u64 = 64;

/// Checks the pages of the columns that have these names.
pub fn check(file: &File, metadata: &ParquetMetaData, names: &[&str], max_page_size: u64) -> Result<()> {
    let headers = Arc::new(Headers { file: file.try_clone()?, page_size: AtomicU64::new(0) });
    let is_wanted = |column: &&ColumnChunkMetaData| {
        column.column_path().parts().first().is_some_and(|name| names.contains(&name.as_str()))
    };
    let mut first_row = 1_i64;
    for group in metadata.row_groups() {
        for column in group.columns().iter().filter(is_wanted) {
            let size = largest_page(&headers, column, group.num_rows().max(1) as u64);
            if size > max_page_size {
                fail!(
                    "a page of column `{}`, in the row group from row {first_row}, needs {size} bytes of memory, and \
                     the limit is {max_page_size}; write the file with smaller pages, or raise .max_page_size(..)",
                    column.column_path().string()
                );
            }
        }
        first_row = first_row.saturating_add(group.num_rows());
    }
    Ok(())
}

/// The memory that a column's largest page needs. Damage is left for the reading of the rows to report.
fn largest_page(headers: &Arc<Headers>, column: &ColumnChunkMetaData, rows: u64) -> u64 {
    let Ok(mut pages) = SerializedPageReader::new(Arc::clone(headers), column, rows as usize, None) else { return 0 };
    let is_list = column.column_descr().max_rep_level() > 0;
    let mut largest = 0;
    while let Ok(Some(page)) = pages.peek_next_page() {
        let values = page.num_levels.filter(|_| is_list).unwrap_or(0) as u64;
        let in_page = values.saturating_mul(BYTES_PER_VALUE_IN_PAGE);
        let in_row = (values / rows).saturating_mul(BYTES_PER_VALUE_IN_ROW);
        largest = largest.max(headers.page_size.load(Relaxed)).max(in_page).max(in_row);
        if pages.skip_next_page().is_err() {
            break;
        }
    }
    largest
}

/// The file, for a reader that looks only at page headers. `parquet` does not tell a page's size, so it is noted here.
struct Headers {
    file: File,
    page_size: AtomicU64,
}

impl Length for Headers {
    fn len(&self) -> u64 {
        self.file.len()
    }
}

impl ChunkReader for Headers {
    type T = BufReader<File>;

    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        let mut header = self.file.get_read(start)?;
        self.page_size.store(unpacked_size(header.fill_buf()?).unwrap_or(0), Relaxed);
        Ok(header)
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        self.file.get_bytes(start, length)
    }
}

/// A header begins with the page's type and its unpacked size, in Thrift's compact form: a tag, then a zigzag varint.
fn unpacked_size(header: &[u8]) -> Option<u64> {
    const NEXT_I32: u8 = 0x15;
    let [NEXT_I32, _page_type, NEXT_I32, varint @ ..] = header else { return None };
    let last = varint.iter().take(5).position(|byte| *byte < 0x80)?;
    Some(varint[..=last].iter().rfold(0, |size, byte| size << 7 | u64::from(byte & 0x7f)) >> 1)
}
