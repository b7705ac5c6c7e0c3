use std::fs::File;
use std::io::BufWriter;
use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use parquet::basic::Compression;
use parquet::column::writer::ColumnWriter;
use parquet::data_type::ByteArray;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use parquet::schema::types::Type;
use serde::Serialize;

use super::spool;
use crate::error::{Context, Result, fail, fail_quoting};
use crate::io::file::{Converter, Encode, FileWriter, Framing};
use crate::io::formats::unfit;
use crate::record::{DataType, Mismatch, Rows, Value};

const ROW_GROUP_BYTES: usize = 6 << 20;

/// Writes structs or maps as Parquet, compressed with Snappy.
///
/// Numbers, booleans, text, bytes, `Decimal`, `Date`, `DateTime` and `Timestamp` get columns of
/// their own types, all nullable. A list, map or struct in a field is stored as JSON text.
pub type ParquetWriter = FileWriter<ParquetOut>;

pub struct ParquetOut {
    /// Each column as `type name`, with the last part of its field's Rust type.
    columns: Vec<String>,
    row: Rows,
}

impl ParquetWriter {
    /// Writes this file.
    pub fn new(path: impl AsRef<Path>) -> Self {
        Self::of(path, ParquetOut { columns: Vec::new(), row: Rows::new(Mismatch::FillWithNull) })
    }
}

impl ParquetOut {
    fn types_and_names(&self) -> impl Iterator<Item = (&str, &str)> {
        self.columns.iter().filter_map(|column| column.split_once(' '))
    }

    fn convert(&self, spooled: &File, out: &mut BufWriter<&File>) -> Result<()> {
        let mut columns: Vec<Column> = self.types_and_names().map(|(rust_type, _)| Column::new(rust_type)).collect();
        if columns
            .iter()
            .any(|column| matches!(column.kind, Kind::Unknown | Kind::Decimal(_) | Kind::Instant(..) | Kind::Unsigned))
        {
            spool::scan(spooled, |value| value.map_or(Ok(()), |(index, value)| columns[index].widen(value)))?;
        }
        let fields = columns
            .iter()
            .zip(self.types_and_names())
            .map(|(column, (_, name))| column.field(name))
            .collect::<Result<_>>()?;
        let (schema, properties) = (
            Type::group_type_builder("schema").with_fields(fields).build()?,
            WriterProperties::builder().set_compression(Compression::SNAPPY),
        );
        let (mut file, mut size) = (SerializedFileWriter::new(out, Arc::new(schema), Arc::new(properties.build()))?, 0);
        let mut write_group = |columns: &mut [Column]| -> Result<()> {
            let mut group = file.next_row_group()?;
            for column in columns {
                let mut writer = group.next_column()?.context("the schema has too few columns")?;
                column.write(writer.untyped())?;
                writer.close()?;
            }
            Ok(group.close().map(drop)?)
        };
        spool::scan(spooled, |value| match value {
            Some((index, value)) => columns[index].push(value).map(|bytes| size += bytes),
            None if size >= ROW_GROUP_BYTES => write_group(&mut columns).map(|()| size = 0),
            None => Ok(()),
        })?;
        if size > 0 {
            write_group(&mut columns)?;
        }
        Ok(file.close().map(drop)?)
    }
}

impl Framing for ParquetOut {
    fn options(&self) -> String {
        "Parquet".to_owned()
    }

    fn columns(&mut self) -> Option<&mut Vec<String>> {
        Some(&mut self.columns)
    }

    fn converter(&self) -> Option<Converter<'_>> {
        Some(Box::new(|spooled, out| self.convert(spooled, out)))
    }
}

impl<T: Serialize> Encode<T> for ParquetOut {
    fn encode(&mut self, item: &T, _: bool, out: &mut Vec<u8>) -> Result<()> {
        if self.row.names().is_empty() {
            self.row.reset(self.types_and_names().map(|(_, name)| name.to_owned()).collect());
        }
        self.row.clear();
        if !self.row.push(item).map_err(unfit)? || self.row.names().iter().any(String::is_empty) {
            fail!("the items of a Parquet file must be structs or maps with the same fields");
        }
        if self.columns.is_empty() {
            let label = |data_type: &DataType| match data_type {
                DataType::Bool => "bool",
                DataType::Int => "i64",
                DataType::BigInt => "u64",
                DataType::Float => "f64",
                DataType::Text => "String",
                DataType::Date => "Date",
                DataType::Decimal => "Decimal",
                DataType::DateTime => "DateTime",
                DataType::Timestamp => "Timestamp",
                _ => "",
            };
            let columns = self.row.schema().types().iter().zip(self.row.names());
            self.columns = columns.map(|(data_type, name)| format!("{} {name}", label(data_type))).collect();
        }
        spool::append(self.row.row(0), out);
        Ok(())
    }

