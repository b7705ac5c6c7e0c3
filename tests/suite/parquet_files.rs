//! Parquet's types, and its position.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use batch_runtime::connector::{DataType, Value};
use batch_runtime::testing::TestJob;
use batch_runtime::{Row, pass_through, prelude::*};
use jiff::civil::{date, time};
use parquet::data_type::{
    ByteArrayType, FixedLenByteArrayType, FloatType, Int32Type, Int64Type, Int96, Int96Type,
};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use serde::Deserialize;

use crate::rows::{read, read_in_slices, transfer};
use crate::support::{Place, assert_has};

/// A file of one row, in types that our writer does not use.
fn foreign_file(place: &Place) -> PathBuf {
    let schema = "message m {
        required int96 never; required binary mood (ENUM); required float ratio;
        required fixed_len_byte_array(20) wide (DECIMAL(45, 2)); required int64 huge (INTEGER(64, false));
        required group days (LIST) { repeated group list { optional int32 element (DATE); } }
        required group sizes (MAP) { repeated group key_value { required int32 key; required binary value (STRING); } }
        required group inner { required int64 at (TIMESTAMP(NANOS, false)); }
    }";
    let file = File::create(place.path("in.parquet")).unwrap();
    let schema = Arc::new(parse_message_type(schema).unwrap());
    let mut writer = SerializedFileWriter::new(file, schema, Arc::default()).unwrap();
    let mut group = writer.next_row_group().unwrap();
    macro_rules! column {
        ($type:ty, $value:expr, $definitions:expr, $repetitions:expr) => {
            let mut column = group.next_column().unwrap().unwrap();
            column
                .typed::<$type>()
                .write_batch(&[$value], $definitions, $repetitions)
                .unwrap();
            column.close().unwrap();
        };
    }
    column!(Int96Type, Int96::from(vec![0, 0, 5_373_484]), None, None);
    column!(ByteArrayType, "calm".into(), None, None);
    column!(FloatType, 0.1, None, None);
    column!(FixedLenByteArrayType, vec![0xff; 20].into(), None, None);
    column!(Int64Type, -1, None, None);
    column!(Int32Type, 1, Some(&[2, 1]), Some(&[0, 1]));
    column!(Int32Type, 7, Some(&[1]), Some(&[0]));
    column!(ByteArrayType, "seven".into(), Some(&[1]), Some(&[0]));
    column!(Int64Type, 1, None, None);
    group.close().unwrap();
    writer.close().unwrap();
    place.path("in.parquet")
}

#[test]
fn other_writers_types_are_read() {
    #[derive(Debug, Clone, Deserialize)]
    #[allow(dead_code, reason = "the fields are shown")]
    struct Nested {
        sizes: std::collections::BTreeMap<u8, String>,
        days: Vec<Option<jiff::civil::Date>>,
        inner: serde_json::Value,
    }
    let place = Place::memory();
    let path = foreign_file(&place);
    transfer(
        ParquetReader::new(&path),
        JsonLinesWriter::new(place.path("out.jsonl")),
    );
    assert_eq!(
        place.read("out.jsonl"),
        r#"{"never":"9999-12-31T00:00:00Z","mood":"calm","ratio":0.1,"wide":-0.01,"huge":18446744073709551615,"#
            .to_owned()
            + r#""days":["1970-01-02",null],"sizes":{"7":"seven"},"inner":{"at":"1970-01-01T00:00:00.000000001"}}"#
            + "\n"
    );
    assert_has(
        format!("{:?}", read(ParquetReader::<Nested>::new(&path))),
        &[r#"{7: "seven"}"#, "[Some(1970-01-02), None]"],
    );
}

fn write(path: &Path, rows: impl IntoIterator<Item = Row>) {
    transfer(
        IterReader::new(Vec::from_iter(rows)),
        ParquetWriter::new(path),
    );
}

#[test]
fn a_row_keeps_its_types_even_after_a_first_row_of_nulls() {
    let full = Row::from_iter([
        ("truth", Value::Bool(true)),
        ("int", Value::Int(-7)),
        ("float", Value::Float(0.5)),
        ("price", Value::Decimal("-0.050000000000000000")),
        ("day", date(9999, 12, 31).into()),
        ("clock", time(3, 4, 5, 6000).into()),
        (
            "local",
            date(1969, 12, 31).at(23, 59, 59, 999_999_000).into(),
        ),
        (
            "instant",
            jiff::Timestamp::from_microsecond(-1).unwrap().into(),
        ),
        ("text", Value::Text("")),
        ("bytes", Value::Bytes(&[0, 255])),
    ]);
    let mut empty = full.clone();
    full.iter()
        .for_each(|(name, _)| empty.set(name, Value::Null));
    let place = Place::memory();
    for rows in [vec![empty.clone(), full.clone()], vec![empty]] {
        write(&place.path("out.parquet"), rows.clone());
        let back = read(ParquetReader::<Row>::new(place.path("out.parquet")));
        assert_eq!(back, rows);
        assert_eq!(back[0].schema().types(), full.schema().types());
    }
}

#[test]
fn the_column_of_an_untyped_source_is_wide_enough_for_all_its_numbers() {
    let place = Place::sqlite();
    let out = place.path("out.parquet");
    let input = place.write("in.jsonl", "{\"v\":1,\"w\":1}\n{\"v\":2.5,\"w\":\"x\"}\n");
    transfer(JsonLinesReader::new(input), ParquetWriter::new(&out));
    let first = Row::from_iter([
        ("v", Value::Decimal("1.000000000000000000")),
        ("w", Value::Text("1")),
    ]);
    assert_eq!(read(ParquetReader::<Row>::new(&out))[0], first);

    let query = "SELECT 1 AS id, 1 AS v, 9007199254740993 AS w UNION ALL SELECT 2, 2.5, 2.5";
    transfer(
        QueryReader::new(query).unique_key("id"),
        ParquetWriter::new(&out),
    );
    let types = [DataType::Int, DataType::Float, DataType::Text];
    assert_eq!(
        read(ParquetReader::<Row>::new(&out))[0].schema().types(),
        types
    );
}

#[derive(Debug, Clone, Deserialize)]
struct Narrow {
    id: u8,
}

#[derive(Clone, Deserialize)]
#[allow(dead_code, reason = "it makes the reader take these columns")]
struct Wide {
    id: u8,
    name: String,
}

fn write_ids(path: &Path, ids: impl IntoIterator<Item = i64>) {
    write(
        path,
        ids.into_iter()
            .map(|id| Row::from_iter([("id", Value::Int(id)), ("name", Value::Text("a"))])),
    );
}

fn load<T: serde::de::DeserializeOwned + Send + 'static>(
    test: &TestJob,
    pattern: &Path,
) -> Result<u64> {
    let reader = ParquetReader::<T>::new(pattern).glob();
    Ok(test
        .run_step(
            ChunkStep::new("read", pass_through())
                .chunk(1)
                .read(reader)
                .write(Discard),
        )?
        .read)
}

