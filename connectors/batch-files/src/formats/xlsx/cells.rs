//! A sheet's rows as typed values. `calamine`'s reader of cells borrows its workbook, so a thread
//! holds both.

use std::io::{Read, Seek};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use batch_core::error::{Context, Failure, Result, fail};
use batch_core::record::{Value, Values};
use batch_core::store::ObjectReader;
use calamine::{DataRef, ExcelDateTime, Reader, SheetVisible, Xlsx};
use jiff::civil::{Date, Time};

use super::archive::Archive;
use super::row::SheetRow;
use crate::formats::too_long;

/// Excel's last column is XFD.
const MAX_COLUMNS: u32 = 16_384;

/// Rows are passed on in blocks of about this many bytes.
const BLOCK_SIZE: usize = 64 << 10;

/// Below this, a float holds every whole number.
const MAX_EXACT_INTEGER: f64 = (1_u64 << 53) as f64;

/// Which sheet to read, within which limits.
pub(super) struct Request {
    pub sheet: Option<String>,
    pub max_unpacked_size: u64,
    pub max_record_size: usize,
}

enum Message {
    /// How many rows the sheet says that it has.
    Height(u64),
    Rows(Vec<SheetRow>),
    End(Result<()>),
}

/// The rows of a sheet that have any cell with a value. Dropping it ends the thread.
pub(super) struct SheetRows {
    /// Absent after the end.
    messages: Option<Receiver<Message>>,
    block: std::vec::IntoIter<SheetRow>,
    pub height: u64,
}

impl SheetRows {
    pub fn start(file: ObjectReader, request: Request) -> Result<Self> {
        let (sender, messages) = sync_channel(2);
        let work = move || {
            let mut builder = Builder {
                sender,
                block: Vec::new(),
                size: 0,
                max_record_size: request.max_record_size,
            };
            let read =
                |archive: &mut Archive| read_sheet(archive, request.sheet.as_deref(), &mut builder);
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
        };
        rows.refill()?;
        Ok(rows)
    }

    pub fn next(&mut self) -> Result<Option<SheetRow>> {
        self.refill()?;
        Ok(self.block.next())
    }

    fn refill(&mut self) -> Result<()> {
        while let (0, Some(messages)) = (self.block.len(), &self.messages) {
            match messages
                .recv()
                .context("the rest of the sheet cannot be read")?
            {
                Message::Height(rows) => self.height = rows,
                Message::Rows(rows) => self.block = rows.into_iter(),
                Message::End(outcome) => outcome.map(|()| self.messages = None)?,
            }
        }
        Ok(())
    }
}

fn read_sheet(
    archive: impl Read + Seek,
    wanted: Option<&str>,
    builder: &mut Builder,
) -> Result<()> {
    let mut workbook =
        Xlsx::new(archive).context("it is not an xlsx workbook, or it has a password")?;
    let found = workbook
        .sheets_metadata()
        .iter()
        .find(|sheet| match wanted {
            Some(wanted) => sheet.name.trim().eq_ignore_ascii_case(wanted.trim()),
            None => sheet.visible == SheetVisible::Visible,
        });
    let name = found
        .with_context(|| {
            format!(
                "there is no such sheet; the sheets are {}",
                workbook.sheet_names().join(", ")
            )
        })?
        .name
        .clone();
    let mut cells = workbook.worksheet_cells_reader(&name)?;
    builder.send(Message::Height(u64::from(cells.dimensions().end.0) + 1))?;
    while let Some(cell) = cells.next_cell()? {
        if !matches!(cell.get_value(), DataRef::Empty) {
            builder.add(cell.get_position(), cell.get_value())?;
        }
    }
    Ok(())
}

/// Gathers cells into rows, and rows into blocks.
struct Builder {
    sender: SyncSender<Message>,
    /// Its last row may get more cells.
    block: Vec<SheetRow>,
    size: usize,
    max_record_size: usize,
}