    fn preview(&self, item: &T) -> Option<String> {
        crate::io::as_json(item)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// To be told from the values.
    Unknown,
    Bool,
    Int,
    /// An `Int`, unless a value is too large for one.
    Unsigned,
    Float,
    Text,
    Bytes,
    Date,
    /// With its scale.
    Decimal(usize),
    /// Whether it is in UTC, and whether it needs nanoseconds.
    Instant(bool, bool),
}

/// One column of the row group that is being filled.
struct Column {
    kind: Kind,
    /// Whether the kind comes from the values, and may still change.
    inferred: bool,
    present: Vec<i16>,
    numbers: Vec<i64>,
    floats: Vec<f64>,
    /// All byte strings end to end, and where each ends.
    bytes: (Vec<u8>, Vec<usize>),
}

impl Column {
    fn new(rust_type: &str) -> Self {
        let kind = match rust_type {
            "bool" => Kind::Bool,
            "i8" | "i16" | "i32" | "i64" | "isize" | "u8" | "u16" | "u32" => Kind::Int,
            "u64" | "usize" => Kind::Unsigned,
            "f32" | "f64" => Kind::Float,
            "String" | "str" => Kind::Text,
            "Date" => Kind::Date,
            "Decimal" => Kind::Decimal(0),
            "DateTime" | "Timestamp" => Kind::Instant(rust_type == "Timestamp", false),
            _ => Kind::Unknown,
        };
        Self {
            inferred: kind == Kind::Unknown,
            kind,
            present: Vec::new(),
            numbers: Vec::new(),
            floats: Vec::new(),
            bytes: Default::default(),
        }
    }

    /// Makes the kind wide enough to hold this value exactly.
    fn widen(&mut self, value: Value<'_>) -> Result<()> {
        let own = match value {
            Value::Null => return Ok(()),
            Value::Bool(_) => Kind::Bool,
            Value::Int(_) => Kind::Int,
            Value::Float(_) => Kind::Float,
            Value::Bytes(_) => Kind::Bytes,
            _ => Kind::Text,
        };
        let decimals =
            |text: &str| text.split_once('.').map_or(0, |(_, fraction)| fraction.trim_end_matches('Z').len());
        self.kind = match (self.kind, value) {
            (Kind::Unknown, _) => own,
            (Kind::Unsigned, Value::Text(_)) => Kind::Decimal(0),
            (Kind::Decimal(scale), Value::Text(text)) => Kind::Decimal(scale.max(decimals(text))),
            (Kind::Instant(utc, nanos), Value::Text(text)) => Kind::Instant(utc, nanos || decimals(text) > 6),
            (kind, _) if self.inferred && kind != own => Kind::Text,
            (kind, _) => kind,
        };
        Ok(())
    }

    fn field(&self, name: &str) -> Result<Arc<Type>> {
        let declared = match self.kind {
            Kind::Bool => "BOOLEAN c".to_owned(),
            Kind::Int | Kind::Unsigned => "INT64 c".to_owned(),
            Kind::Float => "DOUBLE c".to_owned(),
            Kind::Unknown | Kind::Text => "BYTE_ARRAY c (STRING)".to_owned(),
            Kind::Bytes => "BYTE_ARRAY c".to_owned(),
            Kind::Date => "INT32 c (DATE)".to_owned(),
            Kind::Decimal(scale) => format!("FIXED_LEN_BYTE_ARRAY (16) c (DECIMAL(38, {scale}))"),
            Kind::Instant(utc, nanos) => {
                format!("INT64 c (TIMESTAMP({}, {utc}))", if nanos { "NANOS" } else { "MICROS" })
            }
        };
        // The user's name is put in afterwards, so that it is never parsed.
        let parsed = parse_message_type(&format!("message m {{ OPTIONAL {declared}; }}"))?;
        let field = &parsed.get_fields()[0];
        let named = Type::primitive_type_builder(name, field.get_physical_type())
            .with_logical_type(field.get_basic_info().logical_type_ref().cloned());
        let named = if let Kind::Decimal(scale) = self.kind {
            named.with_length(16).with_precision(38).with_scale(scale as i32)
        } else {
            named
        };
        Ok(Arc::new(named.build()?))
    }

