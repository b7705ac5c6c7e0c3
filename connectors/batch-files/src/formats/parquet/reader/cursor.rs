//! A place in a Parquet file: a row, and for each field a hash of its values up to there.
//!
//! The hashes are of values and not of pages, so a file that is written again with a later row
//! fixed still resumes, whatever its row groups and encodings are then.

use std::ops::Range;

use batch_core::error::{Context, Failure, Result, fail};
use batch_core::file::{Cursor, InputFile, Position};
use batch_core::item::Origin;
use batch_core::record::{Column, Decoder, Fields, ParseOptions, Value, Values, write_json_object};
use batch_core::stop::StopSignal;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};

use super::arrays::{self, ArrayReader, Scratch};
use super::file::ParquetFile;
use super::pages;
use super::schema::{self, Meaning};
use crate::formats::parquet::PLACEHOLDER;
use crate::formats::too_long;

/// An open Parquet file.
pub struct RowCursor {
    batches: Batches,
    /// For each top-level column of the file.
    meanings: Vec<Vec<Meaning>>,
    /// The fields that have a column.
    columns: Vec<Column>,
    /// For each of those, a reader of the current batch, and the hash of its values so far.
    readers: Vec<ArrayReader>,
    hashes: Vec<u64>,
    /// The item's fields. A map has none, and takes every column.
    fields: &'static [&'static str],
    /// The rows of the current batch that are left.
    in_batch: Range<usize>,
    rows_read: u64,
    scratch: Scratch,
    max_record_size: usize,
    stop: StopSignal,
    /// The last row's size, and if it is kept its JSON.
    size: usize,
    text: Option<Vec<u8>>,
}

impl RowCursor {
    pub(super) fn open(
        input: &mut InputFile<'_>,
        fields: Fields,
        max_page_size: u64,
    ) -> Result<(Self, Decoder)> {
        let file = ParquetFile(input.seekable()?);
        let (metadata, meanings) = schema::load(&file)?;
        let all = metadata.schema().fields();
        if all.len() != metadata.parquet_schema().root_schema().get_fields().len() {
            fail!("it has a group without columns, which Parquet does not allow");
        }
        let names: Vec<String> = all.iter().map(|column| column.name().clone()).collect();
        let types: Vec<_> = all
            .iter()
            .zip(&meanings)
            .map(|(column, meanings)| schema::data_type(column.data_type(), meanings))
            .collect();
        let precisions = all
            .iter()
            .map(|column| schema::precision(column.data_type()));
        let is_empty = metadata
            .metadata()
            .row_groups()
            .iter()
            .all(|group| group.num_rows() == 0);
        let columns = match is_empty && names.iter().all(|name| name == PLACEHOLDER) {
            true => Vec::new(),
            false => fields.columns(&names, &[], None)?,
        };
        let options = ParseOptions {
            typed: true,
            ..input.options().clone()
        };
        let decoder = Decoder::new(columns.clone(), options)
            .typed(&types)
            .with_precisions(precisions.collect())
            .strict();

        let cursor = Self {
            batches: Batches::new(file, metadata, &columns, max_page_size)?,
            meanings,
            readers: Vec::new(),
            hashes: vec![0; columns.len()],
            columns,
            fields: fields.names,
            in_batch: 0..0,
            rows_read: 0,
            scratch: Scratch::default(),
            max_record_size: input.max_record_size(),
            stop: input.stop_signal().clone(),
            size: 0,
            text: input.keeps_text().then(Vec::new),
        };
        Ok((cursor, decoder))
    }

    #[inline]
    pub(super) fn has_row(&mut self) -> Result<bool> {
        // A damaged page can make the library panic.
        if self.in_batch.is_empty() {
            Failure::catch(|| self.next_batch())
        } else {
            Ok(true)
        }
    }

    fn next_batch(&mut self) -> Result<bool> {
        self.readers.clear();
        let Some(batch) = self.batches.next()? else {
            return Ok(false);
        };
        for Column { field, index } in &self.columns {
            let array = batch.column(self.batches.roots.partition_point(|root| root < index));
            let reader = arrays::column_reader(array, &self.meanings[*index]);
            self.readers
                .push(reader.with_context(|| format!("column `{field}`"))?);
        }
        self.in_batch = 0..batch.num_rows();
        Ok(true)
    }

    /// Pushes the values of the row that `has_row` has found.
    #[inline]
    pub(super) fn take_row(&mut self, out: &mut Values) -> Result<()> {
        let first = out.len();
        self.read_row(out)?;
        if let Some(text) = &mut self.text {
            let names = self.columns.iter().map(|column| Value::Text(&column.field));
            text.clear();
            write_json_object(names.zip(out.range(first..out.len())), text);
            text.push(b'\n');
        }
        Ok(())
    }

