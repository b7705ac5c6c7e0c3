//! Keeps memory flat, by the headers of the pages and before any is unpacked: refuses a page that
//! is too large, and sizes the batches.

use std::io::BufRead;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use batch_core::error::{Result, fail};
use bytes::Bytes;
use parquet::basic::Encoding;
use parquet::column::page::PageReader;
use parquet::errors::ParquetError;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;

use super::file::ParquetFile;

/// A list of equal values takes a few bytes in the file, however long it is. In memory each value
/// takes this much while its page is decoded, and then this much in its row.
const BYTES_PER_VALUE_IN_PAGE: u64 = 4;
const BYTES_PER_VALUE_IN_ROW: u64 = 64;

/// About how much memory one batch of rows should take, and the most rows that it has.
const BATCH_BYTES: u64 = 8 << 20;
const MAX_BATCH_ROWS: u64 = 1024;

/// The header of a page of lists does not say how many rows it has, so it is taken to have few.
const ROWS_PER_LIST_PAGE: u64 = 16;

/// Checks the pages of these top-level columns. For each row group, gives the rows that a batch may
/// have.
pub fn batch_sizes(
    file: &ParquetFile,
    metadata: &ParquetMetaData,
    roots: &[usize],
    max_page_size: u64,
) -> Result<Vec<usize>> {
    let headers = Arc::new(Headers {
        file: file.clone(),
        page_size: AtomicU64::new(0),
    });
    let schema = metadata.file_metadata().schema_descr();
    let is_wanted = |(leaf, _): &(usize, _)| {
        roots
            .binary_search(&schema.get_column_root_idx(*leaf))
            .is_ok()
    };
    let mut sizes = Vec::new();
    let mut first_row = 1_i64;
    for group in metadata.row_groups() {
        let mut row_size = 1_u64;
        for (_, column) in group.columns().iter().enumerate().filter(is_wanted) {
            let Needs { page, row } = needs(&headers, column, group.num_rows().max(1) as u64);
            if page > max_page_size {
                fail!(
                    "a page of column `{}`, in the row group from row {first_row}, needs {page} \
                     bytes of memory, and the limit is {max_page_size}; write the file with \
                     smaller pages, or raise .max_page_size(..)",
                    column.column_path().string()
                );
            }
            row_size = row_size.saturating_add(row);
        }
        sizes.push((BATCH_BYTES / row_size).clamp(1, MAX_BATCH_ROWS) as usize);
        first_row = first_row.saturating_add(group.num_rows());
    }
    Ok(sizes)
}

/// The most memory that one page of a column needs, and that one row of it adds to a batch.
#[derive(Default)]
struct Needs {
    page: u64,
    row: u64,
}

/// Damage is left for the reading of the rows to report.
fn needs(headers: &Arc<Headers>, column: &ColumnChunkMetaData, rows: u64) -> Needs {
    let mut most = Needs::default();
    let Ok(mut pages) = SerializedPageReader::new(Arc::clone(headers), column, rows as usize, None)
    else {
        return most;
    };
    let is_list = column.column_descr().max_rep_level() > 0;
    let fixed_size = column.column_descr().type_length().max(0) as u64;
    // Values that share a prefix may each unpack to the size of their page.
    let shares_prefixes = column
        .encodings()
        .any(|encoding| encoding == Encoding::DELTA_BYTE_ARRAY);
    while let Ok(Some(page)) = pages.peek_next_page() {
        let size = headers.page_size.load(Relaxed);
        let levels = page.num_levels.unwrap_or(0) as u64;
        let values = if is_list { levels } else { 0 };
        let in_page = values.saturating_mul(BYTES_PER_VALUE_IN_PAGE);
        let in_row = (values / rows).saturating_mul(BYTES_PER_VALUE_IN_ROW);
        most.page = most.page.max(size).max(in_page).max(in_row);
        most.row = most.row.max(match page.is_dict {
            true => fixed_size,
            false if is_list => size.saturating_add(in_page.saturating_mul(4)) / ROWS_PER_LIST_PAGE,
            false if shares_prefixes => size / ROWS_PER_LIST_PAGE.min(levels.max(1)),
            false => size / levels.max(1),
        });
        if pages.skip_next_page().is_err() {
            break;
        }
    }
    most
}

/// The file, for a reader that looks only at page headers. `parquet` does not tell a page's size,
/// so it is noted here.
struct Headers {
    file: ParquetFile,
    page_size: AtomicU64,
}

impl Length for Headers {
    fn len(&self) -> u64 {
        self.file.len()
    }
}

impl ChunkReader for Headers {
    type T = <ParquetFile as ChunkReader>::T;

    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        let mut header = self.file.get_read(start)?;
        self.page_size
            .store(unpacked_size(header.fill_buf()?).unwrap_or(0), Relaxed);
        Ok(header)
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        self.file.get_bytes(start, length)
    }
}

/// A header begins with the page's type and its unpacked size, in Thrift's compact form: a tag,
/// then a zigzag varint.
fn unpacked_size(header: &[u8]) -> Option<u64> {
    const NEXT_I32: u8 = 0x15;
    let [NEXT_I32, _page_type, NEXT_I32, varint @ ..] = header else {
        return None;
    };
    super::footer::varint(varint).map(|(zigzag, _)| zigzag >> 1)
}
