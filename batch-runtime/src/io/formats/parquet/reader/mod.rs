//! Parquet files: each row becomes a line of JSON, and is read as that.

mod pages;

use std::fs::File;
use std::io::Write;
use std::path::Path;

use jiff::Timestamp;
use jiff::civil::Time;
use jiff::tz::Offset;
use parquet::basic::{LogicalType, TimeUnit};
use parquet::file::reader::{FileReader as _, SerializedFileReader};
use parquet::record::Field;
use parquet::schema::types::Type;
use serde::de::DeserializeOwned;

use crate::error::{Context, Result, fail};
use crate::io::file::{FileReader, Format, Input, Unpacked, unpack};
use crate::io::formats::json::JsonLines;
use crate::item::Frame;
use crate::record::{Fields, Found, ParseOptions, Undecoded};

/// Reads the rows of a Parquet file, and only the columns that the item has fields for. Lines are
/// row numbers, and skipped rows are kept as JSON Lines.
pub type ParquetReader<T> = FileReader<ParquetRows, T>;

/// The rows of a column that are decoded at once. They keep their pages in memory, and each row may fill one.
const ROWS_PER_BATCH: usize = 16;

pub struct ParquetRows {
    lines: JsonLines,
    max_page_size: u64,
}

impl<T> ParquetReader<T> {
    /// Reads this file.
    pub fn new(path: impl AsRef<Path>) -> Self {
        Self::of(path, ParquetRows { lines: JsonLines::default(), max_page_size: 256 << 20 })
    }

    /// The most memory that one page of a column may need, in bytes. Default 256 MiB. A file with a larger
    /// page fails the step before any row is read.
    pub fn max_page_size(mut self, bytes: usize) -> Self {
        self.format.max_page_size = bytes as u64;
        self
    }
}

impl<T: DeserializeOwned> Format<T> for ParquetRows {
    fn unpack(&self, path: &Path) -> Option<Result<Unpacked>> {
        let path = path.to_owned();
        let fields = Fields::of::<T>();
        let max_page_size = self.max_page_size;
        Some(unpack(move |out| write_rows(&path, fields, max_page_size, out)))
    }

    fn start(&mut self, input: &mut Input, options: &ParseOptions) -> Result<Frame> {
        Format::<T>::start(&mut self.lines, input, options)
    }

    fn find(&mut self, input: &mut Input, found: &mut Undecoded) -> Result<bool> {
        Format::<T>::find(&mut self.lines, input, found)
    }

    fn decode(record: Found<'_>) -> Result<T> {
        record.decode_json()
    }
}

/// Writes straight to `out`, so that the limit on a record's size ends a huge row before it is copied whole.
fn write_rows(path: &Path, fields: Fields, max_page_size: u64, out: &mut impl Write) -> Result<()> {
    let file = File::open(path)?;
    let rows = SerializedFileReader::new(file.try_clone()?).context("it is not a Parquet file, or it is cut short")?;
    let schema = rows.metadata().file_metadata().schema();
    let names: Vec<String> = schema.get_fields().iter().map(|column| column.name().to_owned()).collect();
    let columns = fields.columns(&names, &[], None)?;
    let wanted: Vec<_> = columns.iter().map(|column| schema.get_fields()[column.index].clone()).collect();
    let wanted_names: Vec<&str> = wanted.iter().map(|column| column.name()).collect();
    pages::check(&file, rows.metadata(), &wanted_names, max_page_size)?;

    let key = |(index, field)| format!("{}{}:", if index == 0 { '{' } else { ',' }, serde_json::json!(field));
    let keys: Vec<String> = columns.iter().map(|column| &column.field).enumerate().map(key).collect();
    let projection = Type::group_type_builder(schema.name()).with_fields(wanted.clone()).build()?;
    for row in rows.get_row_iter(Some(projection))?.with_batch_size(ROWS_PER_BATCH) {
        for (((_, value), key), column) in row?.get_column_iter().zip(&keys).zip(&wanted) {
            out.write_all(key.as_bytes())?;
            write_value(value, column.get_basic_info().logical_type_ref(), out)
                .with_context(|| format!("column `{}`", column.name()))?;
        }
        out.write_all(b"}\n")?;
    }
    Ok(())
}

