//! Quotes, escapes, separators and types of record.

use batch_runtime::prelude::*;
use serde::Deserialize;

use super::{One, assert_items, column, file, load, plain, refused};
use crate::support::{assert_has, case};

type Texts = (String, String);

#[test]
fn spaces_before_a_quoted_field_are_padding() {
    assert_items(
        &load::<Texts>(case("space_quote.csv"), plain),
        r#"[("1", "Ann")]"#,
    );
    assert_items(
        &load::<Texts>(
            file("a,b\n1,  \"x, y\" \n2, \"big\" one\n3, \"open\n"),
            plain,
        ),
        r#"[("1", "x, y"), ("2", " \"big\" one"), ("3", " \"open")]"#,
    );
}

#[test]
fn an_escape_makes_text_of_special_characters() {
    let escaped = |csv: CsvReader<One<String>>| csv.escape('\\');
    assert_eq!(column(case("backslash.csv"), escaped), r#"say "hi" now ok"#);
    let skips = load::<One<String>>(case("backslash.csv"), plain).skips;
    assert_has(&skips[0].error, &[r".escape('\\')"]);
    let text = "v,w\na\\,b,\nC:\\temp,\n\"c\\\\\",\n\"d\"\"\",\ne\\\nf,\n";
    assert_eq!(column(file(text), escaped), "a,b C:\\temp c\\ d\" e\nf");
}

#[test]
fn a_separator_may_be_long_and_fields_trimmed() {
    assert_items(
        &load::<Texts>(file("a||b\nx|y||\"p||q\"\n||z\n"), |csv| {
            csv.separator("||")
        }),
        r#"[("x|y", "p||q"), ("", "z")]"#,
    );
    assert_items(
        &load::<Texts>(file("a¦b\n x\t¦ \" © \"\n"), |csv| {
            csv.separator('¦').trim()
        }),
        r#"[("x", " © ")]"#,
    );
    assert_has(
        refused::<Texts>(file("a,b\n"), |csv| csv.separator("")),
        &["separator"],
    );
}

#[test]
fn quoted_values_can_be_text_as_in_postgres() {
    let outcome = load::<(u8, Option<String>)>(case("quoted_empty.csv"), |csv| {
        csv.nulls(["NULL"]).quoted_as_text()
    });
    assert_items(&outcome, r#"[(1, Some("")), (2, None), (3, Some("NULL"))]"#);
}

#[test]
fn postgres_text_format() {
    let text = "1\t\\N\n2\t\n3\t\\\\N\n4\t\"a\\tb\\nc\n\\.\n";
    let outcome = load::<(u8, Option<String>)>(file(text), |csv| csv.postgres_text().no_header());
    assert_items(
        &outcome,
        r#"[(1, None), (2, Some("")), (3, Some("\\N")), (4, Some("\"a\tb\nc"))]"#,
    );
    assert_eq!(outcome.ignored(), [("end-of-file mark", 1)]);
}

#[test]
fn tagged_rows_fill_an_enum() {
    #[derive(Debug, Clone, PartialEq, Deserialize)]
    enum Line {
        Payment {
            #[serde(alias = "iban")]
            account: String,
            amount: f64,
        },
        Note(One<String>),
        Total(u8, f64),
    }
    let bank = file("H;2026;x;y\nD;a;1,5\nN;hi\nX;1\nD;b\nD;c;2;3\nT;1;1,5\n");
    let outcome = load::<Line>(&bank, |csv| {
        let csv = csv.ignore_tag("H").variant("D", "Payment");
        csv.variant("N", "Note").variant("T", "Total")
    });
    assert_eq!(
        format!("{:?}", outcome.items),
        r#"[Payment { account: "a", amount: 1.5 }, Note(One { v: "hi" }), Total(1, 1.5)]"#
    );
    assert_eq!(outcome.skips.len(), 3);
    assert_eq!(outcome.ignored(), [("row with an ignored tag", 1)]);
    assert_has(
        refused::<Line>(&bank, |csv| csv.variant("D", "Paid")),
        &["variant `Paid`"],
    );
}
