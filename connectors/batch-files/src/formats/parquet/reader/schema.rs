//! Which Arrow type each column is read as.

use std::sync::Arc;

use arrow_schema::{DataType as Arrow, FieldRef, Fields, Schema, TimeUnit};
use batch_core::error::{Context, Result};
use batch_core::record::{DataType, Precision};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::basic::{ConvertedType, LogicalType, Type as Physical};
use parquet::file::metadata::{ParquetMetaDataOptions, ParquetMetaDataReader};
use parquet::schema::types::{ColumnDescPtr, SchemaDescriptor, Type, TypePtr};

use super::file::ParquetFile;
use super::footer::{self, NOT_PARQUET};

/// What a column of bytes or text stands for, where its Arrow type does not tell.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Meaning {
    Plain,
    Uuid,
    Interval,
    Json,
}

/// Reads the footer, and for each top-level column the meanings of the leaves in it. Only Parquet's
/// own types count, and not those that an Arrow writer noted beside them.
pub(super) fn load(file: &ParquetFile) -> Result<(ArrowReaderMetadata, Vec<Vec<Meaning>>)> {
    let footer = footer::read(file)?;
    let stored = ParquetMetaDataReader::decode_schema(&footer).context(NOT_PARQUET)?;
    let mut meanings = vec![Vec::new(); stored.root_schema().get_fields().len()];
    for (index, leaf) in stored.columns().iter().enumerate() {
        meanings[stored.get_column_root_idx(index)].push(meaning(leaf));
    }
    let readable = SchemaDescriptor::new(without_intervals(&stored.root_schema_ptr())?);
    let options = ParquetMetaDataOptions::new().with_schema(Arc::new(readable));
    let metadata = ParquetMetaDataReader::decode_metadata_with_options(&footer, Some(&options))
        .context(NOT_PARQUET)?;
    let metadata = Arc::new(metadata);

    let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    let plain = ArrowReaderMetadata::try_new(Arc::clone(&metadata), options)?;
    let mut leaves = plain.parquet_schema().columns().iter();
    let fields = plain.schema().fields().iter();
    let fields: Fields = fields.map(|field| adjust(field, &mut leaves)).collect();
    let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields)));
    Ok((ArrowReaderMetadata::try_new(metadata, options)?, meanings))
}

fn meaning(leaf: &ColumnDescPtr) -> Meaning {
    match (leaf.logical_type_ref(), leaf.converted_type()) {
        (Some(LogicalType::Uuid), _) => Meaning::Uuid,
        (_, ConvertedType::INTERVAL) => Meaning::Interval,
        (Some(LogicalType::Json), _) | (_, ConvertedType::JSON) => Meaning::Json,
        _ => Meaning::Plain,
    }
}

/// Makes each interval plain bytes, since `parquet` would drop either its months or the rest.
fn without_intervals(node: &TypePtr) -> Result<TypePtr> {
    Ok(Arc::new(match &**node {
        Type::GroupType { basic_info, fields } => Type::GroupType {
            basic_info: basic_info.clone(),
            fields: fields
                .iter()
                .map(without_intervals)
                .collect::<Result<_>>()?,
        },
        Type::PrimitiveType {
            basic_info,
            type_length,
            ..
        } if basic_info.converted_type() == ConvertedType::INTERVAL => {
            Type::primitive_type_builder(basic_info.name(), Physical::FIXED_LEN_BYTE_ARRAY)
                .with_repetition(basic_info.repetition())
                .with_length(*type_length)
                .build()?
        }
        Type::PrimitiveType { .. } => return Ok(Arc::clone(node)),
    }))
}

/// `leaves` are Parquet's columns, from the first that is in this field.
fn adjust(field: &FieldRef, leaves: &mut std::slice::Iter<'_, ColumnDescPtr>) -> FieldRef {
    let adjusted = match field.data_type() {
        Arrow::List(element) => Arrow::List(adjust(element, leaves)),
        Arrow::Map(entry, is_sorted) => Arrow::Map(adjust(entry, leaves), *is_sorted),
        Arrow::Struct(fields) => {
            Arrow::Struct(fields.iter().map(|field| adjust(field, leaves)).collect())
        }
        single => match (
            single,
            leaves
                .next()
                .map(|leaf| (leaf.physical_type(), leaf.converted_type())),
        ) {
            // Nanoseconds would wrap around after the year 2262.
            (_, Some((Physical::INT96, _))) => {
                Arrow::Timestamp(TimeUnit::Microsecond, Some("UTC".into()))
            }
            // A view does not copy a dictionary's value for each row that has it.
            (Arrow::Utf8, _) | (Arrow::Binary, Some((_, ConvertedType::ENUM))) => Arrow::Utf8View,
            (Arrow::Binary, _) => Arrow::BinaryView,
            _ => single.clone(),
        },
    };
    Arc::new(field.as_ref().clone().with_data_type(adjusted))
}

pub(super) fn precision(arrow: &Arrow) -> Option<Precision> {
    match *arrow {
        Arrow::Decimal128(digits, scale) | Arrow::Decimal256(digits, scale) => Some(Precision {
            digits,
            scale: scale.try_into().ok()?,
        }),
        Arrow::Time64(TimeUnit::Nanosecond) | Arrow::Timestamp(TimeUnit::Nanosecond, _) => {
            Some(Precision::NANOSECONDS)
        }
        _ => None,
    }
}

pub(super) fn data_type(arrow: &Arrow, meanings: &[Meaning]) -> DataType {
    match arrow {
        Arrow::Utf8View if meanings == [Meaning::Json] => DataType::Json,
        Arrow::FixedSizeBinary(_) if meanings != [Meaning::Plain] => DataType::Text,
        Arrow::Boolean => DataType::Bool,
        Arrow::UInt64 => DataType::BigInt,
        _ if arrow.is_integer() => DataType::Int,
        _ if arrow.is_floating() => DataType::Float,
        Arrow::Decimal128(..) | Arrow::Decimal256(..) => DataType::Decimal,
        Arrow::Date32 => DataType::Date,
        Arrow::Time32(_) | Arrow::Time64(_) => DataType::Time,
        Arrow::Timestamp(_, None) => DataType::DateTime,
        Arrow::Timestamp(_, Some(_)) => DataType::Timestamp,
        Arrow::Utf8View => DataType::Text,
        Arrow::BinaryView | Arrow::FixedSizeBinary(_) => DataType::Bytes,
        Arrow::List(_) => DataType::List,
        Arrow::Map(..) | Arrow::Struct(_) => DataType::Map,
        _ => DataType::Unknown,
    }
}
