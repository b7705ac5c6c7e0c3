//! CSV as people save and type it.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use batch_runtime::testing::{Collector, TestJob};
use batch_runtime::{pass_through, prelude::*};
use jiff::civil::{Date, DateTime, date};
use rust_decimal::Decimal;
use serde::{Deserialize, de::DeserializeOwned};

use crate::support::hooked::Hooked;
use crate::support::{assert_has, wait_for};

#[derive(Debug, Clone, PartialEq, Deserialize)]
struct Book {
    book_id: i64,
    title: String,
    price: f64,
}

/// The items, and each skip as `line: error`.
type Outcome<T> = Result<(Vec<T>, Vec<String>)>;

fn read_with<T: DeserializeOwned + Clone + Send + 'static>(
    bytes: impl AsRef<[u8]>,
    options: fn(CsvReader<T>) -> CsvReader<T>,
) -> Outcome<T> {
    let test = TestJob::new()?;
    let items = Collector::new();
    std::fs::write(test.path("in.csv"), bytes)?;
    let step = ChunkStep::new("read", pass_through())
        .skip(Errors::any())
        .skip_limit(SkipLimit::Unlimited);
    test.run_step(
        step.read(options(CsvReader::new(test.path("in.csv"))))
            .write(items.clone()),
    )?;
    Ok((
        items.items(),
        test.skips()?
            .iter()
            .map(|skip| format!("{}: {}", skip.line.unwrap(), skip.error))
            .collect(),
    ))
}

fn read(bytes: impl AsRef<[u8]>) -> Outcome<Book> {
    read_with(bytes, |reader| reader)
}

fn clean() -> (Vec<Book>, Vec<String>) {
    (
        vec![
            Book {
                book_id: 1,
                title: "Café; \"A\"".into(),
                price: 1.5,
            },
            Book {
                book_id: 2008,
                title: " b, c ".into(),
                price: 1200.0,
            },
        ],
        vec![],
    )
}

const CLEAN: &str = "book_id,title,price\n1,\"Café; \"\"A\"\"\",1.5\n2008,\" b, c \",1200\n";

/// The loop decodes the first two chunks, and the reading thread one that it reads further ahead.
#[test]
fn a_slow_step_and_a_fast_one_get_the_same_items_and_skips() {
    let row = |id: u64| match id % 7 {
        2 => format!("{id},too,many,fields\n"),
        3 | 6 => format!("{id},a,cheap\n"),
        _ => format!("{id},a,1\n"),
    };
    let (good, bad): (Vec<u64>, Vec<u64>) = (1..=200).partition(|id| !matches!(id % 7, 2 | 3 | 6));
    for lead in [0, 2] {
        let test = TestJob::new().unwrap();
        let ids = Collector::new();
        std::fs::write(
            test.path("in.csv"),
            format!(
                "book_id,title,price\n{}",
                String::from_iter((1..=200).map(row))
            ),
        )
        .unwrap();
        let reading = AtomicUsize::new(0);
        let reader = Hooked::new(CsvReader::new(test.path("in.csv")), |chunk| {
            reading.store(chunk, SeqCst)
        });
        let pause = batch_runtime::by_value(|book: Book, _| {
            wait_for(|| (reading.load(SeqCst) >= lead).then_some(()));
            Ok(Some(book.book_id as u64))
        });
        let step = ChunkStep::new("read", pause)
            .chunk(10)
            .skip(Errors::any())
            .skip_limit(SkipLimit::Unlimited);
        test.run_step(step.read(reader).write(ids.clone())).unwrap();
        let skips = Vec::from_iter(
            test.skips()
                .unwrap()
                .into_iter()
                .map(|skip| (skip.record, skip.original.unwrap())),
        );
        assert_eq!(
            (ids.items(), skips),
            (
                good.clone(),
                Vec::from_iter(bad.iter().map(|&id| (id, row(id).into_bytes())))
            )
        );
    }
}

