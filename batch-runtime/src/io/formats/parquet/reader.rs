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
use crate::record::{Fields, Found, Spelling, Undecoded};

/// Reads the rows of a Parquet file, and only the columns that the item has fields for. Lines are
/// row numbers, and skipped rows are kept as JSON Lines.
pub type ParquetReader<T> = FileReader<ParquetRows, T>;

pub struct ParquetRows(JsonLines);

impl<T> ParquetReader<T> {
    /// Reads this file.
    pub fn new(path: impl AsRef<Path>) -> Self {
        Self::of(path, ParquetRows(JsonLines::default()))
    }
}

impl<T: DeserializeOwned> Format<T> for ParquetRows {
    fn unpack(&self, path: &Path) -> Option<Result<Unpacked>> {
        let (path, fields) = (path.to_owned(), Fields::of::<T>());
        Some(unpack(move |out| write_rows(&path, fields, out)))
    }

    fn start(&mut self, input: &mut Input, spelling: &Spelling) -> Result<Frame> {
        Format::<T>::start(&mut self.0, input, spelling)
    }

    fn find(&mut self, input: &mut Input, found: &mut Undecoded) -> Result<bool> {
        Format::<T>::find(&mut self.0, input, found)
    }

    fn decode(record: Found<'_>) -> Result<T> {
        record.decode_json()
    }
}

fn write_rows(path: &Path, fields: Fields, out: &mut impl Write) -> Result<()> {
    let file = SerializedFileReader::new(File::open(path)?).context("it is not a Parquet file, or it is cut short")?;
    let schema = file.metadata().file_metadata().schema();
    let names: Vec<String> = schema.get_fields().iter().map(|column| column.name().to_owned()).collect();
    let columns = fields.columns(&names, &[], None)?;
    let wanted: Vec<_> = columns.iter().map(|column| schema.get_fields()[column.index].clone()).collect();
    let keys: Vec<String> = columns.iter().map(|column| format!("{}:", serde_json::json!(column.field))).collect();
    let (projection, mut line) =
        (Type::group_type_builder(schema.name()).with_fields(wanted.clone()).build()?, Vec::new());
    for row in file.get_row_iter(Some(projection))? {
        line.clear();
        for (((_, value), key), column) in row?.get_column_iter().zip(&keys).zip(&wanted) {
            line.push(if line.is_empty() { b'{' } else { b',' });
            line.extend_from_slice(key.as_bytes());
            write_value(value, column.get_basic_info().logical_type_ref(), &mut line)
                .with_context(|| format!("column `{}`", column.name()))?;
        }
        line.extend_from_slice(b"}\n");
        out.write_all(&line)?;
    }
    Ok(())
}

fn write_value(value: &Field, logical: Option<&LogicalType>, out: &mut Vec<u8>) -> Result<()> {
    let instant = |nanos: i128, out: &mut Vec<u8>| -> Result<()> {
        let is_local = matches!(logical, Some(LogicalType::Timestamp(kind)) if !kind.is_adjusted_to_u_t_c);
        Ok(write!(
            out,
            "\"{}{}\"",
            Offset::UTC.to_datetime(Timestamp::from_nanosecond(nanos)?),
            if is_local { "" } else { "Z" }
        )?)
    };
    let clock = |nanos: i64, out: &mut Vec<u8>| -> Result<()> {
        Ok(write!(out, "\"{}\"", Time::MIN.checked_add(jiff::SignedDuration::from_nanos(nanos))?)?)
    };
    let list = |brackets: &[u8; 2], out: &mut Vec<u8>, members: &mut dyn Iterator<Item = (Option<String>, &Field)>| {
        out.push(brackets[0]);
        for (index, (key, member)) in members.enumerate() {
            out.extend((index > 0).then_some(b','));
            out.extend(key.map(|key| format!("{}:", serde_json::json!(key))).unwrap_or_default().bytes());
            write_value(member, None, out)?;
        }
        out.push(brackets[1]);
        Ok(())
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
fn write_decimal(bytes: &[u8], scale: i32, out: &mut Vec<u8>) -> Result<()> {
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
