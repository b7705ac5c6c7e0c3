//! Which rows are records, and that the others are counted.

use std::collections::BTreeMap;

use batch_runtime::prelude::*;
use serde::Deserialize;

use super::{One, assert_items, column, file, load, plain, refused};
use crate::support::{assert_has, case};

type Map = BTreeMap<String, String>;
type Pair = (Option<String>, Option<String>);

#[test]
fn a_map_never_takes_data_for_its_header() {
    assert_items(
        &load::<Map>(case("map_blank_header.csv"), plain),
        r#"[{"column 2": "", "name": "ab"}, {"column 2": "x", "name": "cd"}, {"column 2": "", "name": "ef"}]"#,
    );
    let lists = case("map_one_column.csv");
    assert_has(refused::<Map>(&lists, plain), &[".title_lines(0)"]);
    assert_items(
        &load::<Map>(&lists, |csv| csv.title_lines(0)),
        r#"[{"tags": "a;b"}, {"tags": "c;d"}, {"tags": "e;f"}]"#,
    );
    for text in [
        "name,\ncd,x\nef,y\n",
        "kg\n1,5\n2,5\n",
        "a,,\n1,x,y\n2,z,w\n",
    ] {
        assert_has(refused::<Map>(file(text), plain), &[".title_lines("]);
    }
    for title in ["Report\n", "Report;\n", "Report;\n;\n"] {
        let outcome = load::<Map>(file(format!("{title}a;b\nx;1\n")), plain);
        assert_items(&outcome, r#"[{"a": "x", "b": "1"}]"#);
        assert_eq!(outcome.step.ignored["title row"], 1);
    }
}

#[test]
fn data_above_the_header_is_refused() {
    #[derive(Debug, Clone, PartialEq, Deserialize)]
    struct Note {
        id: u8,
        name: String,
        note: Option<String>,
    }
    let hint = &["may be data", ".title_lines("];
    assert_has(refused::<Note>(case("data_above_header.csv"), plain), hint);
    assert_has(refused::<One<u8>>(file("1\nv\n2\n"), plain), hint);
    let titled = file("2026,,\nBy,Ann,\nid,name,note\n3,c,x\n");
    assert_eq!(load::<Note>(titled, plain).ignored(), [("title row", 2)]);
}

#[test]
fn every_row_that_is_no_record_is_counted() {
    let text = "sep=;\nReport\n\n#a\nv;w\n1;x\n;\nV;W\n#b\n2;y\n\nTotal;2\n\n\u{1a}";
    let outcome = load::<One<u8>>(file(text), |csv| csv.comment('#').trailer_rows(1));
    assert_items(&outcome, "[One { v: 1 }, One { v: 2 }]");
    assert_eq!(
        outcome.ignored(),
        [
            ("comment", 2),
            ("empty row", 4),
            ("end-of-file mark", 1),
            ("repeated header", 1),
            ("sep= line", 1),
            ("title row", 1),
            ("trailer row", 1)
        ]
    );
}

#[test]
fn a_row_that_equals_the_header_is_counted_or_kept() {
    let outcome = load::<Pair>(case("equals_header.csv"), plain);
    assert_eq!(outcome.items.len(), 2);
    assert_eq!(outcome.ignored(), [("repeated header", 1)]);
    let kept = load::<Pair>(case("equals_header.csv"), CsvReader::keep_repeated_headers);
    assert_eq!(
        kept.items[1],
        (Some("source".into()), Some("target".into()))
    );
    assert_eq!(kept.ignored(), []);
}

#[test]
fn empty_rows_are_counted_or_kept() {
    let outcome = load::<Pair>(case("all_null_row.csv"), plain);
    assert_eq!(outcome.ignored(), [("empty row", 2)]);
    assert_items(
        &load::<Pair>(case("all_null_row.csv"), CsvReader::keep_empty_rows),
        r#"[(Some("x"), Some("y")), (None, None), (None, None), (Some("z"), Some("w"))]"#,
    );
    let one_column = case("one_column_null.csv");
    assert_eq!(
        load::<Option<u8>>(&one_column, plain).ignored(),
        [("empty row", 1)]
    );
    let kept = load::<Option<u8>>(&one_column, CsvReader::keep_empty_rows);
    assert_eq!(kept.items, [Some(1), None, Some(3)]);
}

#[test]
fn a_repeated_header_is_known_in_any_spelling() {
    let outcome = load::<(String, String)>(case("joined_quoted_header.csv"), plain);
    assert_items(&outcome, r#"[("A", "x"), ("B", "y"), ("C", "z")]"#);
    assert_eq!(outcome.ignored(), [("repeated header", 2)]);
    assert_eq!(
        column::<String>(case("joined_one_column.csv"), plain),
        "a@x.test b@x.test"
    );
    let marked = file("v,due_on\na,x\n\u{feff}\"v\", Due On\nv,v\nv,y\n");
    assert_eq!(column::<String>(marked, plain), "a v v");
}

#[test]
fn a_repeated_header_in_another_order_is_refused() {
    let hint = &["line 3", "another order"];
    assert_has(
        refused::<(u8, u8, u8)>(case("joined_reordered.csv"), plain),
        hint,
    );
    let renamed = file("id,debit,credit\n1,10,0\nid,credit,fee\n2,0,20\n");
    assert_has(refused::<(u8, u8, u8)>(renamed, plain), hint);
}

#[test]
fn ctrl_z_ends_a_file() {
    let outcome = load::<(u8, String)>(case("ctrl_z.csv"), plain);
    assert_items(&outcome, r#"[(1, "x")]"#);
    for text in [
        "a,b\n1,x\u{1a}",
        "a,b\n1,\"x\"\u{1a}\u{1a}",
        "a,b\n1,x\n\u{1a}\r\n",
    ] {
        let outcome = load::<(u8, String)>(file(text), plain);
        assert_items(&outcome, r#"[(1, "x")]"#);
        assert_eq!(outcome.ignored(), [("end-of-file mark", 1)]);
    }
}

#[test]
fn a_map_loses_no_column_for_lack_of_a_name() {
    assert_items(
        &load::<Map>(file(",a,\n0,x,\n"), plain),
        r#"[{"a": "x", "column 1": "0"}]"#,
    );
    let late = format!("a,,b\n{}1,late,2\n", "1,,2\n".repeat(40_000));
    let test = batch_runtime::testing::TestJob::new().unwrap();
    let late = file(late);
    let step = ChunkStep::new("read", batch_runtime::pass_through::<Map>()).chunk(10_000);
    let error = test
        .run_step(step.read(CsvReader::new(&late)).write(Discard))
        .unwrap_err();
    assert_has(error, &["column 2 has a value but no name"]);
    for title in ["Account,DE123,", "Report,North,Draft"] {
        let text = format!("{title}\nid,amount,note\n1,2.50,a\n");
        assert_has(refused::<Map>(file(text), plain), &[".title_lines(1)"]);
    }
}