fn write_value<W: Write>(value: &Field, logical: Option<&LogicalType>, out: &mut W) -> Result<()> {
    let instant = |nanos: i128, out: &mut W| -> Result<()> {
        let is_local = matches!(logical, Some(LogicalType::Timestamp(kind)) if !kind.is_adjusted_to_u_t_c);
        Ok(write!(
            out,
            "\"{}{}\"",
            Offset::UTC.to_datetime(Timestamp::from_nanosecond(nanos)?),
            if is_local { "" } else { "Z" }
        )?)
    };
    let clock = |nanos: i64, out: &mut W| -> Result<()> {
        Ok(write!(out, "\"{}\"", Time::MIN.checked_add(jiff::SignedDuration::from_nanos(nanos))?)?)
    };
    let list = |brackets: &[u8; 2], out: &mut W, members: &mut dyn Iterator<Item = (Option<String>, &Field)>| {
        out.write_all(&brackets[..1])?;
        for (index, (key, member)) in members.enumerate() {
            if index > 0 {
                out.write_all(b",")?;
            }
            if let Some(key) = key {
                write!(out, "{}:", serde_json::json!(key))?;
            }
            write_value(member, None, out)?;
        }
        Ok(out.write_all(&brackets[1..])?)
    };
    match (value, logical) {
        (Field::Long(nanos), Some(LogicalType::Timestamp(kind))) if kind.unit == TimeUnit::NANOS => {
            instant((*nanos).into(), out)
        }
        (Field::Long(nanos), Some(LogicalType::Time(_))) => clock(*nanos, out),
        (Field::Long(number), _) => Ok(out.write_all(itoa::Buffer::new().format(*number).as_bytes())?),
        (Field::Str(text), _) => Ok(serde_json::to_writer(out, text)?),
        (Field::Double(number), _) if number.is_finite() => Ok(serde_json::to_writer(out, number)?),
        (Field::Float(number), _) if number.is_finite() => Ok(serde_json::to_writer(out, number)?),
        (Field::Double(_) | Field::Float(_) | Field::Float16(_), _) => Ok(write!(out, "\"{value}\"")?),
        (Field::Decimal(decimal), _) => write_decimal(decimal.data(), decimal.scale(), out),
        (Field::Bytes(bytes), _) => Ok(serde_json::to_writer(out, bytes.data())?),
        (Field::Date(days), _) => Ok(write!(
            out,
            "\"{}\"",
            Offset::UTC.to_datetime(Timestamp::from_second(i64::from(*days) * 86_400)?).date()
        )?),
        (Field::TimeMillis(millis), _) => clock(i64::from(*millis) * 1_000_000, out),
        (Field::TimeMicros(micros), _) => clock(micros.saturating_mul(1000), out),
        (Field::TimestampMillis(millis), _) => instant(i128::from(*millis) * 1_000_000, out),
        (Field::TimestampMicros(micros), _) => instant(i128::from(*micros) * 1000, out),
        (Field::Group(row), _) => {
            list(b"{}", out, &mut row.get_column_iter().map(|(name, member)| (Some(name.clone()), member)))
        }
        (Field::ListInternal(elements), _) => {
            list(b"[]", out, &mut elements.elements().iter().map(|member| (None, member)))
        }
        (Field::MapInternal(map), _) => {
            let key = |key: &Field| if let Field::Str(text) = key { text.clone() } else { key.to_string() };
            list(b"{}", out, &mut map.entries().iter().map(|(name, member)| (Some(key(name)), member)))
        }
        // Null, booleans and the other integers print as JSON.
        _ => Ok(write!(out, "{value}")?),
    }
}

/// From big-endian two's complement.
fn write_decimal(bytes: &[u8], scale: i32, out: &mut impl Write) -> Result<()> {
    if bytes.len() > 16 {
        fail!("a decimal of more than 38 digits cannot be read");
    }
    let sign = if bytes.first().is_some_and(|first| *first > 127) { -1 } else { 0 };
    let (unscaled, scale) =
        (bytes.iter().fold(sign, |value: i128, byte| value << 8 | i128::from(*byte)), scale.max(0) as usize);
    let digits = format!("{:01$}", unscaled.unsigned_abs(), scale + 1);
    let (whole, fraction) = digits.split_at(digits.len() - scale);
    Ok(write!(out, "{}{whole}{}{fraction}", if unscaled < 0 { "-" } else { "" }, if scale > 0 { "." } else { "" })?)
}
