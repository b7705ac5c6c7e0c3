//! From Arrow's arrays to values. An array's type is looked at once, and not for each value.

use std::fmt::Write;
use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef};
use arrow_schema::{DataType as Arrow, TimeUnit};
use batch_core::error::{Result, fail};
use batch_core::record::{Value, Values};
use jiff::SignedDuration;
use jiff::civil::Time;
use jiff::tz::Offset;

use super::schema::Meaning;
use super::text;
use crate::formats::parquet::EPOCH;

/// Pushes the value at an index of one array.
pub(super) type ArrayReader = Box<dyn Fn(usize, &mut Values, &mut Scratch) -> Result<()> + Send>;

/// What the readers of one row share.
#[derive(Default)]
pub(super) struct Scratch {
    /// The bytes that the row may still take. Once they are used up, lists are cut short, and the
    /// row must be refused.
    pub room: Option<usize>,
    digits: String,
}

impl Scratch {
    #[inline]
    fn has_room_for(&mut self, bytes: usize) -> bool {
        self.room = self.room.and_then(|room| room.checked_sub(bytes));
        self.room.is_some()
    }

    /// The part of a list's elements to read: all, or none if they cannot fit.
    fn fitting(&mut self, offsets: &[i32], index: usize) -> Range<usize> {
        let elements = offsets[index] as usize..offsets[index + 1] as usize;
        if self.has_room_for(2 * elements.len()) {
            elements
        } else {
            0..0
        }
    }
}

/// The meanings of a column's leaves, from the first that is in one array.
type Leaves<'a> = std::slice::Iter<'a, Meaning>;

pub(super) fn column_reader(array: &ArrayRef, meanings: &[Meaning]) -> Result<ArrayReader> {
    match (array.data_type(), meanings) {
        (Arrow::Utf8View, [Meaning::Json]) => {
            let read = sized(array.as_string_view().clone(), |array, index| {
                text::json(array.value(index))
            });
            Ok(with_nulls(array, read))
        }
        _ => reader(array, &mut meanings.iter()),
    }
}

fn reader(array: &ArrayRef, leaves: &mut Leaves<'_>) -> Result<ArrayReader> {
    let read = match array.data_type() {
        Arrow::List(_) => lists(array, leaves)?,
        Arrow::Map(..) => maps(array, leaves)?,
        Arrow::Struct(_) => structs(array, leaves)?,
        single => match (single, leaves.next()) {
            (Arrow::FixedSizeBinary(16), Some(Meaning::Uuid)) => spelled(array, text::uuid),
            (Arrow::FixedSizeBinary(12), Some(Meaning::Interval)) => spelled(array, text::interval),
            _ => singles(array)?,
        },
    };
    Ok(with_nulls(array, read))
}

fn with_nulls(array: &ArrayRef, read: ArrayReader) -> ArrayReader {
    let Some(nulls) = array.logical_nulls().filter(|nulls| nulls.null_count() > 0) else {
        return read;
    };
    Box::new(move |index, out, scratch| {
        if nulls.is_null(index) {
            out.push(Value::Null);
            return Ok(());
        }
        read(index, out, scratch)
    })
}

fn singles(array: &ArrayRef) -> Result<ArrayReader> {
    Ok(match array.data_type() {
        Arrow::Null => infallible(|_, out, _| out.push(Value::Null)),
        Arrow::Boolean => {
            let array = array.as_boolean().clone();
            infallible(move |index, out, _| out.push(Value::Bool(array.value(index))))
        }
        Arrow::Int8 => integers::<Int8Type>(array),
        Arrow::Int16 => integers::<Int16Type>(array),
        Arrow::Int32 => integers::<Int32Type>(array),
        Arrow::Int64 => integers::<Int64Type>(array),
        Arrow::UInt8 => integers::<UInt8Type>(array),
        Arrow::UInt16 => integers::<UInt16Type>(array),
        Arrow::UInt32 => integers::<UInt32Type>(array),
        Arrow::UInt64 => {
            let array = array.as_primitive::<UInt64Type>().clone();
            infallible(move |index, out, _| match array.value(index).try_into() {
                Ok(number) => out.push(Value::Int(number)),
                Err(_) => out.push(Value::BigInt(
                    itoa::Buffer::new().format(array.value(index)),
                )),
            })
        }
        Arrow::Float16 => primitives::<Float16Type>(array, |number| Ok(number.to_f32().into())),
        Arrow::Float32 => primitives::<Float32Type>(array, |number| Ok(number.into())),
        Arrow::Float64 => primitives::<Float64Type>(array, |number| Ok(number.into())),
        Arrow::Decimal128(_, scale) => decimals::<Decimal128Type>(array, *scale),
        Arrow::Decimal256(_, scale) => decimals::<Decimal256Type>(array, *scale),
        Arrow::Date32 => primitives::<Date32Type>(array, |days| {
            let date = EPOCH
                .date()
                .checked_add(SignedDuration::from_hours(24 * i64::from(days)));
            date.map(Value::Date)
                .or_else(|_| text::infinity(days.into(), i32::MAX.into()))
        }),
        Arrow::Time32(TimeUnit::Millisecond) => {
            primitives::<Time32MillisecondType>(array, |millis| {
                time(SignedDuration::from_millis(millis.into()))
            })
        }
        Arrow::Time64(TimeUnit::Microsecond) => {
            primitives::<Time64MicrosecondType>(array, |micros| {
                time(SignedDuration::from_micros(micros))
            })
        }
        Arrow::Time64(TimeUnit::Nanosecond) => primitives::<Time64NanosecondType>(array, |nanos| {
            time(SignedDuration::from_nanos(nanos))
        }),
        Arrow::Timestamp(TimeUnit::Millisecond, _) => {
            timestamps::<TimestampMillisecondType>(array, SignedDuration::from_millis)
        }
        Arrow::Timestamp(TimeUnit::Microsecond, _) => {
            timestamps::<TimestampMicrosecondType>(array, SignedDuration::from_micros)
        }
        Arrow::Timestamp(TimeUnit::Nanosecond, _) => {
            timestamps::<TimestampNanosecondType>(array, SignedDuration::from_nanos)
        }
        Arrow::Utf8View => sized(array.as_string_view().clone(), |array, index| {
            Value::Text(array.value(index))
        }),
        Arrow::BinaryView => sized(array.as_binary_view().clone(), |array, index| {
            Value::Bytes(array.value(index))
        }),
        Arrow::FixedSizeBinary(_) => sized(array.as_fixed_size_binary().clone(), |array, index| {
            Value::Bytes(array.value(index))
        }),
        other => fail!("values of the type {other} cannot be read"),
    })
}