#[test]
fn ordinary_variations_give_the_clean_result() {
    let utf16 = |bytes: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{CLEAN}")
            .encode_utf16()
            .flat_map(bytes)
            .collect::<Vec<u8>>()
    };
    let texts = [
        CLEAN.to_owned(),
        CLEAN.trim_end().to_owned(),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', "\n\n,,\n  \n"),
        CLEAN.replace('\n', ",\n"),
        format!("\u{feff}{CLEAN}"),
        format!("Price list,,\nExported,2027-01-02,\n\n{CLEAN}"),
        CLEAN.replace("2008,", "book_id,title,price\n2008,"),
        CLEAN.replace("book_id,title,price", " Book ID ,TITLE,Price"),
        CLEAN
            .replace("2008,", " 02008.0 ,")
            .replace("1200", "\"1,200.00\""),
        "book_id, title, price\n1, \"Café; \"\"A\"\"\", 1.5\n2008, \" b, c \", 1200\n".to_owned(),
        "price\textra\ttitle\tbookId\n1.5\t\tCafé; \"A\"\t1\n1200\tx\t b, c \t2008\n".to_owned(),
        "book_id|title|price\n1|Café; \"A\"|+1.5\n2008| b, c |1.2e3\n".to_owned(),
        "book_id;title;price\n1;\"Café; \"\"A\"\"\";1,500\n2008; b, c ;1.200,00\n".to_owned(),
        "sep=^\nbook_id^title^price\n1^Café; \"A\"^1.5\n2008^ b, c ^1200\n".to_owned(),
    ];
    for bytes in texts
        .map(String::into_bytes)
        .into_iter()
        .chain([utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)])
    {
        assert_eq!(
            read(&bytes).unwrap(),
            clean(),
            "{}",
            String::from_utf8_lossy(&bytes)
        );
    }
}

#[test]
fn options_settle_the_rest() {
    let body = CLEAN.split_once('\n').unwrap().1;
    assert_eq!(
        read_with(body, |reader| reader.no_header()).unwrap(),
        clean()
    );
    assert_eq!(
        read_with(body, |reader| reader
            .column_names(["Book ID", "title", "price"]))
        .unwrap(),
        clean()
    );
    assert_eq!(
        read_with(format!("# a,b,c\n{CLEAN}#\"\n"), |reader| reader
            .comment('#'))
        .unwrap(),
        clean()
    );
    assert_eq!(
        read_with(format!("a,b,c\n{CLEAN}Total,,1201.5\n\nEnd\n"), |reader| {
            reader.title_lines(1).trailer_rows(2)
        })
        .unwrap(),
        clean()
    );
    assert_eq!(
        read_with(CLEAN.replace("price", "cost"), |reader| reader
            .column("price", 3))
        .unwrap(),
        clean()
    );
    assert_eq!(
        read_with(
            "book_id:title:price\n1:'Café; \"A\"':1,5\n2008: b, c :1.200\n",
            |reader| reader.separator(':').quote('\'').decimal_mark(',')
        )
        .unwrap(),
        clean()
    );
    let legacy: Vec<u8> = CLEAN.chars().map(|c| c as u8).collect();
    assert_eq!(
        read_with(&legacy, |reader| reader.encoding("windows-1252")).unwrap(),
        clean()
    );
    assert_has(
        read(&legacy).unwrap_err(),
        &["in.csv", "line 2 is not valid UTF-8", ".encoding("],
    );
}

#[test]
fn a_fault_of_the_whole_file_is_never_skipped() {
    for (text, parts) in [
        ("book_id:title:price\n1:a:2\n", &["separator"][..]),
        (
            "book_id,title\n1,a\n",
            &["no column `price`", "`book_id`, `title`"],
        ),
        (
            "book_id,title,price,price\n1,a,2,3\n",
            &["`price` appears twice", ".column(\"price\", 3)"],
        ),
        ("1,a,2\n2,b,3\n", &[".no_header()"]),
        (
            "1,a,2\nbook_id,title,price\n2,b,3\n",
            &["may be data", ".title_lines("],
        ),
        ("", &["empty"]),
        (
            "book_id,title,price\n1,a,\"1,234\"\n",
            &["line 2", "column `price` holds \"1,234\"", ".decimal_mark("],
        ),
        (
            "book_id,title,price\n1.000,a,1\n",
            &["column `book_id`", "1.000 or 1000"],
        ),
        (
            "book_id,title,price\n1,a,2\n2,\"open,3\n3,c,4\n",
            &["line 3", "not closed"],
        ),
        (
            "book_id,title,price\n1,\"open,3\n2,b,4\n3,\"c\",4\n4,d,5\n",
            &["line 2", "not closed"],
        ),
    ] {
        assert_has(read(text).unwrap_err(), parts);
    }
    let endless = format!("book_id,title,price\n1,\"{}", "x\n".repeat(200_000));
    assert_has(
        read_with::<Book>(endless, |reader| reader.max_record_size(1000)).unwrap_err(),
        &["line 2", "longer than 1000 bytes", ".max_record_size("],
    );
}

