use std::collections::BTreeMap;

use batch_runtime::prelude::*;
use jiff::Timestamp;
use jiff::civil::{Date, DateTime, date};
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::databases::write;
use crate::support::{Place, assert_has};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Mood {
    Calm,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Everything {
    amount: Decimal,
    day: Date,
    local: DateTime,
    instant: Timestamp,
    id: String,
    document: serde_json::Value,
    bytes: Vec<u8>,
    mood: Mood,
    words: Vec<Option<String>>,
    grid: Vec<Vec<i32>>,
    ratio: f32,
    flag: Option<bool>,
}

#[test]
fn every_column_type_goes_there_and_back_in_small_and_large_chunks() {
    let place = Place::postgres();
    place.execute(
        "CREATE TYPE mood AS ENUM ('calm'); CREATE TABLE t (serial SERIAL, amount NUMERIC, day DATE, local TIMESTAMP, instant TIMESTAMPTZ, id UUID,
         document JSONB, bytes BYTEA, mood mood, words TEXT[], grid INT[][], ratio REAL, flag BOOLEAN)",
    );
    let amounts = [
        "0",
        "-12.50",
        "0.00001",
        "10000",
        "79228162514264337593543950335",
        "0.1234567890123456789012345678",
    ];
    let item = |index: usize| Everything {
        amount: amounts[index % 6].parse().unwrap(),
        day: date(1969, 12, 31),
        local: date(2027, 1, 2).at(3, 4, 5, 678_000),
        instant: "2027-01-02T03:04:05+09:00".parse().unwrap(),
        id: "123e4567-e89b-12d3-a456-426614174000".to_owned(),
        document: [json!({ "a": [1, "b\\"] }), json!("123"), json!(1.5)][index % 3].clone(),
        bytes: vec![0, 92, 255],
        mood: Mood::Calm,
        words: vec![
            Some("a,\"b\"\\ {}".to_owned()),
            None,
            Some("NULL".to_owned()),
        ],
        grid: vec![vec![1, 2], vec![3, 4]],
        ratio: 0.1,
        flag: [None, Some(true)][index % 2],
    };
    for count in [6, 1800] {
        let items: Vec<Everything> = (0..count).map(item).collect();
        assert_eq!(
            write(&place, items.clone(), TableWriter::new("t")).unwrap(),
            [0; 0]
        );
        assert_eq!(
            format!(
                "{:?}",
                place.query::<Everything>(
                    "WITH gone AS (DELETE FROM t RETURNING *) SELECT * FROM gone ORDER BY serial"
                )
            ),
            format!("{items:?}")
        );
    }
    let db = place.database().connect().unwrap();
    assert_has(
        db.query_one::<String>("SELECT '1 day'::interval AS span", ())
            .unwrap_err(),
        &["column `span`", "cast it to text"],
    );
    assert!(
        db.query_one::<bool>("SELECT $1::jsonb ? 'a'", [json!({ "a": 1 })])
            .unwrap()
    );
    assert_eq!(
        db.with_postgres(async |client| Ok(client
            .query_one("SELECT 7", &[])
            .await?
            .get::<_, i32>(0)))
            .unwrap(),
        7
    );
}

