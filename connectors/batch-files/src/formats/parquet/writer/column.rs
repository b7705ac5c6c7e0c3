//! From stored values to Arrow's arrays.

use std::sync::Arc;

use arrow_array::builder::{
    BooleanBuilder, Decimal128Builder, Decimal256Builder, Float64Builder, Int32Builder,
    Int64Builder, LargeBinaryBuilder, LargeStringBuilder,
};
use arrow_array::{Array, ArrayRef, make_array};
use arrow_schema::DataType as Arrow;
use arrow_schema::TimeUnit::{Microsecond, Nanosecond};
use batch_core::error::Result;
use batch_core::record::Value;

use super::fit::I256;
use super::types::{DECIMAL_DIGITS, ParquetType};

/// One column of the row group that is being filled.
pub(super) struct Column {
    pub arrow_type: Arrow,
    builder: Builder,
}

enum Builder {
    Bool(BooleanBuilder),
    Int32(Int32Builder),
    Int64(Int64Builder),
    Float(Float64Builder),
    Text(LargeStringBuilder),
    Bytes(LargeBinaryBuilder),
    Decimal(Decimal128Builder),
    WideDecimal(Decimal256Builder),
}

impl Column {
    pub fn new(own: ParquetType) -> Self {
        use ParquetType as Type;
        let int32 = || Builder::Int32(Int32Builder::new());
        let int64 = || Builder::Int64(Int64Builder::new());
        let utc = || Some("UTC".into());
        let (arrow_type, builder) = match own {
            Type::Bool => (Arrow::Boolean, Builder::Bool(BooleanBuilder::new())),
            Type::Int32 => (Arrow::Int32, int32()),
            Type::Int64 => (Arrow::Int64, int64()),
            Type::UInt64 => (Arrow::UInt64, int64()),
            Type::Double => (Arrow::Float64, Builder::Float(Float64Builder::new())),
            Type::Decimal(digits @ ..=DECIMAL_DIGITS, scale) => (
                Arrow::Decimal128(digits, scale as i8),
                Builder::Decimal(Decimal128Builder::new()),
            ),
            Type::Decimal(digits, scale) => (
                Arrow::Decimal256(digits, scale as i8),
                Builder::WideDecimal(Decimal256Builder::new()),
            ),
            Type::Text | Type::Json => (Arrow::LargeUtf8, Builder::Text(LargeStringBuilder::new())),
            Type::Bytes => (
                Arrow::LargeBinary,
                Builder::Bytes(LargeBinaryBuilder::new()),
            ),
            Type::Date => (Arrow::Date32, int32()),
            Type::Time => (Arrow::Time64(Microsecond), int64()),
            Type::TimeNanos => (Arrow::Time64(Nanosecond), int64()),
            Type::DateTime => (Arrow::Timestamp(Microsecond, None), int64()),
            Type::DateTimeNanos => (Arrow::Timestamp(Nanosecond, None), int64()),
            Type::Timestamp => (Arrow::Timestamp(Microsecond, utc()), int64()),
            Type::TimestampNanos => (Arrow::Timestamp(Nanosecond, utc()), int64()),
        };
        Self {
            arrow_type,
            builder,
        }
    }

    /// Adds what [`fit`](super::fit::fit) has made for this type, and returns roughly its size.
    /// Anything else is not added.
    #[inline]
    pub fn push(&mut self, stored: Value<'_>) -> Option<usize> {
        match (&mut self.builder, stored) {
            (builder, Value::Null) => builder.append_null(),
            (Builder::Bool(builder), Value::Bool(truth)) => builder.append_value(truth),
            (Builder::Int32(builder), Value::Int(number)) => {
                builder.append_value(number.try_into().ok()?)
            }
            (Builder::Int64(builder), Value::Int(number)) => builder.append_value(number),
            (Builder::Float(builder), Value::Float(number)) => builder.append_value(number),
            (Builder::Text(builder), Value::Text(text)) => builder.append_value(text),
            (Builder::Bytes(builder), Value::Bytes(bytes)) => builder.append_value(bytes),
            (Builder::Decimal(builder), Value::Bytes(bytes)) => {
                builder.append_value(i128::from_le_bytes(bytes.try_into().ok()?))
            }
            (Builder::WideDecimal(builder), Value::Bytes(bytes)) => {
                builder.append_value(I256::from_le_bytes(bytes.try_into().ok()?))
            }
            _ => return None,
        }
        Some(match stored {
            Value::Text(text) => 10 + text.len(),
            Value::Bytes(bytes) => 10 + bytes.len(),
            _ => 10,
        })
    }

    /// Takes the values that have been added.
    pub fn finish(&mut self) -> Result<ArrayRef> {
        let data = match &mut self.builder {
            Builder::Bool(builder) => return Ok(Arc::new(builder.finish())),
            Builder::Float(builder) => return Ok(Arc::new(builder.finish())),
            Builder::Text(builder) => return Ok(Arc::new(builder.finish())),
            Builder::Bytes(builder) => return Ok(Arc::new(builder.finish())),
            Builder::Int32(builder) => builder.finish().into_data(),
            Builder::Int64(builder) => builder.finish().into_data(),
            Builder::Decimal(builder) => builder.finish().into_data(),
            Builder::WideDecimal(builder) => builder.finish().into_data(),
        };
        Ok(make_array(
            data.into_builder()
                .data_type(self.arrow_type.clone())
                .build()?,
        ))
    }
}

impl Builder {
    fn append_null(&mut self) {
        match self {
            Self::Bool(builder) => builder.append_null(),
            Self::Int32(builder) => builder.append_null(),
            Self::Int64(builder) => builder.append_null(),
            Self::Float(builder) => builder.append_null(),
            Self::Text(builder) => builder.append_null(),
            Self::Bytes(builder) => builder.append_null(),
            Self::Decimal(builder) => builder.append_null(),
            Self::WideDecimal(builder) => builder.append_null(),
        }
    }
}