#[test]
fn a_bad_row_costs_only_itself_and_is_found_by_its_line() {
    let text = "title,book_id,price\r\n#1 5\" \
        disk,1,2\r\n\"two\r\nlines\",2,x\r\nshort,3\r\nSmith, \
        J,4,1\r\n\"a\"b,5,1\r\nhalf,6.5,1\r\nisbn,9.78E+12,1\r\nlast,7,1";
    let (books, skips) = read(text).unwrap();
    assert_eq!(
        books
            .iter()
            .map(|book| book.title.as_str())
            .collect::<Vec<_>>(),
        ["#1 5\" disk", "last"]
    );
    let expected = [
        "3: column `price` holds \"x\": not a number",
        "5: the row has 2 fields",
        "6: the row has 4",
        "7: text follows",
        "8: column `book_id`",
        "9: column `book_id`",
    ];
    assert!(
        skips.len() == 6
            && skips
                .iter()
                .zip(expected)
                .all(|(skip, start)| skip.starts_with(start)),
        "{skips:#?}"
    );
}

#[test]
fn an_optional_field_needs_its_column_unless_excused() {
    #[derive(Debug, Clone, PartialEq, Deserialize)]
    struct Loose {
        id: u8,
        #[serde(alias = "remark")]
        note: Option<String>,
        #[serde(default)]
        count: u8,
    }
    let loose = |id, note: Option<&str>| Loose {
        id,
        note: note.map(str::to_owned),
        count: 0,
    };
    assert_eq!(
        read_with::<Loose>("id,remark\n1, \n2,\n3,NULL\n", |reader| reader
            .nulls(["NULL"]))
        .unwrap()
        .0,
        [loose(1, Some(" ")), loose(2, None), loose(3, None)]
    );
    assert_has(
        read_with::<Loose>("id,ntoe\n1,a\n", |reader| reader).unwrap_err(),
        &["no column `note`", ".optional_columns("],
    );
    assert_eq!(
        read_with::<Loose>("id\n1\n", |reader| reader.optional_columns("note"))
            .unwrap()
            .0,
        [loose(1, None)]
    );
}

#[test]
fn maps_take_every_column() {
    let (rows, _) =
        read_with::<BTreeMap<String, String>>("Report\n\na;b\n1,5;007\n2;x\n", |reader| reader)
            .unwrap();
    assert_eq!(
        format!("{rows:?}"),
        r#"[{"a": "1,5", "b": "007"}, {"a": "2", "b": "x"}]"#
    );
}

#[derive(Debug, Clone, Deserialize)]
struct One<T> {
    value: T,
}

fn values<T: DeserializeOwned + Clone + Send + 'static>(texts: &[&str]) -> Result<Vec<T>> {
    let rows: String = texts.iter().map(|text| format!("\"{text}\"\n")).collect();
    Ok(
        read_with::<One<T>>(format!("value\n{rows}"), |reader| reader)?
            .0
            .into_iter()
            .map(|one| one.value)
            .collect(),
    )
}

#[test]
fn dates_booleans_and_decimals_are_read_in_their_usual_spellings() {
    let days = [
        "2026-04-13",
        "2026/4/13",
        "20260413",
        "13.04.2026",
        "13/04/2026",
        "13/4/2026",
        "13-Apr-2026",
        "Monday, April 13th, 2026",
        "2026-04-13 00:00:00",
    ];
    assert_eq!(values::<Date>(&days).unwrap(), [date(2026, 4, 13); 9]);
    assert_eq!(
        values::<DateTime>(&[
            "2026-04-13T14:05",
            "4/13/2026 2:05 PM",
            "13.04.2026 14:05:00"
        ])
        .unwrap(),
        [date(2026, 4, 13).at(14, 5, 0, 0); 3]
    );
    assert_eq!(values::<Date>(&["2026-02-30", "soon", ""]).unwrap(), []);
    assert_has(
        values::<Date>(&["03/04/2026"]).unwrap_err(),
        &["2026-04-03 or 2026-03-04", ".date_format(\"%d/%m/%Y\")"],
    );
    assert_has(values::<Date>(&["13/04/26"]).unwrap_err(), &["two digits"]);
    assert_eq!(
        read_with::<One<Date>>("value\n03/04/2026\n", |reader| reader
            .date_format("%d/%m/%Y"))
        .unwrap()
        .0[0]
            .value,
        date(2026, 4, 3)
    );

    assert_eq!(
        values::<bool>(&["TRUE", "yes", " Y", "1", "False", "no", "0", "maybe"]).unwrap(),
        [true, true, true, true, false, false, false]
    );
    let decimals = values::<Decimal>(&[
        "12.50",
        "(12.50)",
        "1 234,50",
        "12,34,567.0",
        "0.1234567890123456789012345678",
        "0.12345678901234567890123456789",
        "1,2,3",
    ])
    .unwrap();
    assert_eq!(
        format!("{decimals:?}"),
        "[12.50, -12.50, 1234.50, 1234567.0, 0.1234567890123456789012345678]"
    );
}

