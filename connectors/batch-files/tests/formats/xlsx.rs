//! Workbooks as people make them, and those that we write.

use std::fmt::Debug;
use std::path::{Path, PathBuf};

use batch_runtime::connector::Value;
use batch_runtime::testing::TestJob;
use batch_runtime::{Row, pass_through, prelude::*};
use jiff::civil::{Date, date};
use rust_decimal::Decimal;
use rust_xlsxwriter::{Format, Workbook, Worksheet, XlsxError};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::support::{Outcome, assert_has, case, read, refusal};
use crate::typed_output::{Awkward, awkward, write};

fn outcome<T: DeserializeOwned + Debug + Clone + PartialEq + Send + 'static>(
    path: &Path,
) -> Outcome<T> {
    read(|| XlsxReader::<T>::new(path))
}

fn errors<T>(outcome: &Outcome<T>) -> String {
    outcome
        .skips
        .iter()
        .map(|skip| format!("{:?} {}\n", skip.line, skip.error))
        .collect()
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Count {
    id: u8,
    n: u8,
}

mod reading {
    use super::*;

    fn workbook(
        test: &TestJob,
        fill: impl FnOnce(&mut Workbook) -> Result<&mut Worksheet, XlsxError>,
    ) -> PathBuf {
        let mut workbook = Workbook::new();
        fill(&mut workbook).unwrap();
        workbook.save(test.path("in.xlsx")).unwrap();
        test.path("in.xlsx")
    }

    #[test]
    fn a_formula_without_a_result_is_an_error_of_its_row() {
        let rows = outcome::<(u8, Option<u8>)>(&case("formula_row.xlsx"));
        assert_eq!(rows.items, [(1, Some(2)), (3, Some(5))]);
        assert_has(
            errors(&rows),
            &["Some(3)", "`id`", "=A2+1", "no stored result"],
        );

        let cell = outcome::<(u8, u8, Option<u8>)>(&case("formula.xlsx"));
        assert_eq!((cell.items.len(), cell.skips.len()), (0, 1));
    }

    #[test]
    fn an_error_cell_counts_only_where_it_is_read() {
        #[derive(Debug, Clone, PartialEq, Deserialize)]
        struct Id {
            id: u8,
        }
        let path = case("error_cell.xlsx");
        let named = outcome::<(u8, Option<String>)>(&path);
        assert_eq!(named.items, []);
        assert_has(errors(&named), &["#N/A", "#REF!"]);
        assert_eq!(outcome::<Id>(&path).items, [Id { id: 1 }, Id { id: 2 }]);
        let excused = read(|| XlsxReader::<(u8, Option<String>)>::new(&path).nulls(["#N/A"]));
        assert_eq!((excused.items, excused.skips.len()), (vec![(1, None)], 1));
    }

    #[test]
    fn a_decimal_mark_is_for_text_cells() {
        let rows = read(|| {
            XlsxReader::<(u8, Decimal)>::new(case("mark_on_number_cell.xlsx")).decimal_mark(',')
        });
        let kilos: Vec<String> = rows.items.iter().map(|(_, kg)| kg.to_string()).collect();
        assert_eq!(kilos, ["2.5", "1.234", "1.5"]);
    }

    #[test]
    fn a_date_outside_the_calendar_is_an_error() {
        let early = outcome::<(u8, String)>(&case("before_1900.xlsx"));
        assert_eq!(early.items, []);
        assert_has(errors(&early), &["`day`", "-18109"]);

        let test = TestJob::new().unwrap();
        let path = workbook(&test, |book| {
            let day = Format::new().set_num_format("yyyy-mm-dd");
            let sheet = book.add_worksheet().write(0, 0, "day")?;
            sheet.write_column_with_format(1, 0, [2_958_465, 20_260_403], &day)
        });
        let late = outcome::<Date>(&path);
        assert_eq!((late.items, late.skips.len()), (vec![Date::MAX], 1));
    }

    #[test]
    fn a_merged_cell_fills_the_rows_that_it_spans() {
        let north = |n| ("North".to_owned(), n);
        assert_eq!(
            outcome::<(String, u8)>(&case("merged.xlsx")).items,
            [north(1), north(2)]
        );

        let test = TestJob::new().unwrap();
        let path = workbook(&test, |book| {
            let plain = Format::new();
            let sheet = book
                .add_worksheet()
                .merge_range(0, 0, 1, 1, "A title", &plain)?;
            sheet
                .write_row(2, 0, ["name", "region"])?
                .write_column(3, 0, ["a", "b", "c"])?;
            sheet.merge_range(3, 1, 4, 1, "North", &plain)?;
            sheet
                .merge_range(6, 0, 7, 0, "tall", &plain)?
                .merge_range(6, 1, 7, 1, "South", &plain)
        });
        #[derive(Debug, Clone, PartialEq, Deserialize)]
        struct Shop {
            name: String,
            region: String,
        }
        let shops = outcome::<Shop>(&path).items;
        let shops: Vec<_> = shops
            .iter()
            .map(|shop| (&*shop.name, &*shop.region))
            .collect();
        assert_eq!(
            shops,
            [("a", "North"), ("b", "North"), ("c", ""), ("tall", "South")]
        );
    }

    #[test]
    fn a_title_with_a_line_break_is_one_row() {
        let rows = read(|| XlsxReader::<Count>::new(case("title_with_break.xlsx")).title_lines(2));
        assert_eq!(rows.items, [Count { id: 1, n: 2 }]);
        assert_eq!(rows.ignored(), [("title row", 2)]);
    }

    #[test]
    fn another_sheet_is_read_only_if_it_alone_can_be_the_table() {
        assert_eq!(
            outcome::<Count>(&case("second_sheet.xlsx")).items,
            [Count { id: 1, n: 2 }]
        );

        let test = TestJob::new().unwrap();
        for (first, second, message) in [
            (["Cover", ""], ["id", "n"], "Sheet2, Sheet3"),
            (["id", "m"], ["Notes", ""], "no column `n`"),
        ] {
            let path = workbook(&test, |book| {
                book.add_worksheet().write_row(0, 0, first)?;
                book.add_worksheet().write_row(0, 0, second)?;
                book.add_worksheet().write_row(0, 0, ["id", "n"])
            });
            assert_has(
                refusal(|| XlsxReader::<Count>::new(&path)),
                &[message, ".sheet("],
            );
        }
    }

    #[test]
    fn every_row_that_is_no_record_is_counted() {
        let test = TestJob::new().unwrap();
        let path = workbook(&test, |book| {
            let sheet = book.add_worksheet().write(0, 0, "A title")?;
            sheet
                .write_row(2, 0, ["id", "n"])?
                .write_row(3, 0, [1, 2])?
                .write(4, 0, " ")?;
            sheet
                .write_row(6, 0, ["ID", "N"])?
                .write_row(7, 0, [3, 4])?;
            sheet
                .write_row(9, 0, ["sum", "6"])?
                .write_blank(10, 0, &Format::new().set_bold())
        });
        let rows = read(|| XlsxReader::<Count>::new(&path).trailer_rows(1));
        assert_eq!(rows.items, [Count { id: 1, n: 2 }, Count { id: 3, n: 4 }]);
        assert_eq!(
            rows.ignored(),
            [
                ("empty row", 5),
                ("repeated header", 1),
                ("title row", 1),
                ("trailer row", 1)
            ]
        );

        let all = read(|| {
            XlsxReader::<Row>::new(&path)
                .keep_empty_rows()
                .keep_repeated_headers()
        });
        assert_eq!(all.items.len(), 8);
        assert_eq!(all.items[1].get("id"), Some(Value::Text(" ")));
        assert_eq!(all.ignored(), [("empty row", 1), ("title row", 1)]);
    }

    #[test]
    fn a_second_header_in_another_order_is_refused() {
        let test = TestJob::new().unwrap();
        let path = workbook(&test, |book| {
            let sheet = book
                .add_worksheet()
                .write_row(0, 0, ["id", "n"])?
                .write_row(1, 0, [1, 2])?;
            sheet.write_row(2, 0, ["n", "id"])?.write_row(3, 0, [4, 3])
        });
        assert_has(
            refusal(|| XlsxReader::<Count>::new(&path)),
            &["row 3", "another order"],
        );
    }
}

mod writing {
    use super::*;

    #[test]
    fn what_is_written_is_read_back() {
        for seed in 0..4 {
            let test = TestJob::new().unwrap();
            let path = test.path("out.xlsx");
            let mut written = awkward(seed, 60);
            assert_eq!(
                write(&test, &written, || XlsxWriter::new(&path)).unwrap(),
                [""; 0]
            );
            // Empty text is an empty cell.
            for item in &mut written {
                item.text.take_if(|text| text.is_empty());
            }
            let back = read(|| {
                XlsxReader::<Awkward>::new(&path)
                    .keep_empty_rows()
                    .keep_all_digits()
            });
            assert_eq!(errors(&back), "", "seed {seed}");
            assert_eq!(back.items.len(), written.len(), "seed {seed}");
            for (back, written) in back.items.iter().zip(&written) {
                assert_eq!(back, written, "seed {seed}");
            }
        }
    }

    #[test]
    fn a_row_equal_to_the_header_and_a_null_row_are_counted_or_kept() {
        let test = TestJob::new().unwrap();
        let path = test.path("out.xlsx");
        let row = |a: Option<&str>, b| Row::from_iter([("a", a), ("b", b)]);
        let written = [
            row(Some("a"), Some("b")),
            row(Some("x"), None),
            row(None, None),
        ];
        write(&test, &written, || XlsxWriter::new(&path)).unwrap();
        assert_eq!(
            outcome::<Row>(&path).ignored(),
            [("empty row", 1), ("repeated header", 1)]
        );
        let kept = read(|| {
            XlsxReader::<Row>::new(&path)
                .keep_empty_rows()
                .keep_repeated_headers()
        });
        assert_eq!(kept.items, written);
    }

    #[test]
    fn cells_have_their_types_in_every_file_and_after_a_restart() {
        #[derive(Clone, Serialize)]
        struct Sale {
            code: &'static str,
            price: Decimal,
            sold: Date,
            card: u64,
        }
        let sale = Sale {
            code: "007",
            price: Decimal::new(1250, 2),
            sold: date(2026, 4, 3),
            card: 4_111_111_111_111_111,
        };
        let cells = Row::from_iter([
            ("code", Value::Text("007")),
            ("price", Value::Float(12.5)),
            ("sold", sale.sold.into()),
            ("card", Value::Text("4111111111111111")),
        ]);
        let test = TestJob::new().unwrap();
        write(&test, &vec![sale; 4], || {
            XlsxWriter::new(test.path("out.xlsx"))
                .sheet("Sales")
                .rollover(3)
        })
        .unwrap();
        for (name, count) in [("out-00001.xlsx", 3), ("out-00002.xlsx", 1)] {
            let rows = read(|| XlsxReader::<Row>::new(test.path(name)).sheet("Sales"));
            assert_eq!(rows.items, vec![cells.clone(); count]);
        }
    }

    #[test]
    fn what_a_cell_cannot_hold_is_skipped() {
        let test = TestJob::new().unwrap();
        let path = test.path("out.xlsx");
        let longest = "é".repeat(32_767);
        let too_long = "🦀".repeat(16_384);
        let values = [
            Value::Float(f64::NAN),
            Value::Bytes(&[1]),
            Value::Text(&too_long),
            Value::Text(&longest),
        ];
        let written = values.map(|value| Row::from_iter([("v", value)]));
        let skips = write(&test, &written, || XlsxWriter::new(&path)).unwrap();
        assert_has(skips.concat(), &["`v`", "NaN", "binary data", "32,767"]);
        assert_eq!(outcome::<Row>(&path).items, written[3..]);

        let error = write(&test, &written, || XlsxWriter::new(&path).sheet("a/b")).unwrap_err();
        assert_has(error, &["the name of its sheet"]);
    }

    #[test]
    fn an_empty_workbook_has_the_chosen_header_or_that_of_the_last_run() {
        let test = TestJob::new().unwrap();
        let path = test.path("out.xlsx");
        write::<Count, _>(&test, &[], || XlsxWriter::new(&path).columns(["id", "n"])).unwrap();
        assert_eq!(outcome::<Count>(&path).items, []);
        write(&test, &[Count { id: 1, n: 2 }], || XlsxWriter::new(&path)).unwrap();
        write::<Count, _>(&test, &[], || XlsxWriter::new(&path)).unwrap();
        assert_eq!(outcome::<Count>(&path).items, []);
    }

    #[test]
    fn the_item_past_the_last_row_fails_the_step_at_once() {
        #[derive(Serialize)]
        struct Blank {
            v: (),
        }
        let test = TestJob::new().unwrap();
        let step = ChunkStep::new("write", pass_through())
            .chunk(50_000)
            .read(IterReader::new((0..1 << 20).map(|_| Blank { v: () })))
            .write(XlsxWriter::new(test.path("out.xlsx")));
        assert_has(
            test.run_step(step).unwrap_err(),
            &["at most 1048575 items", ".rollover(1048575)"],
        );
        assert!(!test.path("out.xlsx").exists());
    }
}

#[test]
fn a_row_keeps_a_column_without_a_name() {
    let test = batch_runtime::testing::TestJob::new().unwrap();
    let mut workbook = rust_xlsxwriter::Workbook::new();
    let sheet = workbook.add_worksheet();
    sheet.write_row(0, 0, ["id", "name"]).unwrap();
    sheet
        .write(1, 0, 1)
        .unwrap()
        .write_row(1, 1, ["Ann", "Lee"])
        .unwrap();
    workbook.save(test.path("in.xlsx")).unwrap();
    let rows = read(|| XlsxReader::<batch_runtime::Row>::new(test.path("in.xlsx")));
    assert_eq!(rows.items[0].get("column 3").unwrap().to_string(), "Lee");
}
