//! Makes a Parquet file of spooled rows.

use std::io::Write;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{Field, Schema};
use batch_core::error::{Context, Result};
use batch_core::store::ObjectReader;
use parquet::arrow::ArrowSchemaConverter;
use parquet::arrow::arrow_writer::{ArrowWriter, ArrowWriterOptions};
use parquet::basic::{Compression, LogicalType, Type as Physical};
use parquet::file::properties::WriterProperties;
use parquet::schema::types::{SchemaDescriptor, Type};

use super::column::Column;
use super::fit::fit;
use super::types::ParquetType;
use crate::formats::spool;

const ROW_GROUP_BYTES: usize = 6 << 20;

/// A column as every file of the output has it.
pub(super) struct FinalColumn {
    pub name: String,
    pub own: ParquetType,
    /// Whether its values were spooled in their stored form.
    pub is_fitted: bool,
}

pub(super) fn convert(
    layout: &[FinalColumn],
    spooled: ObjectReader,
    out: &mut (dyn Write + Send),
) -> Result<()> {
    let mut columns: Vec<Column> = layout
        .iter()
        .map(|column| Column::new(column.own))
        .collect();
    let fields = layout
        .iter()
        .zip(&columns)
        .map(|(own, column)| Field::new(&own.name, column.arrow_type.clone(), true));
    let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY);
    let options = ArrowWriterOptions::new()
        .with_properties(properties.build())
        .with_parquet_schema(parquet_schema(layout, &schema)?)
        .with_skip_arrow_metadata(true);
    let mut file = ArrowWriter::try_new_with_options(out, Arc::clone(&schema), options)?;
    let mut write_group = |columns: &mut [Column]| -> Result<()> {
        let arrays = columns
            .iter_mut()
            .map(Column::finish)
            .collect::<Result<_>>()?;
        file.write(&RecordBatch::try_new(Arc::clone(&schema), arrays)?)?;
        Ok(file.flush()?)
    };
    let mut size = 0;
    spool::scan(spooled, |value| match value {
        Some((index, value)) => {
            let FinalColumn {
                name,
                own,
                is_fitted,
            } = &layout[index];
            let column = &mut columns[index];
            let pushed = match is_fitted {
                true => column.push(value),
                false => fit(value, *own, name, |stored| column.push(stored))?,
            };
            size += pushed.context(spool::DAMAGED)?;
            Ok(())
        }
        None if size >= ROW_GROUP_BYTES => write_group(&mut columns).map(|()| size = 0),
        None => Ok(()),
    })?;
    if size > 0 {
        write_group(&mut columns)?;
    }
    Ok(file.close().map(drop)?)
}

/// Arrow has no type of its own for JSON.
fn parquet_schema(layout: &[FinalColumn], schema: &Schema) -> Result<SchemaDescriptor> {
    let plain = ArrowSchemaConverter::new().convert(schema)?;
    let mut fields = plain.root_schema().get_fields().to_vec();
    for (field, column) in fields.iter_mut().zip(layout) {
        if column.own == ParquetType::Json {
            let text = Type::primitive_type_builder(&column.name, Physical::BYTE_ARRAY);
            *field = Arc::new(text.with_logical_type(Some(LogicalType::Json)).build()?);
        }
    }
    let root = Type::group_type_builder("schema").with_fields(fields);
    Ok(SchemaDescriptor::new(Arc::new(root.build()?)))
}