#[test]
fn any_rows_that_the_csv_crate_writes_are_read_back() {
    for seed in 0..200 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let terminator = rng
            .choice([csv::Terminator::CRLF, csv::Terminator::Any(b'\n')])
            .unwrap();
        let style = rng
            .choice([csv::QuoteStyle::Necessary, csv::QuoteStyle::Always])
            .unwrap();
        let mut file = csv::WriterBuilder::new()
            .delimiter(rng.choice(*b",;\t|").unwrap())
            .terminator(terminator)
            .quote_style(style)
            .from_writer(Vec::new());
        // Some files are long enough for records to straddle the reader's buffer.
        let (count, longest) = if seed % 20 == 0 {
            (300, 3000)
        } else {
            (rng.i64(0..30), 12)
        };
        let mut title = || {
            (0..rng.usize(..longest))
                .map(|_| {
                    rng.choice([
                        "a", "é", "語", " ", "\"", ",", ";", "\t", "|", "\n", "\r\n", "\r", "#",
                    ])
                    .unwrap()
                })
                .collect()
        };
        let books: Vec<Book> = (0..count)
            .map(|book_id| Book {
                book_id,
                title: title(),
                price: book_id as f64 / 4.0,
            })
            .collect();
        file.write_record(["title", "book_id", "price"]).unwrap();
        books.iter().for_each(|book| {
            file.write_record([
                &book.title,
                &book.book_id.to_string(),
                &book.price.to_string(),
            ])
            .unwrap()
        });
        assert_eq!(
            read(file.into_inner().unwrap()).unwrap(),
            (books, vec![]),
            "seed {seed}"
        );
    }
}

#[test]
fn no_text_makes_the_readers_of_numbers_and_dates_panic_or_disagree_with_rust() {
    let mut rng = fastrand::Rng::with_seed(3);
    let pieces = [
        "0", "1", "12", "2026", "999", "-", "+", ".", ",", "/", ":", " ", "e", "T", "(", ")", "é",
        "Apr", "PM",
    ];
    let mut agreed = 0;
    for _ in 0..250 {
        let text: String = (0..rng.usize(1..5))
            .map(|_| rng.choice(pieces).unwrap())
            .collect();
        for error in [
            values::<DateTime>(&[&text]).err(),
            values::<Decimal>(&[&text]).err(),
            values::<i64>(&[&text]).err(),
        ]
        .into_iter()
        .flatten()
        {
            assert_has(error, &["say"]);
        }
        if let Ok(number) = text.parse::<f64>() {
            assert_eq!(values::<f64>(&[&text]).unwrap(), [number]);
            agreed += 1;
        }
    }
    assert!(agreed > 10);
}

#[test]
fn a_decimal_comma_anywhere_puts_numbers_like_1_200_in_doubt() {
    assert_has(
        read("book_id,title,price\n1,a,\"1.200,50\"\n2,b,1.200\n").unwrap_err(),
        &[".decimal_mark("],
    );
    let late = format!(
        "book_id;title;price\n1;a;1.200\n{}2;b;2,5\n",
        "1;a;1\n".repeat(200)
    );
    assert_has(read(late).unwrap_err(), &["line 203", ".decimal_mark("]);
    assert_eq!(
        read(format!(
            "book_id;title;price\n{}2;b;2,5\n",
            "1;a;1\n".repeat(200)
        ))
        .unwrap()
        .0[200]
            .price,
        2.5
    );
}

#[test]
fn a_header_whose_first_column_has_no_name_is_no_title() {
    let (rows, _) =
        read_with::<BTreeMap<String, u8>>(",price\n0,5\n1,6\n", |reader| reader).unwrap();
    assert_eq!(
        format!("{rows:?}"),
        r#"[{"column 1": 0, "price": 5}, {"column 1": 1, "price": 6}]"#
    );
}
