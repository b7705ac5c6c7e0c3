//! A sheet's rows. `calamine`'s reader of cells borrows its workbook, so a thread holds both.

use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use batch_core::error::{Context, Failure, Result, fail};
use batch_core::store::ObjectReader;
use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx, XlsxCellFormulaMetadataRecord};

use super::archive::Archive;
use super::merged::MergedCells;
use super::row::SheetRow;
use super::value::Conventions;
use crate::formats::too_long;
use crate::formats::xlsx::MAX_COLUMNS;

/// Rows are passed on in blocks of about this many bytes.
const BLOCK_SIZE: usize = 64 << 10;

/// Which sheet to read, how, and within which limits.
#[derive(Clone)]
pub(super) struct Request {
    pub sheet: Option<String>,
    pub keeps_all_digits: bool,
    pub max_unpacked_size: u64,
    pub max_record_size: usize,
}

enum Message {
    /// How many rows the sheet says that it has, and the names of the visible sheets.
    Start(u64, Vec<String>),
    Rows(Vec<SheetRow>),
    /// The number of the last row that has a cell, even an empty one.
    End(Result<u64>),
}

/// The rows of a sheet that have any cell with a value. Dropping it ends the thread.
pub(super) struct SheetRows {
    /// Absent after the end.
    messages: Option<Receiver<Message>>,
    block: std::vec::IntoIter<SheetRow>,
    pub height: u64,
    pub visible_sheets: Vec<String>,
    /// Known after the end.
    pub last_row: u64,
}

impl SheetRows {
    pub fn start(file: ObjectReader, request: Request) -> Result<Self> {
        let (sender, messages) = sync_channel(2);
        let work = move || {
            let mut builder = Builder {
                sender,
                block: Vec::new(),
                size: 0,
                row: SheetRow::default(),
                last_row: 0,
                max_record_size: request.max_record_size,
            };
            let read = |archive: &mut Archive| read_sheet(archive, &request, &mut builder);
            let outcome = Failure::catch(|| Archive::with(file, request.max_unpacked_size, read));
            builder.finish(outcome);
        };
        std::thread::Builder::new()
            .name("batch-xlsx".to_owned())
            .spawn(work)?;
        let mut rows = Self {
            messages: Some(messages),
            block: Vec::new().into_iter(),
            height: 0,
            visible_sheets: Vec::new(),
            last_row: 0,
        };
        rows.refill()?;
        Ok(rows)
    }

    pub fn next(&mut self) -> Result<Option<SheetRow>> {
        self.refill()?;
        Ok(self.block.next())
    }

    /// The number of the row that `next` gives, or after the end one more than the last.
    pub fn next_number(&mut self) -> Result<u64> {
        self.refill()?;
        Ok(self
            .block
            .as_slice()
            .first()
            .map_or(self.last_row + 1, |row| row.number))
    }

    fn refill(&mut self) -> Result<()> {
        while let (0, Some(messages)) = (self.block.len(), &self.messages) {
            match messages
                .recv()
                .context("the rest of the sheet cannot be read")?
            {
                Message::Start(height, visible_sheets) => {
                    self.height = height;
                    self.visible_sheets = visible_sheets;
                }
                Message::Rows(rows) => self.block = rows.into_iter(),
                Message::End(outcome) => {
                    self.last_row = outcome?;
                    self.messages = None;
                }
            }
        }
        Ok(())
    }
}