fn infallible(read: impl Fn(usize, &mut Values, &mut Scratch) + Send + 'static) -> ArrayReader {
    Box::new(move |index, out, scratch| {
        read(index, out, scratch);
        Ok(())
    })
}

fn primitives<T: ArrowPrimitiveType>(
    array: &ArrayRef,
    convert: impl Fn(T::Native) -> Result<Value<'static>> + Send + 'static,
) -> ArrayReader {
    let array = array.as_primitive::<T>().clone();
    Box::new(move |index, out, _| convert(array.value(index)).map(|value| out.push(value)))
}

fn integers<T: ArrowPrimitiveType<Native: Into<i64>>>(array: &ArrayRef) -> ArrayReader {
    primitives::<T>(array, |number| Ok(Value::Int(number.into())))
}

fn sized<A: Send + 'static>(
    array: A,
    get: impl Fn(&A, usize) -> Value<'_> + Send + 'static,
) -> ArrayReader {
    infallible(move |index, out, scratch| {
        let value = get(&array, index);
        let size = match value {
            Value::Text(text) => text.len(),
            Value::Bytes(bytes) => bytes.len(),
            _ => 0,
        };
        out.push(if scratch.has_room_for(size) {
            value
        } else {
            Value::Null
        });
    })
}

/// Bytes of a fixed size that have a usual text.
fn spelled<const N: usize>(array: &ArrayRef, spell: fn([u8; N]) -> String) -> ArrayReader {
    let array = array.as_fixed_size_binary().clone();
    Box::new(move |index, out, _| {
        out.push(Value::Text(&spell(array.value(index).try_into()?)));
        Ok(())
    })
}

fn decimals<T: ArrowPrimitiveType<Native: std::fmt::Display>>(
    array: &ArrayRef,
    scale: i8,
) -> ArrayReader {
    let array = array.as_primitive::<T>().clone();
    Box::new(move |index, out, Scratch { digits, .. }| {
        digits.clear();
        write!(digits, "{}", array.value(index))?;
        text::place_point(digits, scale.max(0) as usize);
        out.push(Value::Decimal(digits));
        Ok(())
    })
}

fn time(since_midnight: SignedDuration) -> Result<Value<'static>> {
    Ok(Value::Time(Time::MIN.checked_add(since_midnight)?))
}

fn timestamps<T: ArrowTimestampType>(
    array: &ArrayRef,
    duration: fn(i64) -> SignedDuration,
) -> ArrayReader {
    let array = array.as_primitive::<T>().clone();
    let is_utc = array.timezone().is_some();
    Box::new(move |index, out, _| {
        let Ok(civil) = EPOCH.checked_add(duration(array.value(index))) else {
            return text::infinity(array.value(index), i64::MAX).map(|value| out.push(value));
        };
        match is_utc.then(|| Offset::UTC.to_timestamp(civil)) {
            None => out.push(Value::DateTime(civil)),
            Some(Ok(instant)) => out.push(Value::Timestamp(instant)),
            // The last day of 9999, which often stands for "never", is too late for a `Timestamp`.
            Some(Err(_)) => out.push(Value::Text(&format!("{civil}Z"))),
        }
        Ok(())
    })
}

fn lists(array: &ArrayRef, leaves: &mut Leaves<'_>) -> Result<ArrayReader> {
    let array = array.as_list::<i32>().clone();
    let read = reader(array.values(), leaves)?;
    Ok(Box::new(move |index, out, scratch| {
        let mut elements = scratch.fitting(array.value_offsets(), index);
        out.push_list(|list| elements.try_for_each(|element| read(element, list, scratch)))
    }))
}

fn maps(array: &ArrayRef, leaves: &mut Leaves<'_>) -> Result<ArrayReader> {
    let array = array.as_map().clone();
    let read_key = reader(array.keys(), leaves)?;
    let read_value = reader(array.values(), leaves)?;
    Ok(Box::new(move |index, out, scratch| {
        let mut entries = scratch.fitting(array.value_offsets(), index);
        out.push_map(|map| {
            entries.try_for_each(|entry| {
                read_key(entry, map, scratch).and_then(|()| read_value(entry, map, scratch))
            })
        })
    }))
}

fn structs(array: &ArrayRef, leaves: &mut Leaves<'_>) -> Result<ArrayReader> {
    let array = array.as_struct();
    let fields = array.fields().clone();
    let readers: Vec<ArrayReader> = array
        .columns()
        .iter()
        .map(|column| reader(column, leaves))
        .collect::<Result<_>>()?;
    Ok(Box::new(move |index, out, scratch| {
        out.push_map(|map| {
            for (field, read) in fields.iter().zip(&readers) {
                if scratch.has_room_for(field.name().len() + 2) {
                    map.push(Value::Text(field.name()));
                    read(index, map, scratch)?;
                }
            }
            Ok(())
        })
    }))
}