impl Builder {
    fn add(&mut self, (row, column): (u32, u32), cell: &DataRef<'_>) -> Result<()> {
        let number = u64::from(row) + 1;
        let last = self.block.last();
        if last.map(|last| (last.number, last.columns.last())) >= Some((number, Some(&column))) {
            fail!(
                "the cells of row {number} are repeated or out of order; open the workbook and \
                 save it again"
            );
        }
        if last.is_none_or(|last| last.number < number) {
            self.begin_row(number)?;
        }
        if column >= MAX_COLUMNS {
            fail!("row {number} has more than the {MAX_COLUMNS} cells that a sheet can hold");
        }
        let row = self.block.last_mut().context("no row is begun")?;
        row.columns.push(column);
        row.width = row.width.max(column as usize + 1);
        push_value(cell, &mut row.values);
        if row.values.content_size() > self.max_record_size {
            return Err(too_long(number, self.max_record_size));
        }
        Ok(())
    }

    fn begin_row(&mut self, number: u64) -> Result<()> {
        let (width, size) = self
            .block
            .last()
            .map_or((0, 0), |last| (last.width, last.values.size()));
        self.size += size;
        if self.size >= BLOCK_SIZE {
            self.size = 0;
            let block = std::mem::take(&mut self.block);
            self.send(Message::Rows(block))?;
        }
        self.block.push(SheetRow {
            number,
            width,
            ..SheetRow::default()
        });
        Ok(())
    }

    fn finish(mut self, outcome: Result<()>) {
        // The row in which it failed may lack cells.
        if outcome.is_err() {
            self.block.pop();
        }
        // Nobody listens if the step has ended.
        let _ = self.sender.send(Message::Rows(self.block));
        let _ = self.sender.send(Message::End(outcome));
    }

    fn send(&self, message: Message) -> Result<()> {
        self.sender
            .send(message)
            .ok()
            .context("the reader is closed")
    }
}

fn push_value(cell: &DataRef<'_>, out: &mut Values) {
    match cell {
        DataRef::Int(number) => out.push(Value::Int(*number)),
        DataRef::Float(number) => out.push(number_of(*number)),
        DataRef::Bool(truth) => out.push(Value::Bool(*truth)),
        DataRef::DateTime(time) => push_time(time, out),
        DataRef::SharedString(text) => out.push(Value::Text(text)),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            out.push(Value::Text(text))
        }
        DataRef::Error(error) => out.push(Value::Text(&error.to_string())),
        DataRef::Empty => out.push(Value::Null),
    }
}

fn number_of(number: f64) -> Value<'static> {
    // Excel keeps 15 digits; what lies beyond them is noise from its arithmetic.
    let number = if number.fract() == 0.0 {
        number
    } else {
        format!("{number:.14e}").parse().unwrap_or(number)
    };
    if number.fract() == 0.0 && number.abs() < MAX_EXACT_INTEGER {
        Value::Int(number as i64)
    } else {
        Value::Float(number)
    }
}

fn push_time(cell: &ExcelDateTime, out: &mut Values) {
    let days = cell.as_f64();
    if cell.is_duration() {
        return out.push(Value::Text(&format!(
            "PT{}S",
            (days * 86_400_000.0).round() / 1000.0
        )));
    }
    let (year, month, day, hour, minute, second, millis) = cell.to_ymd_hms_milli();
    let date = i16::try_from(year)
        .ok()
        .and_then(|year| Date::new(year, month as i8, day as i8).ok());
    let time = Time::new(
        hour as i8,
        minute as i8,
        second as i8,
        i32::from(millis) * 1_000_000,
    )
    .ok();
    let typed = match days {
        ..1.0 => time.map(Value::Time),
        _ if days.fract() == 0.0 => date.map(Value::Date),
        _ => date
            .zip(time)
            .map(|(date, time)| Value::DateTime(date.to_datetime(time))),
    };
    // Excel has a 29 February 1900, which is for the item to take or refuse.
    let date = || format!("{year:04}-{month:02}-{day:02}");
    let time = || format!("{hour:02}:{minute:02}:{second:02}");
    match (typed, days) {
        (Some(value), _) => out.push(value),
        (None, ..1.0) => out.push(Value::Text(&time())),
        (None, _) if days.fract() == 0.0 => out.push(Value::Text(&date())),
        (None, _) => out.push(Value::Text(&format!("{}T{}", date(), time()))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_has_the_digits_that_excel_shows() {
        assert_eq!(number_of(0.1 + 0.2), Value::Float(0.3));
        assert_eq!(number_of(2.999_999_999_999_999_6), Value::Int(3));
        assert_eq!(number_of(1e20), Value::Float(1e20));
    }
}
