use std::fs;

use batch_runtime::prelude::*;
use batch_runtime::testing::TestJob;
use batch_runtime::{Row, pass_through};
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::support::{assert_has, case, file_in, read, refusal};
use crate::typed_output::{Awkward, awkward, write};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct One<T> {
    v: T,
}

#[test]
fn every_page_is_read() {
    #[derive(Debug, Clone, PartialEq, Deserialize)]
    struct Item {
        id: u32,
    }
    let pages = read(|| JsonReader::<Item>::new(case("pages.json")).under("items"));
    assert_eq!(pages.items, [1, 2, 3, 4].map(|id| Item { id }));

    let test = TestJob::new().unwrap();
    let numbers = |text: &str| {
        let path = file_in(&test, "in.json", text);
        JsonReader::<u32>::new(path).under("a").max_record_size(16)
    };
    let text =
        r#"{"a":[],"z":{"a":[9],"long":[1,2,3,4,5,6,"]}"]}} {"n":null,"a":[1],"a":[2]}{"a":[3]}"#;
    assert_eq!(read(|| numbers(text)).items, [1, 2, 3]);
    assert_has(
        refusal(|| numbers("{\"a\":[1]}\n{\"error\":1}")),
        &["line 2", "error"],
    );
    assert_has(refusal(|| numbers("{\"a\":[1],\"b\":[")), &["cut short"]);
    assert_has(refusal(|| numbers("{\"a\":[1]}]")), &["not a JSON object"]);
}

#[test]
fn a_number_that_would_be_rounded_is_refused() {
    let big = read(|| JsonLinesReader::<One<Value>>::new(case("big_number.jsonl")));
    assert_has(&big.skips[0].error, &["12345678901234567890123", "round"]);

    let test = TestJob::new().unwrap();
    let lines = "0.30000000000000004\n1.50\n18446744073709551615\n1E+22\n0.1234567890123456789\n1e-400\n1e400";
    let path = file_in(&test, "in.jsonl", lines);
    let values = read(|| JsonLinesReader::<Value>::new(&path));
    assert_eq!(
        values.items,
        [json!(0.1 + 0.2), json!(1.5), json!(u64::MAX), json!(1e22)]
    );
    assert_eq!(values.skips.len(), 3);
    let floats = read(|| JsonLinesReader::<f64>::new(&path));
    assert_eq!(floats.skips.len(), 1);
    assert_has(&floats.skips[0].error, &["1e400"]);
    let path = file_in(&test, "in.jsonl", "1e39\n1e38");
    assert_eq!(read(|| JsonLinesReader::<f32>::new(&path)).items, [1e38]);
}

#[test]
fn broken_json_in_a_column_is_not_a_string() {
    let test = TestJob::new().unwrap();
    let path = file_in(&test, "in.csv", "n,v\n1,{broken\n2,[1]\n3,word\n4,\n");
    let values = read(|| CsvReader::<One<Value>>::new(&path));
    assert_eq!(
        values.items,
        [json!([1]), json!("word"), Value::Null].map(|v| One { v })
    );
    assert_has(&values.skips[0].error, &["{broken", "not valid JSON"]);
}

#[test]
fn json_null_and_sql_null_stay_apart() {
    let test = TestJob::new().unwrap();
    let db = test.db().unwrap();
    db.execute("CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT)", ())
        .unwrap();
    let items = [Some(Value::Null), None].map(|v| One { v });
    write(&test, &items, || TableWriter::new("t")).unwrap();
    let stored: Vec<Option<String>> = db.query("SELECT v FROM t ORDER BY id", ()).unwrap();
    assert_eq!(stored, [Some("null".to_owned()), None]);
    let back: Vec<One<Option<Value>>> = db.query("SELECT v FROM t ORDER BY id", ()).unwrap();
    assert_eq!(back, items);
    let bare = |id: u8| db.query_one::<One<Value>>("SELECT v FROM t WHERE id = ?", id);
    assert_has(bare(1).unwrap_err(), &["Option<serde_json::Value>"]);
    assert_eq!(bare(2).unwrap().v, Value::Null);
}

