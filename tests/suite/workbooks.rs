//! A cell is read as the type that it has in the sheet.

use std::collections::BTreeMap;

use batch_runtime::connector::Value;
use batch_runtime::{Row, pass_through, prelude::*};
use jiff::civil::{Date, date};
use rust_xlsxwriter::{ExcelDateTime, Format, Workbook, Worksheet, XlsxError};
use serde::Deserialize;

use crate::rows::{read, read_in_slices};
use crate::support::{Place, assert_has};

fn workbook(
    place: &Place,
    fill: impl FnOnce(&mut Worksheet) -> Result<&mut Worksheet, XlsxError>,
) -> std::path::PathBuf {
    let mut workbook = Workbook::new();
    fill(workbook.add_worksheet()).unwrap();
    workbook.save(place.path("in.xlsx")).unwrap();
    place.path("in.xlsx")
}

#[test]
fn options_for_text_leave_numbers_and_dates_alone() {
    #[derive(Debug, Clone, PartialEq, Deserialize)]
    struct Sale {
        price: f64,
        day: Date,
        count: Option<i32>,
    }
    let place = Place::memory();
    let path = workbook(&place, |sheet| {
        let day = ExcelDateTime::from_ymd(2026, 4, 3)?;
        sheet.write_row(0, 0, ["price", "day", "count"])?;
        sheet.write(1, 0, 1.234)?.write_with_format(
            1,
            1,
            day,
            &Format::new().set_num_format("dd/mm/yyyy"),
        )?;
        sheet
            .write(2, 0, "1.234")?
            .write(2, 1, "2026-03-04")?
            .write(2, 2, -1)
    });
    let sales = read(
        XlsxReader::<Sale>::new(&path)
            .decimal_mark(',')
            .date_format("%Y-%d-%m")
            .nulls(["-1"]),
    );
    assert_eq!(
        sales,
        [1.234, 1234.0].map(|price| Sale {
            price,
            day: date(2026, 4, 3),
            count: None
        })
    );

    let first = Row::from_iter([
        ("price", 1.234.into()),
        ("day", date(2026, 4, 3).into()),
        ("count", Value::Null),
    ]);
    assert_eq!(read(XlsxReader::<Row>::new(&path))[0], first);
    let loose = read(XlsxReader::<BTreeMap<String, serde_json::Value>>::new(
        &path,
    ));
    assert_eq!(
        serde_json::to_string(&loose[0]).unwrap(),
        r#"{"count":"","day":"2026-04-03","price":"1.234"}"#
    );
}

#[test]
fn titles_repeated_headers_blank_rows_and_trailers_are_no_records() {
    let place = Place::memory();
    let path = workbook(&place, |sheet| {
        sheet
            .write_row(0, 0, ["two\nlines", "full"])?
            .write_row(2, 0, ["id", "n"])?
            .write_row(3, 0, [1, 2])?;
        sheet
            .write(4, 0, " ")?
            .write_row(5, 0, ["id", "n"])?
            .write_row(6, 0, [3, 4])?
            .write_row(9, 0, ["sum", "6"])
    });
    assert_eq!(
        read(
            XlsxReader::<(u8, u8)>::new(path)
                .title_lines(2)
                .trailer_rows(1)
        ),
        [(1, 2), (3, 4)]
    );
}

#[test]
fn a_later_row_may_be_fixed_and_an_earlier_one_may_not() {
    let place = Place::memory();
    let test = place.test();
    let run = |cells: [&str; 3]| {
        let reader =
            XlsxReader::<u8>::new(workbook(&place, |sheet| sheet.write_column(0, 0, cells)));
        test.run_step(
            ChunkStep::new("read", pass_through())
                .chunk(1)
                .read(reader)
                .write(Discard),
        )
    };
    assert_has(run(["id", "1", "x"]).unwrap_err(), &["line 3"]);
    assert_has(
        run(["id", "7", "2"]).unwrap_err(),
        &["has changed before line 3"],
    );
    assert_eq!(run(["id", "1", "2"]).unwrap().read, 2);
}

#[test]
fn slices_cover_each_row_once() {
    let place = Place::memory();
    let path = workbook(&place, |sheet| {
        sheet.write(0, 0, "id")?.write_column(3, 0, 1..=50)
    });
    let ids = read_in_slices(&place.test(), || XlsxReader::<u8>::new(&path)).unwrap();
    assert_eq!(ids, (1..=50).collect::<Vec<_>>());
}