#[test]
fn a_type_that_cannot_fit_fails_and_a_value_that_does_not_is_skipped() {
    #[derive(Serialize)]
    struct Wrong {
        day: i64,
    }
    let place = Place::postgres();
    place.execute(
        "CREATE DOMAIN code AS VARCHAR(2); CREATE TABLE t (day DATE, name VARCHAR(3), code code, \
         small SMALLINT)",
    );
    assert_has(
        write(&place, vec![Wrong { day: 1 }], TableWriter::new("t")).unwrap_err(),
        &["the field `day` is a `i64`", "date column"],
    );
    let row = |column: &str, value: serde_json::Value| {
        let mut row = json!({ "day": "2027-01-02", "name": "abc", "code": "ab", "small": 1 });
        row[column] = value;
        row
    };
    let bad = [
        row("day", json!("soon")),
        row("name", json!("abcd")),
        row("name", json!("\0")),
        row("code", json!("abc")),
        row("small", json!(40_000)),
    ];
    let items = bad
        .into_iter()
        .flat_map(|bad| [row("small", json!(2)), bad])
        .collect();
    assert_eq!(
        (
            write(&place, items, TableWriter::new("t")).unwrap(),
            place.one::<u32>("SELECT sum(small) FROM t")
        ),
        (vec![2, 4, 6, 8, 10], 10)
    );
    let errors = place.query::<String>("SELECT error FROM batch_skip WHERE record = 4");
    assert_has(&errors[0], &["column `name`", "4 characters where 3 fit"]);
    // Lengths are in characters, and spaces past the end are cut off.
    place.execute("TRUNCATE t; UPDATE batch_instance SET identity = ''");
    let fitting = vec![row("name", json!("äöü")), row("name", json!("abc  "))];
    assert_eq!(
        write(&place, fitting, TableWriter::new("t")).unwrap(),
        Vec::<u64>::new()
    );
}

#[test]
fn a_number_that_is_too_large_is_refused_as_the_server_would_and_its_column_named() {
    let place = Place::postgres();
    place.execute("CREATE TABLE t (price NUMERIC(5, 2), share NUMERIC(2, 2))");
    let fitting = [
        json!(999),
        json!(-999.99),
        json!("+000999.994"),
        json!("12345e-2"),
        json!("NaN"),
        json!(null),
    ];
    let too_large = [
        json!(1000),
        json!(-1000.5),
        json!("01000"),
        json!("999.995"),
        json!(1e30),
    ];
    let mut rows: Vec<_> = fitting
        .iter()
        .chain(&too_large)
        .map(|price| json!({ "price": price, "share": 0.5 }))
        .collect();
    rows.push(json!({ "price": 0, "share": 1 }));
    assert_eq!(
        write(&place, rows, TableWriter::new("t")).unwrap(),
        [7, 8, 9, 10, 11, 12]
    );
    let errors = place.query::<String>("SELECT error FROM batch_skip ORDER BY record");
    errors[..3].iter().for_each(|error| {
        assert_has(
            error,
            &["column `price`", "4 digits before the point where 3 fit"],
        )
    });
    assert_has(&errors[5], &["column `share`"]);
}

#[test]
fn many_refused_rows_of_each_kind_are_the_ones_that_single_inserts_refuse() {
    let place = Place::postgres();
    let mut rng = fastrand::Rng::with_seed(17);
    let columns = "(id INT PRIMARY KEY, n INT NOT NULL CHECK (n % 50 <> 0), owner INT REFERENCES \
        owners, code INT UNIQUE)";
    place.execute(&format!("CREATE TABLE owners (id INT PRIMARY KEY); INSERT INTO owners SELECT generate_series(0, 95); CREATE TABLE t {columns}; CREATE TABLE model {columns}"));
    let mut row = |_| {
        BTreeMap::from([
            ("id", Some(rng.u32(..20_000))),
            ("n", Some(rng.u32(..1000)).filter(|n| *n > 9)),
            ("owner", Some(rng.u32(..100))),
            ("code", Some(rng.u32(..30_000)).filter(|code| *code < 9000)),
        ])
    };
    let (rows, db): (Vec<_>, _) = (
        (0..3000).map(&mut row).collect(),
        place.database().connect().unwrap(),
    );
    let refused = rows.iter().zip(1..).filter(|(row, _)| {
        db.execute("INSERT INTO model VALUES (:id, :n, :owner, :code)", row)
            .is_err()
    });
    let refused: Vec<u64> = refused.map(|(_, record)| record).collect();
    assert!(refused.len() > 300);
    assert_eq!(write(&place, rows, TableWriter::new("t")).unwrap(), refused);
    assert_eq!(
        place.one::<u32>(
            "SELECT count(*) FROM (TABLE t EXCEPT TABLE model UNION ALL (TABLE model EXCEPT TABLE \
             t)) AS different"
        ),
        0
    );
}
