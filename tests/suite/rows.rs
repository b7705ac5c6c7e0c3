//! `Row` takes any table or file to any other, with its types.

use batch_runtime::connector::{DataType, Value};
use batch_runtime::testing::{Collector, TestJob};
use batch_runtime::{Row, prelude::*};

use crate::support::Place;

#[step(chunk = 100)]
fn copy(row: Row) -> Row {
    row
}

#[track_caller]
pub fn transfer(reader: impl Reader<Item = Row>, writer: impl Writer<Row>) {
    TestJob::new()
        .unwrap()
        .run_step(copy::step().read(reader).write(writer))
        .unwrap();
}

#[track_caller]
pub fn read<R: Reader<Item: Clone>>(reader: R) -> Vec<R::Item> {
    let items = Collector::new();
    let step = ChunkStep::new("read", batch_runtime::pass_through())
        .read(reader)
        .write(items.clone());
    TestJob::new().unwrap().run_step(step).unwrap();
    items.items()
}

/// Reads a file in four slices, one after the other.
#[cfg(any(feature = "parquet", feature = "xlsx"))]
pub fn read_in_slices<T: Clone + Send + 'static, F: batch_runtime::connector::Format<T>>(
    test: &TestJob,
    reader: impl Fn() -> batch_runtime::FileReader<F, T, F::Cursor> + Sync,
) -> Result<Vec<T>> {
    let parts = std::sync::Mutex::new(std::collections::BTreeMap::new());
    let step = |slice: batch_runtime::Slice| {
        let start = serde_json::json!(slice)["start"].as_u64();
        let items = parts
            .lock()
            .unwrap()
            .entry(start)
            .or_insert_with(Collector::new)
            .clone();
        ChunkStep::new("read", batch_runtime::pass_through())
            .read(reader().slice(slice))
            .write(items)
    };
    test.run_step(Partitioned::new("all", Plan::slices(reader(), 4), step).workers(1))?;
    let parts = parts.into_inner().unwrap();
    assert_eq!(parts.len(), 4);
    Ok(parts.values().flat_map(Collector::items).collect())
}

fn table(place: &Place, name: &str) -> QueryReader<Row> {
    QueryReader::new(format!("SELECT * FROM {name}"))
        .unique_key("id")
        .database(&place.url)
}

#[test]
fn json_keeps_its_digits_its_order_and_its_strings() {
    let place = Place::sqlite();
    let lines = r#"{"z":1.10,"a":"123","n":null,"big":123456789012345678901234567890,"deep":{"x":[1e400]},"e":""}"#;
    let input = place.write("in.jsonl", format!("{lines}\n"));
    transfer(
        JsonLinesReader::new(&input),
        JsonLinesWriter::new(place.path("out.jsonl")),
    );
    assert_eq!(place.read("out.jsonl"), place.read("in.jsonl"));
    transfer(
        JsonLinesReader::new(&input),
        CsvWriter::new(place.path("out.csv")),
    );
    assert_eq!(
        place.read("out.csv"),
        "z,a,n,big,deep,e\n1.10,123,,123456789012345678901234567890,\"{\"\"x\"\":[1e400]}\",\n"
    );
}

#[test]
fn csv_is_text_and_an_empty_field_is_null() {
    let place = Place::sqlite();
    let rows = read(CsvReader::<Row>::new(
        place.write("in.csv", "id,zip,note\n1,007,\n"),
    ));
    assert_eq!(
        rows,
        [Row::from_iter([
            ("id", Some("1")),
            ("zip", Some("007")),
            ("note", None)
        ])]
    );
    assert_eq!(rows[0].parse::<u8>("zip").unwrap(), 7);
    assert!(rows[0].parse::<u8>("note").is_err());
}