    #[inline]
    fn read_row(&mut self, out: &mut Values) -> Result<()> {
        let index = self.in_batch.next().context("the batch has no row left")?;
        self.rows_read += 1;
        self.scratch.room = Some(self.max_record_size);
        for ((read, hash), column) in self.readers.iter().zip(&mut self.hashes).zip(&self.columns) {
            read(index, out, &mut self.scratch)
                .with_context(|| format!("column `{}`", column.field))?;
            *hash = out.get(out.len() - 1).hash_after(*hash);
        }
        let room = self
            .scratch
            .room
            .ok_or_else(|| too_long(self.rows_read, self.max_record_size))?;
        self.size = self.max_record_size - room + self.columns.len() * size_of::<u64>();
        Ok(())
    }
}

impl Cursor for RowCursor {
    fn position(&mut self) -> Position {
        let mut position = Position::new(self.rows_read, self.rows_read + 1, 0);
        for (column, hash) in self.columns.iter().zip(&self.hashes) {
            position = position.with_part(&column.field, *hash);
        }
        // A column that comes or goes is a change to the file, unlike a field that does.
        for field in self
            .fields
            .iter()
            .filter(|field| self.columns.iter().all(|column| column.field != **field))
        {
            position = position.with_part(field, 0);
        }
        if self.fields.is_empty() {
            let names = self
                .columns
                .iter()
                .map(|column| Value::Text(&column.field).hash_after(0));
            position = position.with_part("", names.fold(0, u64::wrapping_add));
        }
        position
    }

    fn offset(&self) -> u64 {
        self.rows_read
    }

    fn advance_to(&mut self, position: &Position) -> Result<()> {
        let mut passed = Values::default();
        while self.rows_read < position.offset() && self.has_row()? {
            passed.clear();
            self.read_row(&mut passed)?;
            self.stop.check()?;
        }
        Ok(())
    }

    #[inline]
    fn origin(&self) -> Origin<'_> {
        let text = self.text.as_deref().unwrap_or_default();
        Origin {
            line: Some(self.rows_read),
            text,
            size: self.size,
            ..Origin::default()
        }
    }

    fn size(&self) -> u64 {
        self.batches
            .metadata
            .metadata()
            .file_metadata()
            .num_rows()
            .max(0) as u64
    }
}

/// The wanted columns of each row group in turn.
struct Batches {
    file: ParquetFile,
    metadata: ArrowReaderMetadata,
    /// Those columns, in the order of the file.
    roots: Vec<usize>,
    /// Each row group that is left, with the rows that a batch of it may have.
    groups: std::iter::Enumerate<std::vec::IntoIter<usize>>,
    /// The open row group, and how many of its rows are still to come.
    group: Option<ParquetRecordBatchReader>,
    rows_left: i64,
}

impl Batches {
    fn new(
        file: ParquetFile,
        metadata: ArrowReaderMetadata,
        columns: &[Column],
        max_page_size: u64,
    ) -> Result<Self> {
        let mut roots: Vec<usize> = columns.iter().map(|column| column.index).collect();
        roots.dedup();
        let sizes = pages::batch_sizes(&file, metadata.metadata(), &roots, max_page_size)?;
        Ok(Self {
            file,
            metadata,
            roots,
            groups: sizes.into_iter().enumerate(),
            group: None,
            rows_left: 0,
        })
    }

    /// The next batch, which is not empty.
    fn next(&mut self) -> Result<Option<arrow_array::RecordBatch>> {
        loop {
            let batch = self.group.as_mut().and_then(Iterator::next);
            self.file.0.check()?;
            if let Some(batch) = batch.transpose()?.filter(|batch| batch.num_rows() > 0) {
                self.rows_left -= batch.num_rows() as i64;
                return Ok(Some(batch));
            }
            if self.rows_left != 0 {
                fail!("the file is damaged: a row group does not have as many rows as it says");
            }
            let Some((group, batch_size)) = self.groups.next() else {
                return Ok(None);
            };
            self.rows_left = self.metadata.metadata().row_group(group).num_rows();
            let file = self.file.clone();
            let builder =
                ParquetRecordBatchReaderBuilder::new_with_metadata(file, self.metadata.clone())
                    .with_projection(ProjectionMask::roots(
                        self.metadata.parquet_schema(),
                        self.roots.iter().copied(),
                    ))
                    .with_row_groups(vec![group])
                    .with_batch_size(batch_size);
            self.group = Some(builder.build()?);
        }
    }
}