fn read_sheet(archive: &mut Archive, request: &Request, builder: &mut Builder) -> Result<()> {
    let has_merged_cells = archive.has_merged_cells();
    let mut workbook =
        Xlsx::new(archive).context("it is not an xlsx workbook, or it has a password")?;
    let sheets = workbook.sheets_metadata().iter();
    let visible: Vec<String> = sheets
        .filter(|sheet| {
            sheet.visible == SheetVisible::Visible && sheet.typ != SheetType::ChartSheet
        })
        .map(|sheet| sheet.name.clone())
        .collect();
    let all = workbook.sheet_names();
    let found = match &request.sheet {
        Some(wanted) => all
            .iter()
            .find(|name| name.trim().eq_ignore_ascii_case(wanted.trim())),
        None => visible.first(),
    };
    let name = found
        .with_context(|| format!("there is no such sheet; the sheets are {}", all.join(", ")))?
        .clone();

    // The merged cells are listed after the rows. Opening the sheet shows whether there are any.
    let height = u64::from(workbook.worksheet_cells_reader(&name)?.dimensions().end.0) + 1;
    let mut merged = MergedCells::new(match has_merged_cells.get() {
        true => workbook.merge_cells_by_sheet_name(&name)?,
        false => Vec::new(),
    });
    builder.send(Message::Start(height, visible))?;

    let conventions = Conventions {
        is_1904: workbook.has_1904_epoch(),
        keeps_all_digits: request.keeps_all_digits,
    };
    let mut cells = workbook.worksheet_cells_reader(&name)?;
    while let Some(cell) = cells.next_cell_with_formula_metadata()? {
        let number = u64::from(cell.pos.0) + 1;
        builder.last_row = builder.last_row.max(number);
        if !matches!(cell.value, DataRef::Empty) || cell.formula.is_some() {
            if number > builder.row.number {
                builder.begin_row(number, &mut merged)?;
            }
            builder.add(number, &cell, conventions)?;
        }
    }
    builder.begin_row(0, &mut merged)
}

/// Gathers cells into rows, and rows into blocks.
struct Builder {
    sender: SyncSender<Message>,
    block: Vec<SheetRow>,
    size: usize,
    /// The row that may get more cells.
    row: SheetRow,
    last_row: u64,
    max_record_size: usize,
}

impl Builder {
    fn add(
        &mut self,
        number: u64,
        cell: &XlsxCellFormulaMetadataRecord<'_>,
        conventions: Conventions,
    ) -> Result<()> {
        let column = cell.pos.1;
        let row = &mut self.row;
        if (row.number, row.columns.last()) >= (number, Some(&column)) {
            fail!(
                "the cells of row {number} are repeated or out of order; open the workbook and \
                 save it again"
            );
        }
        if column >= MAX_COLUMNS {
            fail!("row {number} has more than the {MAX_COLUMNS} cells that a sheet can hold");
        }
        row.columns.push(column);
        row.width = row.width.max(column as usize + 1);
        if let Some(fault) = conventions.push(&cell.value, cell.formula.as_ref(), &mut row.values) {
            row.faults.push((column, fault));
        }
        self.check_size()
    }

    fn check_size(&self) -> Result<()> {
        match self.row.values.content_size() > self.max_record_size {
            true => Err(too_long(self.row.number, self.max_record_size)),
            false => Ok(()),
        }
    }

    /// Completes the row before it.
    fn begin_row(&mut self, number: u64, merged: &mut MergedCells) -> Result<()> {
        merged.fill(&mut self.row);
        self.check_size()?;
        let next = SheetRow {
            number,
            width: self.row.width,
            ..SheetRow::default()
        };
        let row = std::mem::replace(&mut self.row, next);
        self.size += row.values.size();
        if !row.columns.is_empty() {
            self.block.push(row);
        }
        if self.size >= BLOCK_SIZE {
            self.size = 0;
            let block = std::mem::take(&mut self.block);
            self.send(Message::Rows(block))?;
        }
        Ok(())
    }

    fn finish(self, outcome: Result<()>) {
        // Nobody listens if the step has ended.
        let _ = self.sender.send(Message::Rows(self.block));
        let _ = self
            .sender
            .send(Message::End(outcome.map(|()| self.last_row)));
    }

    fn send(&self, message: Message) -> Result<()> {
        self.sender
            .send(message)
            .ok()
            .context("the reader is closed")
    }
}
