//! Other programs' Parquet files, and the one schema that ours have.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::path::Path;

use batch_runtime::connector::{DataType, Precision, Value};
use batch_runtime::testing::{Collector, TestJob};
use batch_runtime::{Row, pass_through, prelude::*};
use jiff::Timestamp;
use jiff::civil::{Date, DateTime, date};
use rust_decimal::Decimal;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::support::{assert_has, case, read, refusal};
use crate::typed_output::{Awkward, awkward, write};

#[track_caller]
fn items<T: DeserializeOwned + Debug + Clone + PartialEq + Send + 'static>(path: &Path) -> Vec<T> {
    let outcome = read(|| ParquetReader::<T>::new(path));
    assert!(outcome.skips.is_empty(), "{:?}", outcome.skips);
    outcome.items
}

/// Each column's name, type and digits, from a file that has a row.
fn schema(path: &Path) -> Vec<(String, DataType, Option<Precision>)> {
    let row = items::<Row>(path).remove(0);
    let schema = row.schema();
    let column = |(index, name): (usize, &String)| {
        (name.clone(), schema.types()[index], schema.precision(index))
    };
    schema.names().iter().enumerate().map(column).collect()
}

fn decimal(text: &str) -> Decimal {
    text.parse().unwrap()
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Sale {
    id: u32,
    price: Decimal,
}

fn sales(prices: &[&str]) -> Vec<Sale> {
    let sale = |(id, price): (u32, &&str)| Sale {
        id,
        price: decimal(price),
    };
    (1..).zip(prices).map(sale).collect()
}

mod reading {
    use super::*;

    #[test]
    fn the_last_day_and_microseconds_arrive() {
        assert_eq!(
            items::<(u8, Date)>(&case("date_9999.parquet")),
            [(1, date(2026, 1, 1)), (2, Date::MAX)]
        );
        assert_eq!(
            items::<DateTime>(&case("timestamp_9999.parquet")),
            [Date::MAX.at(2, 0, 0, 0)]
        );
        assert_eq!(
            items::<Timestamp>(&case("int96.parquet")),
            ["2026-04-03T12:00:00.123456Z".parse().unwrap()]
        );
    }

    #[test]
    fn a_time_in_a_list_keeps_its_unit_and_has_no_zone() {
        for name in ["nested_local_time.parquet", "nested_nanos.parquet"] {
            assert_eq!(
                items::<(Vec<DateTime>,)>(&case(name)),
                [(vec![date(2026, 4, 3).at(12, 0, 0, 0)],)]
            );
        }
    }

    #[test]
    fn a_uuid_and_bytes_that_are_text_fill_a_string() {
        assert_eq!(
            items::<String>(&case("uuid.parquet")),
            ["12345678-90ab-cdef-1234-567890abcdef"]
        );
        assert_eq!(items::<String>(&case("binary_text.parquet")), ["abc"]);

        let test = TestJob::new().unwrap();
        let path = test.path("out.parquet");
        write(
            &test,
            &[Row::from_iter([("name", Value::Bytes(&[255]))])],
            || ParquetWriter::new(&path),
        )
        .unwrap();
        assert_eq!(read(|| ParquetReader::<String>::new(&path)).skips.len(), 1);
    }

    #[test]
    fn an_infinite_date_is_text() {
        let path = case("infinity.parquet");
        let texts = ("infinity".to_owned(), "-infinity".to_owned());
        assert_eq!(items::<(String, String)>(&path), [texts]);
        let dates = read(|| ParquetReader::<(Date, DateTime)>::new(&path));
        assert_eq!((dates.items.len(), dates.skips.len()), (0, 1));
    }

    #[test]
    fn brotli_is_unpacked() {
        assert_eq!(items::<u8>(&case("brotli.parquet")), [1]);
    }

    #[test]
    fn an_interval_has_its_months_days_and_time() {
        let both = json!({"span": "P1D", "id": "12345678-90ab-cdef-1234-567890abcdef"});
        assert_eq!(
            items::<serde_json::Value>(&case("interval.parquet")),
            [json!({"span": "P14M2DT3.004S", "spans": ["PT5400S", null], "both": both})]
        );
    }

    #[test]
    fn a_wide_decimal_keeps_every_digit_also_in_a_copy() {
        #[derive(Debug, Clone, PartialEq, Deserialize)]
        struct Small {
            small: Decimal,
        }
        let source = case("wide_decimals.parquet");
        assert_eq!(items::<Small>(&source)[0].small, decimal("123456789012.5"));
        let rows = items::<Row>(&source);
        let wide = format!("-{}.{}", "9".repeat(56), "9".repeat(20));
        assert_eq!(rows[0].get("wide"), Some(Value::Decimal(&wide)));

        let test = TestJob::new().unwrap();
        let copy = test.path("out.parquet");
        write(&test, &rows, || ParquetWriter::new(&copy)).unwrap();
        assert_eq!(items::<Row>(&copy), rows);
        assert_eq!(schema(&copy), schema(&source));
    }

    #[test]
    fn a_decimal_in_a_json_value_is_exact_or_an_error() {
        let test = TestJob::new().unwrap();
        let path = test.path("out.parquet");
        let written = sales(&["19.99", "0.100000000000000001", "9007199254740993"]);
        write(&test, &written, || ParquetWriter::new(&path)).unwrap();
        let whole = read(|| ParquetReader::<serde_json::Value>::new(&path));
        assert_eq!(whole.items, [json!({"id": 1, "price": 19.99})]);
        assert_eq!(whole.skips.len(), 2);
        let field = read(|| ParquetReader::<(u8, serde_json::Value)>::new(&path));
        assert_eq!(
            (field.items, field.skips.len()),
            (vec![(1, json!(19.99))], 2)
        );
    }

    #[test]
    fn a_page_must_match_its_checksum() {
        assert_eq!(items::<String>(&case("checksums.parquet")), ["Ann", "Bob"]);
        let mut bytes = std::fs::read(case("checksums.parquet")).unwrap();
        let place = bytes.windows(3).position(|part| part == b"Bob").unwrap();
        bytes[place] = b'R';
        let test = TestJob::new().unwrap();
        std::fs::write(test.path("in.parquet"), bytes).unwrap();
        assert_has(
            refusal(|| ParquetReader::<String>::new(test.path("in.parquet"))),
            &["in.parquet", "checksum"],
        );
    }

    /// A file without rows whose one column is an integer inside structs.
    fn nested(depth: usize) -> Vec<u8> {
        const GROUP: &[u8] = b"\x35\x02\x18\x01g\x15\x02\x00";
        const LEAF: &[u8] = b"\x15\x02\x25\x02\x18\x01v\x00";
        let count = depth + 1;
        let mut footer = b"\x15\x02\x19\xfc".to_vec();
        footer.extend([
            count as u8 | 0x80,
            (count >> 7) as u8 | 0x80,
            (count >> 14) as u8,
        ]);
        footer.extend([&GROUP.repeat(depth), LEAF, b"\x16\x00\x19\x0c\x00"].concat());
        [
            b"PAR1",
            &footer[..],
            &(footer.len() as u32).to_le_bytes(),
            b"PAR1",
        ]
        .concat()
    }

    #[test]
    fn a_schema_that_nests_too_deeply_is_refused() {
        let test = TestJob::new().unwrap();
        let path = test.path("in.parquet");
        std::fs::write(&path, nested(100)).unwrap();
        assert_eq!(items::<Row>(&path), []);
        for depth in [101, 200_000] {
            std::fs::write(&path, nested(depth)).unwrap();
            assert_has(
                refusal(|| ParquetReader::<Row>::new(&path)),
                &["more than 100 levels"],
            );
        }
    }

    #[test]
    fn a_restart_takes_a_struct_that_has_gained_a_field() {
        #[derive(Clone, Deserialize)]
        struct Id {
            #[serde(rename = "id")]
            _id: std::num::NonZeroU8,
        }
        let files = TestJob::new().unwrap();
        let path = files.path("in.parquet");
        write(&files, &sales(&["1"; 257]), || ParquetWriter::new(&path)).unwrap();
        let test = TestJob::new().unwrap();
        let step = ChunkStep::new("read", pass_through()).chunk(100);
        test.run_step(
            step.read(ParquetReader::<Id>::new(&path))
                .write(Collector::new()),
        )
        .unwrap_err();
        let rest = Collector::new();
        let step = ChunkStep::new("read", pass_through());
        test.run_step(
            step.read(ParquetReader::<Sale>::new(&path))
                .write(rest.clone()),
        )
        .unwrap();
        assert_eq!(rest.items(), sales(&["1"; 257])[200..]);
    }
}

mod writing {
    use super::*;

    const DEFAULT: Option<Precision> = Some(Precision {
        digits: 38,
        scale: 18,
    });

    #[test]
    fn what_is_written_is_read_back_in_one_schema() {
        let mut schemas = Vec::new();
        for seed in 0..4 {
            let test = TestJob::new().unwrap();
            let path = test.path("out.parquet");
            let written = awkward(seed, 60);
            assert_eq!(
                write(&test, &written, || ParquetWriter::new(&path)).unwrap(),
                [""; 0]
            );
            assert_eq!(items::<Awkward>(&path), written, "seed {seed}");
            schemas.push(schema(&path));
        }
        schemas.dedup();
        assert_eq!(schemas.len(), 1, "{schemas:?}");
    }

    #[test]
    fn every_file_of_a_series_has_the_same_decimals() {
        let test = TestJob::new().unwrap();
        let written = sales(&["10", "19.99", "79228162514264337593.543950335"]);
        write(&test, &written, || {
            ParquetWriter::new(test.path("out.parquet")).rollover(1)
        })
        .unwrap();
        for (number, sale) in (1..).zip(written) {
            let path = test.path(&format!("out-0000{number}.parquet"));
            assert_eq!(schema(&path)[1].2, DEFAULT);
            assert_eq!(items::<Sale>(&path), [sale]);
        }
    }

    #[test]
    fn a_value_that_does_not_fit_is_skipped_at_once() {
        let test = TestJob::new().unwrap();
        let path = test.path("out.parquet");
        let written = sales(&["1.5", "0.3333333333333333333333333333", "1.005", "1000"]);
        let skips = write(&test, &written, || ParquetWriter::new(&path)).unwrap();
        assert_has(
            skips.concat(),
            &[
                "`price` is DECIMAL(38,18)",
                "0.33",
                ".column_type(\"price\"",
            ],
        );
        assert_eq!(items::<Sale>(&path).len(), 3);

        let writer = || ParquetWriter::new(&path).column_type("price", ParquetType::Decimal(5, 2));
        assert_eq!(write(&test, &written, writer).unwrap().len(), 3);
        assert_eq!(items::<Sale>(&path), written[..1]);
    }

    #[test]
    fn nanoseconds_need_a_declared_column() {
        let test = TestJob::new().unwrap();
        let path = test.path("out.parquet");
        let written = [BTreeMap::from([(
            "at".to_owned(),
            Timestamp::from_nanosecond(-1).unwrap(),
        )])];
        let skips = write(&test, &written, || ParquetWriter::new(&path)).unwrap();
        assert_has(skips.concat(), &["ParquetType::TimestampNanos"]);
        write(&test, &written, || {
            ParquetWriter::new(&path).column_type("at", ParquetType::TimestampNanos)
        })
        .unwrap();
        assert_eq!(items::<Timestamp>(&path), [written[0]["at"]]);
    }

    #[test]
    fn an_untyped_column_has_one_type_in_all_files_and_keeps_it() {
        let test = TestJob::new().unwrap();
        let writer = || ParquetWriter::new(test.path("out.parquet")).rollover(1);
        let file = |number: u8| test.path(&format!("out-0000{number}.parquet"));
        write(
            &test,
            &[json!({"id": 1, "v": 1}), json!({"id": 2, "v": 2.5})],
            writer,
        )
        .unwrap();
        let first_night = schema(&file(1));
        assert_eq!(
            [first_night[0].1, first_night[1].1],
            [DataType::Int, DataType::Float]
        );
        assert_eq!(schema(&file(2)), first_night);
        assert_eq!(items::<(u8, f64)>(&file(2)), [(2, 2.5)]);

        let skips = write(
            &test,
            &[json!({"id": 3.5, "v": 3}), json!({"id": 4, "v": 4})],
            writer,
        );
        assert_has(skips.unwrap().concat(), &["`id` is INT64", "3.5"]);
        assert_eq!(schema(&file(1)), first_night);
        write(&test, &[json!({"id": null, "v": null})], writer).unwrap();
        assert_eq!(schema(&file(1)), first_night);

        write(&test, &[json!({"id": "another table"})], writer).unwrap();
        assert_eq!(items::<String>(&file(1)), ["another table"]);
    }

    #[test]
    fn partitions_agree_on_an_untyped_column() {
        let test = TestJob::new().unwrap();
        let path = |part: usize| test.path(&format!("{part}.parquet"));
        let step = |part: usize| {
            let item = [json!({"v": 2.5}), json!({"v": 1})][part].clone();
            ChunkStep::new("write", pass_through())
                .read(IterReader::new([item]))
                .write(ParquetWriter::new(path(part)))
        };
        test.run_step(Partitioned::new("all", Plan::of([0, 1]), step).workers(1))
            .unwrap();
        assert_eq!(schema(&path(0)), schema(&path(1)));
    }

    #[test]
    fn an_empty_output_has_the_declared_columns_or_those_of_the_last_run() {
        #[derive(Debug, Clone, Deserialize)]
        struct Other {
            _missing: u8,
        }
        let test = TestJob::new().unwrap();
        let path = |night: u8| test.path(&format!("{night}.parquet"));
        let assert_columns = |night, columns| {
            assert_has(
                refusal(|| ParquetReader::<Other>::new(path(night))),
                &[columns],
            );
            assert_eq!(items::<Sale>(&path(night)), []);
        };
        write(&test, &sales(&[]), || ParquetWriter::new(path(1))).unwrap();
        assert_eq!(items::<Sale>(&path(1)), []);

        write(&test, &sales(&["1"]), || ParquetWriter::new(path(2))).unwrap();
        for night in [3, 4] {
            write(&test, &sales(&[]), || ParquetWriter::new(path(night))).unwrap();
            assert_columns(night, "are `id`, `price`");
        }

        let columns = [("price", ParquetType::Double), ("id", ParquetType::Int32)];
        write(&test, &sales(&[]), || {
            ParquetWriter::new(path(5)).columns(columns)
        })
        .unwrap();
        assert_columns(5, "are `price`, `id`");
    }

    #[test]
    fn declared_columns_choose_and_convert() {
        let test = TestJob::new().unwrap();
        let path = test.path("out.parquet");
        let written = [
            json!({"n": "7", "other": 1}),
            json!({"n": 8, "day": "2026-04-03"}),
            json!({"n": 3_000_000_000_u32}),
            json!({"day": "2026-04-03T12:00:00"}),
        ];
        let columns = [("n", ParquetType::Int32), ("day", ParquetType::Date)];
        let skips = write(&test, &written, || {
            ParquetWriter::new(&path).columns(columns)
        });
        assert_eq!(skips.unwrap().len(), 2);
        assert_eq!(
            items::<(u8, Option<Date>)>(&path),
            [(7, None), (8, Some(date(2026, 4, 3)))]
        );
    }

    #[test]
    fn a_declaration_that_cannot_work_fails_the_step() {
        for (name, own, message) in [
            (
                "prise",
                ParquetType::Double,
                "no field for the column `prise`",
            ),
            (
                "price",
                ParquetType::Decimal(2, 12),
                "cannot be DECIMAL(2,12)",
            ),
        ] {
            let test = TestJob::new().unwrap();
            let writer = || ParquetWriter::new(test.path("out.parquet")).column_type(name, own);
            assert_has(
                write(&test, &sales(&["1"]), writer).unwrap_err(),
                &[message],
            );
        }
    }

    #[test]
    fn a_column_of_json_fills_a_value_or_a_string() {
        #[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
        struct Event<T> {
            body: T,
        }
        let test = TestJob::new().unwrap();
        let path = test.path("out.parquet");
        let written = [json!({"a": [1]}), json!("1")].map(|body| Event { body });
        write(&test, &written, || ParquetWriter::new(&path)).unwrap();
        assert_eq!(items::<Event<serde_json::Value>>(&path), written);
        assert_eq!(items::<String>(&path), [r#"{"a":[1]}"#, r#""1""#]);
    }
}