#[cfg(feature = "xml")]
#[test]
fn xml_keeps_its_order_and_its_lists() {
    let place = Place::sqlite();
    let input = place.write(
        "in.xml",
        "<all><one z='1'><m>a</m><b k='v'>t</b><m>b</m><e/></one></all>",
    );
    transfer(
        XmlReader::new(input, "one"),
        JsonLinesWriter::new(place.path("out.jsonl")),
    );
    assert_eq!(
        place.read("out.jsonl").trim(),
        r#"{"z":"1","m":["a","b"],"b":{"k":"v","$text":"t"},"e":null}"#
    );
}

#[test]
fn a_sqlite_table_is_copied_with_the_type_of_each_value() {
    let place = Place::sqlite();
    place.execute(
        "CREATE TABLE a (id INTEGER PRIMARY KEY, v); CREATE TABLE b (id INTEGER PRIMARY KEY, v);
         INSERT INTO a (v) VALUES (NULL), (1), (1.0), ('1'), (''), (x'00ff')",
    );
    transfer(
        table(&place, "a"),
        TableWriter::new("b").database(&place.url),
    );
    assert_eq!(
        place.query::<String>("SELECT quote(v) FROM b"),
        ["NULL", "1", "1.0", "'1'", "''", "X'00FF'"]
    );
    assert_eq!(
        read(table(&place, "b"))[2].get("v"),
        Some(Value::Float(1.0))
    );
    assert_eq!(
        read(table(&place, "b"))[2].schema().types(),
        [DataType::Unknown; 2]
    );
}

#[cfg(feature = "postgres")]
#[test]
fn a_postgres_table_is_copied_with_its_types() {
    let place = Place::postgres();
    place.execute(
        r#"CREATE TABLE a (id INT PRIMARY KEY, amount NUMERIC, day DATE, clock TIME, local TIMESTAMP, instant TIMESTAMPTZ,
             document JSONB, bytes BYTEA, blobs BYTEA[], documents JSONB[], grid NUMERIC[][], ratio FLOAT8, note TEXT);
           CREATE TABLE b (LIKE a);
           INSERT INTO a (id) VALUES (1);
           INSERT INTO a VALUES
             (2, 1234567890123456789012345678901234567890.10, '1969-12-31', '03:04:05.5', '2027-01-02 03:04:05.000001',
              '2027-01-02 03:04:05+09', '"123"', '\x00ff', ARRAY['\x0102'::bytea], ARRAY['[1]'::jsonb, 'null', NULL],
              '{{1.50,NULL},{3,4}}', 'NaN', ''),
             (3, 'NaN', 'infinity', '24:00', '12345-01-02 03:04:05', '9999-12-31 23:59:59Z', 'null', '', '{}', '{}', '{}', 0.1, 'a')"#,
    );
    transfer(
        table(&place, "a"),
        TableWriter::new("b").database(&place.url),
    );
    let shown =
        |name: &str| place.query::<String>(&format!("SELECT {name}::text FROM {name} ORDER BY id"));
    assert_eq!(shown("b"), shown("a"));

    let rows = read(table(&place, "a"));
    let types = [
        DataType::Int,
        DataType::Decimal,
        DataType::Date,
        DataType::Time,
        DataType::DateTime,
    ];
    assert_eq!(rows[0].schema().types()[..5], types);
    assert_eq!(
        rows[1].get("day"),
        Some(Value::Date(jiff::civil::date(1969, 12, 31)))
    );

    let lite = Place::sqlite();
    lite.execute("CREATE TABLE b (id, amount, instant, grid)");
    let some =
        QueryReader::new("SELECT id, amount, instant, grid FROM a WHERE id = 2").unique_key("id");
    transfer(
        some.database(&place.url),
        TableWriter::new("b").database(&lite.url),
    );
    assert_eq!(
        lite.one::<[String; 3]>("SELECT amount, instant, grid FROM b"),
        [
            "1234567890123456789012345678901234567890.10",
            "2027-01-01T18:04:05Z",
            r#"[["1.50",null],["3","4"]]"#
        ]
    );
}
