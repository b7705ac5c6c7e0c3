//! pyarrow, DuckDB and openpyxl read our files, and we read theirs. `.ci/interop` installs them and
//! runs this; `peers.py` is their side.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use batch_runtime::connector::Value;
use batch_runtime::testing::{Collector, TestJob};
use batch_runtime::{JobDefinition, Row, pass_through, prelude::*};
use jiff::Timestamp;
use jiff::civil::{Date, DateTime, Time, date, time};
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
struct Sale {
    id: i64,
    count: Option<u64>,
    name: Option<String>,
    paid: Option<bool>,
    ratio: Option<f64>,
    price: Option<Decimal>,
    day: Option<Date>,
    clock: Option<Time>,
    local: Option<DateTime>,
    instant: Option<Timestamp>,
}

fn sales() -> Vec<Sale> {
    let ordinary = Sale {
        id: 1,
        count: Some(7),
        name: Some("=1+1".to_owned()),
        paid: Some(true),
        ratio: Some(0.25),
        price: Some(Decimal::TEN),
        day: Some(date(2026, 4, 3)),
        clock: Some(time(12, 30, 0, 0)),
        local: Some(date(2026, 4, 3).at(12, 0, 0, 500_000_000)),
        instant: Some("2026-04-03T12:00:00.123456Z".parse().unwrap()),
    };
    let extreme = Sale {
        id: i64::MIN,
        count: Some(u64::MAX),
        name: Some(" 007 é🦀\n<&>\"".to_owned()),
        paid: Some(false),
        ratio: Some(-1e-7),
        price: Some(Decimal::new(1999, 2)),
        day: Some(Date::MAX),
        clock: Some(time(23, 59, 59, 123_000_000)),
        local: Some(Date::MAX.at(23, 59, 59, 0)),
        instant: Some("1969-12-31T00:00:00Z".parse().unwrap()),
    };
    vec![
        ordinary,
        extreme,
        Sale {
            id: 3,
            ..Sale::default()
        },
    ]
}

/// Calls a function of `peers.py`.
#[track_caller]
fn peer(function: &str, path: &Path) {
    let python = std::env::var_os("BATCH_TEST_PYTHON").expect("run this through .ci/interop");
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/interop/peers.py");
    let output = Command::new(python)
        .arg(script)
        .arg(function)
        .arg(path)
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{function}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
}

fn write<T: Send + 'static>(test: &TestJob, items: Vec<T>, writer: impl Writer<T>) {
    let step = ChunkStep::new("write", pass_through());
    test.run_step(step.read(IterReader::new(items)).write(writer))
        .unwrap();
}

fn read<R: Reader<Item: Clone>>(reader: R) -> Vec<R::Item> {
    let items = Collector::new();
    let step = ChunkStep::new("read", pass_through())
        .read(reader)
        .write(items.clone());
    TestJob::new().unwrap().run_step(step).unwrap();
    items.items()
}

#[test]
fn they_read_a_series_and_the_empty_file_of_the_next_night() {
    let test = TestJob::new().unwrap();
    write(
        &test,
        sales(),
        ParquetWriter::new(test.path("series/sales.parquet")).rollover(1),
    );
    peer("check_series", &test.path("series"));

    let empty = test.path("empty.parquet");
    let path = empty.clone();
    let next_night = JobDefinition::new("test", move |job| {
        let step =
            ChunkStep::new("write", pass_through()).read(IterReader::new(Vec::<Sale>::new()));
        job.run(step.write(ParquetWriter::new(&path))).map(drop)
    });
    test.launch(JobRequest::of(next_night).new_instance())
        .unwrap();
    peer("check_empty", &empty);
}

#[test]
fn they_read_an_empty_file_of_a_first_night() {
    let test = TestJob::new().unwrap();
    write(
        &test,
        Vec::<Sale>::new(),
        ParquetWriter::new(test.path("out.parquet")),
    );
    peer("check_unknown_columns", &test.path("out.parquet"));
}

#[test]
fn they_read_declared_columns() {
    let test = TestJob::new().unwrap();
    let wide = "9".repeat(74) + ".5";
    let row = Row::from_iter([
        ("small", Value::Int(7)),
        ("price", Value::Decimal("-0.5")),
        ("wide", Value::Decimal(&wide)),
        ("nanos", date(1970, 1, 1).at(0, 0, 0, 1).into()),
        ("tags", Value::Json(r#"["a",null]"#)),
    ]);
    let writer = ParquetWriter::new(test.path("out.parquet")).columns([
        ("small", ParquetType::Int32),
        ("price", ParquetType::Decimal(12, 2)),
        ("wide", ParquetType::Decimal(76, 2)),
        ("nanos", ParquetType::DateTimeNanos),
        ("tags", ParquetType::Json),
    ]);
    write(&test, vec![row], writer);
    peer("check_declared", &test.path("out.parquet"));
}

#[test]
fn openpyxl_reads_our_workbook() {
    let test = TestJob::new().unwrap();
    write(
        &test,
        sales(),
        XlsxWriter::new(test.path("out.xlsx")).sheet("Sales"),
    );
    peer("check_workbook", &test.path("out.xlsx"));
}

#[test]
fn we_read_their_codecs_and_versions() {
    for (function, files) in [("write_pyarrow", 12), ("write_duckdb", 2)] {
        let test = TestJob::new().unwrap();
        peer(function, &test.path(""));
        let all = read(ParquetReader::<Sale>::new(test.path("*.parquet")).glob());
        assert_eq!(all, vec![sales(); files].concat(), "{function}");
    }
}

#[test]
fn we_read_duckdbs_other_types() {
    #[derive(Debug, Clone, PartialEq, Deserialize)]
    struct Nested {
        id: String,
        span: String,
        prices: Vec<Option<Decimal>>,
        days: BTreeMap<String, Date>,
        body: serde_json::Value,
    }
    let test = TestJob::new().unwrap();
    peer("write_nested", &test.path("in.parquet"));
    let expected = Nested {
        id: "00000000-0000-0000-0000-000000000001".to_owned(),
        span: "P14MT3S".to_owned(),
        prices: vec![Some(Decimal::new(150, 2)), None],
        days: BTreeMap::from([("a".to_owned(), date(2026, 4, 3))]),
        body: serde_json::json!({"a": [1]}),
    };
    assert_eq!(
        read(ParquetReader::<Nested>::new(test.path("in.parquet"))),
        [expected]
    );
}

#[test]
fn we_read_openpyxls_workbook() {
    let test = TestJob::new().unwrap();
    peer("write_workbook", &test.path("in.xlsx"));
    assert_eq!(read(XlsxReader::<Sale>::new(test.path("in.xlsx"))), sales());
}
