//! What holds for every file reader, and what is particular to each format but CSV.

use std::cell::Cell;
use std::io::Write;
use std::path::Path;
use std::process::Stdio;

use batch_runtime::testing::{Collector, TestJob};
use batch_runtime::{Skip, by_ref, pass_through, prelude::*};
use serde::{Deserialize, Serialize};

use crate::support::{Place, Running, assert_has, entries_csv};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Item {
    id: u32,
    name: String,
}

fn item(id: u32) -> Item {
    Item {
        id,
        name: format!("né {id}"),
    }
}

fn read_all<R: Reader<Item: Clone>>(reader: R) -> Result<(Vec<R::Item>, Vec<Skip>)> {
    let test = TestJob::new()?;
    let items = Collector::new();
    test.run_step(
        ChunkStep::new("read", pass_through())
            .skip(Errors::any())
            .skip_limit(SkipLimit::Unlimited)
            .read(reader)
            .write(items.clone()),
    )?;
    Ok((items.items(), test.skips()?))
}

/// The file has the items 1, 2, 4 and 5, and on `bad_line` a third record that cannot be read.
/// Stops after each record in turn and resumes, and reads the reject file with the same reader.
fn conforms<R: Reader<Item = Item>>(
    path: &Path,
    bad_line: u64,
    reader: impl Fn(&Path) -> R,
) -> Vec<u8> {
    let rejects = path.with_file_name("rejects");
    for stop_after in 1..=4 {
        let test = TestJob::new().unwrap();
        let items = Collector::new();
        let calls = Cell::new(0);
        let run = || {
            let stopping = by_ref(|item: &Item, context| {
                calls.set(calls.get() + 1);
                if calls.get() == stop_after {
                    context.stop_signal().raise();
                }
                Ok(Some(item.clone()))
            });
            let step = ChunkStep::new("read", stopping)
                .chunk(1)
                .skip(Errors::of::<ParseError>())
                .skip_limit(1)
                .reject_file(&rejects);
            test.run_step(step.read(reader(path)).write(items.clone()))
        };
        assert!(
            matches!(run().unwrap_err().failure(), Some(Failure::Stopped)),
            "{path:?}"
        );
        assert_eq!(
            (run().unwrap().read, items.items(), calls.get()),
            (5, [1, 2, 4, 5].map(item).to_vec(), 4),
            "{path:?}"
        );
        let skip = test.skips().unwrap().remove(0);
        assert_eq!((skip.record, skip.line), (3, Some(bad_line)), "{path:?}");
        assert_has(&skip.error, &["column `id` holds", "x"]);
    }
    std::fs::read(rejects).unwrap()
}