    /// Adds a value, and returns roughly its size.
    #[inline]
    fn push(&mut self, value: Value<'_>) -> Result<usize> {
        self.present.push((value != Value::Null).into());
        let mut put = |bytes: &[u8]| {
            self.bytes.0.extend_from_slice(bytes);
            self.bytes.1.push(self.bytes.0.len());
            Ok(bytes.len() + 16)
        };
        let utc_nanos = |time: DateTime| time.duration_since(DateTime::constant(1970, 1, 1, 0, 0, 0, 0)).as_nanos();
        match (self.kind, value) {
            (_, Value::Null) => {}
            (Kind::Text, Value::Text(text)) => return put(text.as_bytes()),
            (Kind::Bytes, Value::Bytes(bytes)) => return put(bytes),
            (Kind::Text, other) => return put(other.to_string().as_bytes()),
            (Kind::Int | Kind::Unsigned, Value::Int(number)) => self.numbers.push(number),
            (Kind::Bool, Value::Bool(truth)) => self.numbers.push(truth.into()),
            (Kind::Float, Value::Float(number)) => self.floats.push(number),
            (Kind::Date, Value::Text(text)) => {
                self.numbers.push((utc_nanos(text.parse::<Date>()?.into()) / 86_400_000_000_000) as i64)
            }
            (Kind::Instant(utc, nanos), Value::Text(text)) => {
                let since_epoch =
                    if utc { text.parse::<Timestamp>()?.as_nanosecond() } else { utc_nanos(text.parse()?) };
                self.numbers.push(
                    (since_epoch / if nanos { 1 } else { 1000 })
                        .try_into()
                        .with_context(|| format!("{text} is out of range for nanoseconds"))?,
                );
            }
            (Kind::Decimal(scale), number) => {
                let text = number.to_string();
                let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
                let unscaled = format!("{whole}{fraction:0<scale$}")
                    .parse::<i128>()
                    .ok()
                    .filter(|unscaled| unscaled.unsigned_abs() < 10u128.pow(38));
                return put(&unscaled
                    .with_context(|| {
                        format!("{text} does not fit 38 digits with the {scale} decimals that other rows need")
                    })?
                    .to_be_bytes());
            }
            (_, other) => fail_quoting!("a column's type", "the value {other} is not of its column's type"),
        }
        Ok(10)
    }

    fn write(&mut self, writer: &mut ColumnWriter<'_>) -> Result<()> {
        let (present, all) = (Some(&self.present[..]), bytes::Bytes::from(std::mem::take(&mut self.bytes.0)));
        let starts = [0].into_iter().chain(self.bytes.1.iter().copied());
        let strings = starts.zip(&self.bytes.1).map(|(start, end)| ByteArray::from(all.slice(start..*end)));
        match writer {
            ColumnWriter::BoolColumnWriter(writer) => {
                writer.write_batch(&self.numbers.iter().map(|number| *number == 1).collect::<Vec<_>>(), present, None)
            }
            ColumnWriter::Int32ColumnWriter(writer) => {
                writer.write_batch(&self.numbers.iter().map(|number| *number as i32).collect::<Vec<_>>(), present, None)
            }
            ColumnWriter::Int64ColumnWriter(writer) => writer.write_batch(&self.numbers, present, None),
            ColumnWriter::DoubleColumnWriter(writer) => writer.write_batch(&self.floats, present, None),
            ColumnWriter::ByteArrayColumnWriter(writer) => {
                writer.write_batch(&strings.collect::<Vec<_>>(), present, None)
            }
            ColumnWriter::FixedLenByteArrayColumnWriter(writer) => {
                writer.write_batch(&strings.map(Into::into).collect::<Vec<_>>(), present, None)
            }
            _ => fail!("the column is of a type that is never declared"),
        }?;
        self.present.clear();
        self.numbers.clear();
        self.floats.clear();
        self.bytes.1.clear();
        Ok(())
    }
}
