use std::fs;

use batch_runtime::pass_through;
use batch_runtime::prelude::*;
use batch_runtime::testing::TestJob;
use jiff::civil::Date;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use crate::support::{assert_has, case, file_in, read, refusal};
use crate::typed_output::{awkward, write};

#[test]
fn a_last_record_that_is_cut_off_is_refused() {
    let layout = || {
        Layout::new()
            .number("cents", 6)
            .text("account", 10)
            .text("code", 4)
    };
    type Item = (u32, String, Option<String>);
    let cut = read(|| FixedWidthReader::<Item>::new(case("cut_off.txt"), layout()));
    assert_eq!(cut.items.len(), 1);
    assert_has(&cut.skips[0].error, &["cut short"]);

    let test = TestJob::new().unwrap();
    let path = file_in(
        &test,
        "in",
        "009900DE123\n009900DE123     0100 \n009900DE123     0100",
    );
    assert_eq!(
        read(|| FixedWidthReader::<Item>::new(&path, layout()))
            .items
            .len(),
        3
    );
    let exact = read(|| FixedWidthReader::<Item>::new(&path, layout()).exact_length());
    assert_has(&exact.skips[0].error, &["11 characters", "20"]);
    assert_has(&exact.skips[1].error, &["21 characters"]);
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
enum Line {
    Title { text: String },
    Trailer { count: u8 },
}

#[test]
fn the_longest_tag_wins_and_other_lines_are_counted() {
    let layouts = || {
        [
            Layout::tagged("T").variant("Title").text("text", 3),
            Layout::tagged("TR").variant("Trailer").number("count", 2),
            Layout::tagged("TX").ignore(),
        ]
    };
    let test = TestJob::new().unwrap();
    let path = file_in(&test, "in", "top\nTabc\n\nTX..\nTR01\nend\n\n");
    let lines = read(|| {
        FixedWidthReader::<Line>::new(&path, layouts())
            .header_lines(1)
            .trailer_lines(1)
    });
    let title = |text: &str| Line::Title { text: text.into() };
    assert_eq!(lines.items, [title("abc"), Line::Trailer { count: 1 }]);
    assert_eq!(
        lines.ignored(),
        [
            ("empty row", 2),
            ("header line", 1),
            ("record of type TX", 1),
            ("trailer line", 1)
        ]
    );
    let refused = write(&test, &[title("R01"), title("a")], || {
        FixedWidthWriter::new(&path, layouts())
    });
    assert_has(&refused.unwrap()[0], &["type TR"]);
}

#[test]
fn widths_can_be_in_bytes() {
    let layout = || Layout::new().text("name", 4).number("n", 1);
    let test = TestJob::new().unwrap();
    let path = file_in(&test, "in", "né 1\nabcé\n");
    let utf8 = read(|| FixedWidthReader::<(String, u8)>::new(&path, layout()).by_bytes());
    assert_eq!(utf8.items, [("né".to_owned(), 1)]);
    assert_has(&utf8.skips[0].error, &["inside a character"]);
    let path = file_in(&test, "in", b"\x89\x7e  2\n");
    let reader = || FixedWidthReader::<(String, u8)>::new(&path, layout()).by_bytes();
    assert_eq!(
        read(|| reader().encoding("shift_jis")).items,
        [("円".to_owned(), 2)]
    );
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Payment {
    name: String,
    amount: Decimal,
    days: i32,
}

#[test]
fn a_mainframe_file_is_read_written_and_rejected_byte_for_byte() {
    let layout = || {
        Layout::tagged("D")
            .text("name", 3)
            .packed("amount", 3, 2)
            .overpunch("days", 2, 0)
    };
    let header = b"\xc8\xc4\xd9\x40\x40\x40\x40\x40\x40";
    let good = b"\xc4\xc1\x82\x40\x00\x25\x0d\xf1\xd0\xc4\xe9\x40\x40\x15\x00\x0c\xf0\xc7";
    let bad = b"\xc4\xc1\x40\x40\x00\xff\x0c\xf1\xd0";
    let test = TestJob::new().unwrap();
    let path = file_in(&test, "in", [&header[..], bad, good, bad, header].concat());
    let plain = || FixedWidthReader::<Payment>::new(&path, layout()).encoding("ibm037");
    let reader = || plain().no_line_ends().header_lines(1).trailer_lines(1);
    let payment = |name: &str, cents, days| Payment {
        name: name.into(),
        amount: Decimal::new(cents, 2),
        days,
    };
    let payments = read(reader);
    assert_eq!(
        payments.items,
        [payment("Ab", -250, -10), payment("Z", 15000, 7)]
    );
    assert_eq!(
        payments.ignored(),
        [("header line", 1), ("trailer line", 1)]
    );
    assert_has(&payments.skips[0].error, &["00FF0C", "packed"]);
    assert_has(refusal(plain), &[".no_line_ends()"]);

    let writer = FixedWidthWriter::new(test.path("out"), layout())
        .encoding("ibm037")
        .no_line_ends();
    let step = ChunkStep::new("copy", pass_through())
        .skip(Errors::of::<ParseError>())
        .skip_limit(2)
        .reject_file(test.path("rejects"));
    test.run_step(step.read(reader()).write(writer)).unwrap();
    assert_eq!(fs::read(test.path("out")).unwrap(), good);
    assert_eq!(
        fs::read(test.path("rejects")).unwrap(),
        [&header[..], bad, bad].concat()
    );
}

#[test]
fn records_without_line_ends_must_fit_the_file() {
    let test = TestJob::new().unwrap();
    let reader = |text: &str| {
        FixedWidthReader::<String>::new(file_in(&test, "in", text), Layout::new().text("v", 3))
            .no_line_ends()
    };
    let whole = read(|| reader("abcde \r\n"));
    assert_eq!(
        (whole.items, whole.skips.len()),
        (vec!["abc".into(), "de".into()], 0)
    );
    assert_has(&read(|| reader("abcde")).skips[0].error, &["2 of 3 bytes"]);
    assert_has(refusal(|| reader("abc\ndef\n")), &["line end"]);
}

#[test]
fn what_is_written_is_read_back() {
    #[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
    struct Item {
        text: Option<String>,
        int: Option<i64>,
        wide: Option<i128>,
        price: Option<Decimal>,
        day: Option<Date>,
    }
    for (seed, encoding, has_lines) in [
        (0, "utf-8", true),
        (1, "utf-16", true),
        (2, "ibm1141", false),
        (3, "utf-8", false),
    ] {
        let items = awkward(seed, 80).into_iter().map(|item| Item {
            // Spaces at the end are padding.
            text: item
                .text
                .map(|text| text.trim_end_matches(' ').to_owned())
                .filter(|text| !text.is_empty()),
            int: item.int,
            wide: item.wide,
            price: item.price.map(|price| price.round_dp(4)),
            day: item.day,
        });
        let mut items: Vec<_> = items.collect();
        let layout = || {
            let start = Layout::new()
                .number("int", 20)
                .text("text", 40)
                .date("day", "%Y%m%d");
            match has_lines {
                true => start
                    .overpunch("wide", 38, 0)
                    .implied_decimal("price", 24, 4),
                false => start.packed("wide", 20, 0).overpunch("price", 24, 4),
            }
        };
        let test = TestJob::new().unwrap();
        let path = test.path("out");
        let writer = || FixedWidthWriter::new(&path, layout()).encoding(encoding);
        let refused = write(&test, &items, || {
            if has_lines {
                writer()
            } else {
                writer().no_line_ends()
            }
        });
        let count = items.len();
        let is_unfit =
            |c| matches!(c, '\n' | '\r') || (encoding == "ibm1141" && (c > 'ÿ' || c == '\u{85}'));
        items.retain(|item| {
            !item
                .text
                .as_ref()
                .is_some_and(|text| text.contains(is_unfit))
        });
        assert_eq!(refused.unwrap().len(), count - items.len());
        let reader = || {
            FixedWidthReader::<Item>::new(&path, layout())
                .encoding(encoding)
                .keep_empty_rows()
                .exact_length()
        };
        assert_eq!(
            read(|| if has_lines {
                reader()
            } else {
                reader().no_line_ends()
            })
            .items,
            items
        );
    }
}