#[test]
fn a_new_field_or_a_fix_further_on_is_no_change_to_what_was_read() {
    let place = Place::memory();
    let test = place.test();
    let pattern = place.path("*.parquet");
    write_ids(&place.path("a.parquet"), [1, 2]);
    write_ids(&place.path("b.parquet"), [3, -4]);
    assert_has(
        load::<Narrow>(&test, &pattern).unwrap_err(),
        &["b.parquet, line 2"],
    );

    write_ids(&place.path("b.parquet"), [9, 4]);
    assert_has(load::<Wide>(&test, &pattern).unwrap_err(), &["has changed"]);
    write_ids(&place.path("b.parquet"), [3, 4, 5]);
    write_ids(&place.path("a.parquet"), [1, 2, 2]);
    assert_has(load::<Wide>(&test, &pattern).unwrap_err(), &["has changed"]);
    write_ids(&place.path("a.parquet"), [1, 2]);
    assert_eq!(load::<Wide>(&test, &pattern).unwrap(), 5);
}

#[test]
fn slices_cover_each_row_once_and_refuse_another_file() {
    let place = Place::memory();
    let test = place.test();
    let path = place.path("in.parquet");
    let run = |test: &TestJob| read_in_slices(test, || ParquetReader::<Narrow>::new(&path));
    write_ids(&path, 1..=50);
    assert!(run(&test).unwrap().iter().map(|item| item.id).eq(1..=50));

    let test = TestJob::new().unwrap();
    write_ids(&path, 250..=260);
    run(&test).unwrap_err();
    write_ids(&path, 0..=10);
    assert_has(
        run(&test).unwrap_err(),
        &["has changed since it was divided into slices"],
    );
}

#[test]
fn a_damaged_file_fails_the_step() {
    let place = Place::memory();
    write_ids(&place.path("in.parquet"), 1..=200);
    let mut bytes = std::fs::read(place.path("in.parquet")).unwrap();
    bytes[4..24].fill(0);
    assert!(load::<Narrow>(&place.test(), &place.write("in.parquet", bytes)).is_err());
}

#[cfg(feature = "postgres")]
#[test]
fn a_postgres_decimal_keeps_its_declared_digits() {
    let place = Place::postgres();
    let out = place.path("out.parquet");
    let query =
        "SELECT 1 AS id, 10::numeric(12, 2) AS price, 1e37::numeric(38) AS wide, 0.5 AS free";
    let reader = QueryReader::<Row>::new(query).unique_key("id");
    let step = ChunkStep::new("copy", pass_through()).read(reader);
    place
        .test()
        .run_step(step.write(ParquetWriter::new(&out)))
        .unwrap();
    let expected = Row::from_iter([
        ("id", Value::Int(1)),
        ("price", Value::Decimal("10.00")),
        ("wide", Value::Decimal(&10_i128.pow(37).to_string())),
        ("free", Value::Decimal("0.500000000000000000")),
    ]);
    assert_eq!(read(ParquetReader::<Row>::new(&out)), [expected]);
}