fn conforms_and_rejects<R: Reader<Item = Item>>(
    name: &str,
    text: &str,
    bad_line: u64,
    reader: impl Fn(&Path) -> R,
) {
    let place = Place::memory();
    for (variant, end) in ["\n", "\r\n", "\r"].iter().enumerate() {
        let text = text.replace('\n', end);
        let mut gzip = Vec::new();
        // In two members, as `cat a.gz b.gz` makes.
        for part in text.as_bytes().chunks(text.len() / 2 + 1) {
            flate2::write::GzEncoder::new(&mut gzip, Default::default())
                .write_all(part)
                .unwrap();
        }
        let utf16 = format!("\u{feff}{text}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect();
        let forms = [
            ("", text.clone().into_bytes()),
            (".gz", gzip),
            (".zst", zstd::encode_all(text.as_bytes(), 1).unwrap()),
            (".utf16", utf16),
        ];
        for (extension, bytes) in forms.into_iter().take(if variant == 0 { 4 } else { 1 }) {
            let rejects = conforms(
                &place.write(&format!("{name}{extension}"), bytes),
                bad_line,
                &reader,
            );
            let (items, skips) = read_all(reader(&place.write("rejects", rejects))).unwrap();
            assert_eq!((items.len(), skips.len()), (0, 1), "{name}{extension}");
        }
    }
}

#[test]
fn csv_conforms() {
    conforms_and_rejects(
        "in.csv",
        "Title\nid,name,note\n1,né 1,\"two\nlines\"\n\n2,né 2,\nx,né 3,\n4,né 4,\n5,né 5,",
        7,
        |path| CsvReader::new(path),
    );
}

const OBJECTS: [&str; 5] = [
    r#"{"id":1,"name":"né 1"}"#,
    r#"{"Name":"n\u00e9 2","ID":2.0,"more":["]}\""]}"#,
    r#"{"id":"x","name":""}"#,
    r#"{"id":"4","name":"né 4"}"#,
    r#"{"id":5,"name":"né 5"}"#,
];

#[test]
fn json_lines_conform() {
    conforms_and_rejects("in.jsonl", &OBJECTS.join("\n\n"), 5, |path| {
        JsonLinesReader::new(path)
    });
}

#[test]
fn a_json_array_conforms() {
    conforms_and_rejects(
        "in.json",
        &format!(
            "[\n{}\n]\n",
            OBJECTS.join(",\n").replacen(",\"", ",\n\"", 1)
        ),
        5,
        |path| JsonReader::new(path),
    );
    conforms_and_rejects(
        "in.json",
        &format!(
            r#"{{"meta":{{"a":[1]}},"data":[{}],"end":1}}"#,
            OBJECTS.join(",")
        ),
        1,
        |path| JsonReader::new(path).under("data"),
    );
}

#[test]
fn fixed_width_conforms() {
    let layout = || Layout::new().number("id", 3).filler(1).text("name", 6);
    conforms_and_rejects(
        "in.dat",
        "top\n001 né 1  \n  2 né 2\n  x né 3\n004 né 4\n005 né 5\n",
        4,
        |path| FixedWidthReader::new(path, layout()).header_lines(1),
    );
}

#[cfg(feature = "xml")]
#[test]
fn xml_conforms() {
    let text = "<?xml version=\"1.0\"?>\n<!-- <item> --><a:all xmlns:a=\"u\"><group>\n<a:item \
        id=\"1\"><name>né 1</name></a:item>\n<Item><ID>\n2 </ID><name lang=\"fr\">n&#233;<![CDATA[ \
        2]]></name></Item></group>\n\
                <item id=\"x\" name=\"\"/>\n<item id=\"4\" name=\"né 4\"/><item id=\"5\" name=\"né 5\"/>\n</a:all>";
    conforms_and_rejects("in.xml", text, 6, |path| XmlReader::new(path, "item"));
}

#[cfg(feature = "xlsx")]
#[test]
fn xlsx_conforms_and_keeps_dates() {
    let place = Place::memory();
    let mut workbook = rust_xlsxwriter::Workbook::new();
    let sheet = workbook.add_worksheet();
    sheet
        .write(0, 0, "A title,\non two lines")
        .unwrap()
        .write_row(2, 1, ["Name", "ID", "Note"])
        .unwrap();
    for id in 1..=5 {
        sheet.write(id + 3, 1, item(id).name).unwrap();
        if id == 3 {
            sheet.write(id + 3, 2, "x")
        } else {
            sheet.write(id + 3, 2, id)
        }
        .unwrap();
    }
    let day = rust_xlsxwriter::ExcelDateTime::from_ymd(2026, 4, 3).unwrap();
    let format = rust_xlsxwriter::Format::new().set_num_format("dd/mm/yyyy");
    let dated = workbook.add_worksheet().set_name("Dated").unwrap();
    dated
        .write_row(0, 0, ["day", "amount"])
        .unwrap()
        .write_with_format(1, 0, day, &format)
        .unwrap()
        .write(1, 1, 0.1 + 0.2)
        .unwrap();
    workbook.save(place.path("in.xlsx")).unwrap();
    assert_has(
        String::from_utf8(conforms(&place.path("in.xlsx"), 7, |path| {
            XlsxReader::new(path)
        }))
        .unwrap(),
        &["Name,ID,Note\n,né 3,x,\n"],
    );

    let (rows, _) = read_all(
        XlsxReader::<(jiff::civil::Date, rust_decimal::Decimal)>::new(place.path("in.xlsx"))
            .sheet("dated"),
    )
    .unwrap();
    assert_eq!(format!("{rows:?}"), "[(2026-04-03, 0.3)]");
    assert_has(
        read_all(XlsxReader::<Item>::new(place.path("in.xlsx")).sheet("Other")).unwrap_err(),
        &["Sheet1, Dated"],
    );
    assert_has(
        read_all(XlsxReader::<Item>::new(place.write("text.xlsx", "id,name"))).unwrap_err(),
        &["text.xlsx", "not an xlsx workbook"],
    );
}

#[cfg(feature = "parquet")]
#[test]
fn parquet_conforms() {
    let place = Place::memory();
    let row = |id| serde_json::json!({ "id": if id == 3 { "x".to_owned() } else { format!("{id}") }, "name": item(id).name });
    let step = ChunkStep::new("write", pass_through())
        .read(IterReader::new((1..=5).map(row)))
        .write(ParquetWriter::new(place.path("in.parquet")));
    place.test().run_step(step).unwrap();
    conforms(&place.path("in.parquet"), 3, |path| {
        ParquetReader::new(path)
    });
    assert_has(
        read_all(ParquetReader::<Item>::new(
            place.write("text.parquet", "id,name"),
        ))
        .unwrap_err(),
        &["not a Parquet file"],
    );
}

#[test]
fn lines_and_many_files_conform() {
    let place = Place::memory();
    let test = TestJob::new().unwrap();
    let lines = Collector::new();
    let path = place.write("in.txt", "a\r\n\r\n b \rc");
    for fatal in ["", " b ", "c", "none"] {
        let check = by_ref(move |line: &String, _| {
            if line == fatal {
                Err("no".into())
            } else {
                Ok(Some(line.clone()))
            }
        });
        assert_eq!(
            test.run_step(
                ChunkStep::new("read", check)
                    .chunk(1)
                    .read(LineReader::new(&path))
                    .write(lines.clone())
            )
            .is_ok(),
            fatal == "none"
        );
    }
    assert_eq!(lines.items(), ["a", "", " b ", "c"]);

    for (name, text) in [
        ("1.csv", "id,name\n1,né 1\n"),
        ("2.csv", "id,name\n"),
        ("3.csv", "name;id\nné 2;2\n;x\nné 4;4"),
        ("4.csv", "id,name\n5,né 5\n"),
    ] {
        place.write(name, text);
    }
    assert_eq!(
        conforms(&place.path("*.csv"), 3, |pattern| CsvReader::new(pattern)
            .glob()),
        b"name;id\n;x\n"
    );
    assert_has(
        read_all(CsvReader::<Item>::new(place.path("*.tsv")).glob()).unwrap_err(),
        &["no file matches"],
    );
}

#[test]
fn a_restart_uses_the_stored_list_of_files_and_checks_them_all() {
    let place = Place::sqlite();
    let all = entries_csv(300, 0);
    let (first, second) = all.split_at(all.find("\n151,").unwrap() + 1);
    place.write("b.csv", first.replace("name 7,", "changed,"));
    place.write("c.csv", format!("id,name,cents\n{second}"));
    place
        .run("run load --input *.csv --glob --fail-at 250")
        .exits(1);
    place.write("a.csv", entries_csv(5, 0));
    place.write("b.csv", first);
    place
        .run("run load --input *.csv --glob")
        .exits(1)
        .says(&["or a file before it, has changed"]);
    place
        .run("run load --input *.csv --glob --set enter.resume=record --fail-at 250")
        .exits(1)
        .says(&["record 250"]);
    place.write("b.csv", first.replace("name 7,", "changed,"));
    place.run("run load --input *.csv --glob").exits(0);
    place.assert_entries(300, 0);
}

#[test]
fn standard_input_resumes_if_it_is_the_same_and_says_so_if_not() {
    let place = Place::sqlite();
    let pipe = |arguments: &str, text: String| {
        let mut running = Running::of(
            place
                .command(&format!("run load --input - {arguments}"))
                .stdin(Stdio::piped()),
        );
        running
            .child()
            .stdin
            .take()
            .unwrap()
            .write_all(text.as_bytes())
            .unwrap();
        running.wait()
    };
    pipe("--fail-at 250", entries_csv(300, 0)).exits(1);
    pipe("", entries_csv(300, 9))
        .exits(1)
        .says(&["standard input cannot be read again"]);
    pipe("", entries_csv(300, 0)).exits(0);
    place.assert_entries(300, 0);
}

#[test]
fn a_file_that_grows_fails_the_step_and_half_a_line_is_never_committed() {
    let place = Place::sqlite();
    let all = entries_csv(60_001, 0);
    let (head, tail) = all.split_at(all.len() - 4);
    let path = place.write("in.csv", head);
    let items = Collector::new();
    let test = place.test();
    let append = |text: &str| {
        std::fs::File::options()
            .append(true)
            .open(&path)
            .unwrap()
            .write_all(text.as_bytes())
            .unwrap()
    };
    let run = || {
        let grow = by_ref(|item: &Item, context| {
            if context.record_number() == 1 {
                append(&tail[..1]);
            }
            Ok(Some(item.clone()))
        });
        test.run_step(
            ChunkStep::new("read", grow)
                .chunk(1000)
                .skip(Errors::any())
                .skip_limit(9)
                .read(CsvReader::new(&path))
                .write(items.clone()),
        )
    };
    assert_has(run().unwrap_err(), &["changed while it was being read"]);
    append(&tail[1..]);
    assert_eq!(
        (
            run().unwrap().written,
            items.items().pop().unwrap().name.as_str()
        ),
        (60_001, "name 60001")
    );
}

#[test]
fn text_that_is_added_to_a_committed_last_line_is_a_change() {
    let place = Place::memory();
    let test = place.test();
    let run = |text| {
        test.run_step(
            ChunkStep::new("read", pass_through::<Item>())
                .read(CsvReader::new(place.write("in.csv", text)))
                .write(Discard)
                .check(|_| Err("again".into())),
        )
    };
    assert_has(run("id,name\n1,a").unwrap_err(), &["again"]);
    assert_has(run("id,name\n1,ab\n").unwrap_err(), &["has changed"]);
    assert_has(run("id,name\n1,a\n2,b\n").unwrap_err(), &["again"]);
}

#[test]
fn a_file_that_is_cut_short_or_of_another_format_is_refused_by_name() {
    let place = Place::memory();
    let array =
        |text: &str| read_all(JsonReader::<Item>::new(place.write("in.json", text))).unwrap_err();
    assert_has(array(&format!("[{}", OBJECTS[0])), &["cut short"]);
    assert_has(
        array(&format!("[{},\n{{\"id\":2", OBJECTS[0])),
        &["line 2", "cut short"],
    );
    assert_has(array(&format!("[{}]]", OBJECTS[0])), &["more follows"]);
    assert_has(array(OBJECTS[0]), &[".under(", "JsonLinesReader"]);
    assert_has(
        read_all(JsonLinesReader::<Item>::new(
            place.write("in.jsonl", "[\n{}\n]"),
        ))
        .unwrap_err(),
        &["JsonReader"],
    );
    let compressed = zstd::encode_all(entries_csv(1000, 0).as_bytes(), 1).unwrap();
    assert_has(
        read_all(CsvReader::<Item>::new(
            place.write("in.csv.zst", &compressed[..compressed.len() - 9]),
        ))
        .unwrap_err(),
        &["in.csv.zst"],
    );
    #[cfg(feature = "xml")]
    for (text, part) in [
        ("<a><item id='1' name=''/>", "cut short"),
        ("<a><row/></a>", "no element named `item`"),
        ("<a><item><b></item></a>", "not well formed"),
        ("id,name", "no XML"),
    ] {
        assert_has(
            read_all(XmlReader::<Item>::new(place.write("in.xml", text), "item")).unwrap_err(),
            &[part],
        );
    }
}

#[test]
fn nesting_is_limited_and_errors_name_the_value_inside() {
    #[derive(Debug, Clone, Deserialize)]
    struct Order {
        #[allow(dead_code)]
        lines: Vec<Item>,
    }
    let place = Place::memory();
    let deep = |depth: usize| place.write("deep.jsonl", "[".repeat(depth) + &"]".repeat(depth));
    assert_has(
        &read_all(JsonLinesReader::<serde_json::Value>::new(deep(50_000)))
            .unwrap()
            .1[0]
            .error,
        &["more than 64 deep", ".max_nesting("],
    );
    assert_eq!(
        read_all(JsonLinesReader::<serde_json::Value>::new(deep(256)).max_nesting(256))
            .unwrap()
            .0
            .len(),
        1
    );
    let (_, skips) = read_all(JsonLinesReader::<Order>::new(place.write(
        "in.jsonl",
        "{\"lines\":[{\"id\":1,\"name\":5}]}\n{}\n{\"lines\":[}",
    )))
    .unwrap();
    let errors: Vec<&str> = skips.iter().map(|skip| skip.error.as_str()).collect();
    assert_eq!(
        errors,
        [
            "in `lines`, column `name` holds \"5\": not a string",
            "the record has no `lines`",
            "not valid JSON: expected value at character 11"
        ]
    );
}

#[cfg(feature = "xml")]
#[test]
fn xml_has_lists_and_a_declared_encoding_and_expands_no_entities() {
    #[derive(Debug, Clone, Deserialize)]
    #[allow(dead_code)]
    struct Book {
        #[serde(default)]
        author: Vec<String>,
        year: Option<u16>,
    }
    let text = "<?xml version='1.0' encoding='ISO-8859-1'?><!DOCTYPE r [<!ENTITY e SYSTEM \
        'other.txt'>]><r>\
                <book><author>é</author><year/></book><book><author>a</author><year>1</year><author>b &amp; c</author></book><book><author>&e;</author></book></r>";
    let place = Place::memory();
    let (books, skips) = read_all(XmlReader::<Book>::new(
        place.write("in.xml", text.chars().map(|c| c as u8).collect::<Vec<u8>>()),
        "book",
    ))
    .unwrap();
    assert_eq!(
        format!("{books:?}"),
        r#"[Book { author: ["é"], year: None }, Book { author: ["a", "b & c"], year: Some(1) }]"#
    );
    assert_has(&skips[0].error, &["&e;"]);
}

#[test]
fn any_json_that_serde_json_writes_is_read_back() {
    fn value(rng: &mut fastrand::Rng, depth: u8) -> serde_json::Value {
        let text = |rng: &mut fastrand::Rng| {
            (0..rng.usize(..9))
                .map(|_| {
                    rng.choice(["a", "\"", "\\", "]", "}", ",", "\n", "語", "["])
                        .unwrap()
                })
                .collect::<String>()
        };
        match rng.u8(..if depth < 4 { 7 } else { 5 }) {
            0 => serde_json::Value::Null,
            1 => rng.bool().into(),
            2 => rng.i64(..).into(),
            3 => (rng.f64() * 1e9).into(),
            4 => text(rng).into(),
            5 => (0..rng.usize(..5)).map(|_| value(rng, depth + 1)).collect(),
            _ => serde_json::Value::Object(
                (0..rng.usize(..5))
                    .map(|_| (text(rng), value(rng, depth + 1)))
                    .collect(),
            ),
        }
    }
    let place = Place::memory();
    for seed in 0..40 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let values: Vec<_> = (0..if seed < 2 { 6000 } else { seed })
            .map(|_| value(&mut rng, 0))
            .collect();
        let text = if seed % 2 == 0 {
            serde_json::to_string(&values)
        } else {
            serde_json::to_string_pretty(&values)
        }
        .unwrap();
        assert_eq!(
            read_all(JsonReader::<serde_json::Value>::new(
                place.write("in.json", text)
            ))
            .unwrap()
            .0,
            values,
            "seed {seed}"
        );
    }
}