#[test]
fn a_decimal_is_a_number_with_all_its_digits() {
    type Prices = One<(Decimal, Vec<Option<Decimal>>, String)>;
    fn copy<T: Serialize + serde::de::DeserializeOwned + Clone + Send + 'static>(
        text: &str,
        quoted: bool,
    ) -> String {
        let test = TestJob::new().unwrap();
        let reader = JsonLinesReader::<T>::new(file_in(&test, "in", text));
        let writer = JsonLinesWriter::new(test.path("out"));
        let writer = if quoted {
            writer.decimals_as_strings()
        } else {
            writer
        };
        test.run_step(
            ChunkStep::new("copy", pass_through())
                .read(reader)
                .write(writer),
        )
        .unwrap();
        fs::read_to_string(test.path("out")).unwrap()
    }
    let text = "{\"v\":[12345678901234567890.10,[-0.50,null],\"1.5\"]}\n";
    assert_eq!(copy::<Prices>(text, false), text);
    assert_eq!(copy::<Row>(text, false), text);
    assert_eq!(
        copy::<One<Decimal>>("{\"v\":1.50}", true),
        "{\"v\":\"1.50\"}\n"
    );
}

#[test]
fn a_field_that_no_record_has_is_named() {
    #[derive(Debug, Clone, PartialEq, Deserialize)]
    struct User {
        #[serde(alias = "key")]
        id: u32,
        email: Option<String>,
    }
    let absent = |path: &std::path::Path| {
        read(|| JsonLinesReader::<User>::new(path))
            .step
            .absent_fields
    };
    assert_eq!(absent(&case("misspelt_key.jsonl")), ["email"]);

    let test = TestJob::new().unwrap();
    let nested = "{\"id\":1,\"boss\":{\"email\":\"a\"}}\n\n{\"id\":2}\n";
    assert_eq!(absent(&file_in(&test, "in", nested)), ["email"]);
    assert_eq!(
        read(|| JsonLinesReader::<User>::new(test.path("in"))).ignored(),
        [("empty row", 1)]
    );
    for once in [
        "{\"id\":1,\"E-Mail\" :null}\n{\"id\":2}\n{\"id\":3}",
        "{\"key\":1}\n{\"id\":2,\"em\\u0061il\":\"\"}",
        "",
    ] {
        assert_eq!(absent(&file_in(&test, "in", once)), [""; 0]);
    }
    let array = file_in(&test, "in", "[{\"id\":1}]");
    assert_eq!(
        read(|| JsonReader::<User>::new(&array)).step.absent_fields,
        ["email"]
    );

    let step = ChunkStep::new("users", pass_through::<User>());
    test.run_step(
        step.read(JsonLinesReader::new(file_in(&test, "in", nested)))
            .write(Discard),
    )
    .unwrap();
    let repository =
        JobRepository::with_prefix(test.db().unwrap().database().clone(), "batch_").unwrap();
    let summary = JobOperator::new(JobLauncher::new(repository))
        .summary(test.execution().unwrap().id)
        .unwrap();
    assert_has(
        summary,
        &[
            "users ignored: empty row (1)",
            "users found no record with `email`",
        ],
    );
}

#[test]
fn what_is_written_is_read_back() {
    for seed in 0..3 {
        let items = awkward(seed, 60);
        let test = TestJob::new().unwrap();
        let path = test.path("out");
        assert_eq!(
            write(&test, &items, || JsonWriter::new(&path)).unwrap(),
            [""; 0]
        );
        assert_eq!(read(|| JsonReader::<Awkward>::new(&path)).items, items);
        assert_eq!(
            write(&test, &items, || JsonLinesWriter::new(&path)).unwrap(),
            [""; 0]
        );
        assert_eq!(read(|| JsonLinesReader::<Awkward>::new(&path)).items, items);
    }
}

#[test]
fn slices_cross_pages_and_agree_on_what_is_absent() {
    #[derive(Debug, Clone, PartialEq, Deserialize)]
    struct Item {
        id: u8,
        once: Option<u8>,
        never: Option<u8>,
    }
    let text = r#"{"a":[{"id":1},{"id":2}],"z":0} {"a":[]} {"a":[{"id":3,"once":1},{"id":4}]}"#;
    for count in 1..6 {
        let test = TestJob::new().unwrap();
        let path = file_in(&test, "in.json", text);
        let reader = || JsonReader::<Item>::new(&path).under("a");
        let plan = Plan::of(reader().find_slices(count).unwrap());
        let step = |slice| {
            ChunkStep::new("read", pass_through())
                .read(reader().slice(slice))
                .write(Discard)
        };
        assert_eq!(
            test.run_step(Partitioned::new("read", plan, step))
                .unwrap()
                .read,
            4
        );
        assert_eq!(
            test.execution()
                .unwrap()
                .step("read")
                .unwrap()
                .absent_fields,
            ["never"]
        );
    }
}
