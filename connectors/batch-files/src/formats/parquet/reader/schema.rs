//! Which Arrow type each column is read as.

use std::sync::Arc;

use arrow_schema::{DataType as Arrow, FieldRef, Fields, Schema, TimeUnit};
use batch_core::error::{Context, Result};
use batch_core::record::DataType;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::basic::{ConvertedType, Type as Physical};
use parquet::schema::types::ColumnDescPtr;

use super::file::ParquetFile;

/// Reads the footer. Only Parquet's own types count, and not those that an Arrow writer noted
/// beside them.
pub(super) fn load(file: &ParquetFile) -> Result<ArrowReaderMetadata> {
    let plain = ArrowReaderMetadata::load(
        file,
        ArrowReaderOptions::new().with_skip_arrow_metadata(true),
    )
    .context("it is not a Parquet file, or it is cut short")?;
    let mut leaves = plain.parquet_schema().columns().iter();
    let fields: Fields = plain
        .schema()
        .fields()
        .iter()
        .map(|field| adjust(field, &mut leaves))
        .collect();
    let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields)));
    Ok(ArrowReaderMetadata::try_new(
        Arc::clone(plain.metadata()),
        options,
    )?)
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

pub(super) fn data_type(arrow: &Arrow) -> DataType {
    match arrow {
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
