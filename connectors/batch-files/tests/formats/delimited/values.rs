//! Dates, numbers and variants.

use jiff::Timestamp;
use jiff::civil::{Date, DateTime, Time};
use rust_decimal::Decimal;
use serde::Deserialize;

use super::{One, column, file, load, plain, refused};
use crate::support::{assert_has, case};

#[test]
fn a_short_year_is_never_the_first_century() {
    let years = case("two_digit_year.csv");
    assert_eq!(
        column::<Date>(years, |csv| csv.date_format("%d/%m/%Y")),
        "2026-04-03 !"
    );
    let american = case("us_two_digits.csv");
    assert_has(
        refused::<One<Date>>(&american, plain),
        &[r#"in .date_format("%m/%d/%y")"#],
    );
    assert_eq!(
        column::<Date>(&american, |csv| csv.date_format("%m/%d/%y")),
        "2020-04-23"
    );
    assert_eq!(
        column::<DateTime>(file("v\n04/23/20 2:05 PM\n"), |csv| csv
            .date_format("%m/%d/%y")),
        "2020-04-23T14:05:00"
    );
}

#[test]
fn an_offset_is_never_dropped() {
    assert_eq!(column::<DateTime>(case("offset.csv"), plain), "! ! !");
    assert_eq!(
        column::<Time>(file("v\n10:00\n10:00+02:00\n"), plain),
        "10:00:00 !"
    );
    let spelled = file("v\n13.04.2026 10:00 +0200\n2026-04-13 10:00:00 UTC\n");
    assert_eq!(column::<DateTime>(spelled, plain), "! !");
    assert_eq!(
        column::<Timestamp>(case("offset.csv"), plain),
        "2026-10-25T00:30:00Z 2026-10-25T01:30:00Z 2026-10-25T02:30:00Z"
    );
}

#[test]
fn utc_has_several_spellings() {
    assert_eq!(
        column::<Timestamp>(case("utc_suffix.csv"), plain),
        "2015-05-20T21:34:02Z 2018-02-25T12:34:56Z 2020-05-01T06:47:05Z"
    );
    let text =
        "v\n2026-04-03 10:00:00.5 +0000 UTC\n2026-04-03 12:00 GMT+02:00\n2026-04-03 10:00 CST\n";
    assert_eq!(
        column::<Timestamp>(file(text), plain),
        "2026-04-03T10:00:00.5Z 2026-04-03T10:00:00Z !"
    );
}

#[test]
fn a_zone_makes_instants_of_local_times() {
    let times =
        file("v\n2026-07-01 12:00\n2026-07-01T12:00Z\n2026-10-25 02:30\n2026-03-29 02:30\n");
    assert_eq!(
        column::<Timestamp>(&times, |csv| csv.zone("Europe/Berlin")),
        "2026-07-01T10:00:00Z 2026-07-01T12:00:00Z ! !"
    );
    assert_has(
        column::<Timestamp>(&times, |csv| csv.zone("-01:00")),
        &["2026-07-01T13:00:00Z"],
    );
    assert_has(
        &load::<One<Timestamp>>(&times, plain).skips[0].error,
        &[".zone("],
    );
    assert_has(
        refused::<One<Timestamp>>(&times, |csv| csv.zone("Mars")),
        &["`Mars`"],
    );
}

#[test]
fn excel_serials_need_their_option() {
    let serials = file("v\n46115\n46115.5\n2026-04-04\n");
    assert_eq!(
        column::<DateTime>(&serials, |csv| csv.excel_dates()),
        "2026-04-03T00:00:00 2026-04-03T12:00:00 2026-04-04T00:00:00"
    );
    assert_eq!(column::<Date>(&serials, plain), "2026-04-04 ! !");
}

#[test]
fn an_exponent_that_hides_digits_needs_its_option() {
    assert_eq!(column::<Decimal>(case("rounded_id.csv"), plain), "!");
    assert_eq!(
        column::<Decimal>(file("v\n1.5e3\n1E-2\n"), plain),
        "1500 0.01"
    );
    assert_eq!(column::<i64>(case("exponent.csv"), plain), "! !");
    assert_eq!(
        column::<i64>(case("exponent.csv"), |csv| csv.allow_exponents()),
        "100000 3000"
    );
    assert_eq!(column::<f64>(file("v\n1e400\n-inf\n"), plain), "-inf !");
    assert_eq!(column::<f32>(file("v\n1e39\n0.5\n"), plain), "0.5 !");
}

#[test]
fn a_column_has_one_currency() {
    assert_eq!(column::<Decimal>(case("currency.csv"), plain), "0.75 4000");
    assert_eq!(
        column::<Decimal>(file("v;w\n-12,50 €;\n3 €;\n"), plain),
        "-12.50 3"
    );
    assert_has(
        refused::<One<Decimal>>(file("v\n$1\n€2\n"), plain),
        &["line 3", "are in $"],
    );
    let two = "a,b\n$1,€2\n$3,€4\n";
    assert_eq!(load::<(u8, u8)>(file(two), plain).items, [(1, 2), (3, 4)]);
    assert_has(
        refused::<(u8, u8)>(file(format!("{two}€5,€6\n")), plain),
        &["line 4", "are in $"],
    );
}

#[test]
fn a_sign_is_part_of_a_variants_name() {
    #[derive(Debug, Clone, PartialEq, Deserialize)]
    enum Grade {
        A,
        #[serde(rename = "AA")]
        DoubleA,
    }
    let outcome = load::<One<Grade>>(case("grade.csv"), plain);
    assert_eq!(
        (outcome.items, outcome.skips.len()),
        (vec![One { v: Grade::A }], 3)
    );
}

#[test]
fn a_dash_after_the_mark_is_no_cents_and_no_sign() {
    let amounts = |text: &str| column::<rust_decimal::Decimal>(file(text), plain);
    assert_eq!(
        amounts("id;amount\n1;€ 1.200,-\n2;€ 49,--\n3;-5,-\n4;2,50-\n"),
        "1200 49 -5 -2.50"
    );
    assert_eq!(
        amounts("id,amount\n1,CHF 20.-\n2,1'200.–\n3,7-\n"),
        "20 1200 -7"
    );
}

#[test]
fn a_time_of_day_is_read_as_people_write_it() {
    let times = column::<jiff::civil::Time>(
        file("id,at\n1,9:30\n2,3:05 PM\n3,12:30 AM\n4,25:00\n"),
        plain,
    );
    assert_eq!(times, "09:30:00 15:05:00 00:30:00 !");
}
