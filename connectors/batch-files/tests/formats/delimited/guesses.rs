//! A guess needs evidence, and holds for the whole file.

use std::path::Path;
use std::sync::Mutex;

use batch_runtime::by_value;
use batch_runtime::prelude::*;
use batch_runtime::testing::{Collector, TestJob};
use jiff::civil::Date;
use rust_decimal::Decimal;

use super::{Item, One, assert_items, column, file, load, plain, refused};
use crate::support::{assert_has, case, read, refusal};

type Amount = One<Decimal>;

#[test]
fn a_number_with_two_readings_needs_evidence() {
    for name in ["thousands_point.csv", "one_typo.csv", "late_comma.csv"] {
        assert_has(refused::<Amount>(case(name), plain), &[".decimal_mark("]);
    }
    let both = file("v;w\n12.50;x\n12,50;x\n");
    assert_has(
        refused::<Amount>(both, plain),
        &["line 3", "both decimal marks"],
    );
    let cities = case("thousands_point.csv");
    assert_eq!(
        column::<Decimal>(cities, |csv| csv.decimal_mark(',')),
        "12500 1200"
    );
    for (text, values) in [
        ("v\n1.250\n", "1.250"),
        ("v;w\n1.250;x\n", "1.250"),
        ("v;w\n1,250;12,50\n", "1.250"),
        ("v,w\n\"1,250\",12.50\n", "1250"),
        ("v\n\"1,250\"\n\"1,200.50\"\n", "1250 1200.50"),
    ] {
        assert_eq!(column::<Decimal>(file(text), plain), values);
    }
}

#[test]
fn what_follows_the_first_records_cannot_change_the_guess() {
    let late = |first: &str, rest: &str| {
        file(format!("v;w\n{}{rest}", format!("{first};x\n").repeat(150)))
    };
    assert_has(column::<Decimal>(late("1", "2,5;x\n"), plain), &["1 2.5"]);
    assert_has(
        column::<Decimal>(late("1", "1.250;x\n"), plain),
        &["1 1.250"],
    );
    for (first, rest) in [
        ("1", "2,5;x\n1.250;x\n"),
        ("1", "1.250;x\n2,5;x\n"),
        ("1", "12,50;x\n1,250;x\n"),
        ("0,5", "2.5;x\n"),
    ] {
        assert_has(
            refused::<Amount>(late(first, rest), plain),
            &[".decimal_mark("],
        );
    }
}

#[test]
fn other_text_formats_guess_too() {
    let lines = file("{\"v\": \"1,250\"}\n{\"v\": \"0,5\"}\n");
    let outcome = read(|| JsonLinesReader::<Amount>::new(&lines));
    assert_items(&outcome, "[One { v: 1.250 }, One { v: 0.5 }]");
    let fixed = file("1.250\n  2,5\n");
    let error = refusal(|| FixedWidthReader::<Amount>::new(&fixed, Layout::new().text("v", 5)));
    assert_has(error, &["line 1", ".decimal_mark("]);
}

#[test]
fn dates_have_one_order() {
    for name in ["dots_month_first.csv", "mixed_order.csv"] {
        assert_has(refused::<One<Date>>(case(name), plain), &[".date_format("]);
    }
    for (text, values) in [
        ("v\n3.4.2026\n", "2026-04-03"),
        ("v\n03/04/2026\n13/04/2026\n", "2026-04-03 2026-04-13"),
        ("v,w\n03/04/2026,04/13/2026 10:00\n", "2026-03-04"),
    ] {
        assert_eq!(column::<Date>(file(text), plain), values);
    }
    let named = file("v\n03-04-2026\n13-Apr-2026\n");
    assert_has(
        refused::<One<Date>>(named, plain),
        &["2026-04-03 or 2026-03-04"],
    );
    let late = file(format!("v\n{}04/13/2026\n", "13/04/2026\n".repeat(100)));
    assert_has(
        refused::<One<Date>>(late, plain),
        &["line 102", ".date_format("],
    );
}

#[test]
fn without_a_header_the_values_show_the_separator() {
    type Price = (String, Decimal);
    let outcome = load::<Price>(case("no_header_semicolon.csv"), CsvReader::no_header);
    assert_items(&outcome, r#"[("Oslo", 12.50), ("Rome", 3.10)]"#);
    let outcome = load::<Price>(case("no_header_tab.tsv"), CsvReader::no_header);
    assert_items(&outcome, r#"[("pen", 12.50), ("ink", 3.10)]"#);
    let outcome = load::<Price>(file("a;b,1\nc;d,2\n"), CsvReader::no_header);
    assert_items(&outcome, r#"[("a;b", 1), ("c;d", 2)]"#);
    let error = refused::<(String, String)>(file("a;b,c\nd;e,f\n"), CsvReader::no_header);
    assert_has(error, &[".separator(',') or .separator(';')"]);
}

/// Commits the first record of one text, and gives what a restart on the other reads.
fn resumed<T: Item>(
    before: &str,
    after: &str,
    reader: fn(&Path) -> CsvReader<T>,
) -> Result<Vec<T>> {
    let test = TestJob::new()?;
    let path = test.path("in.csv");
    let run = |text: &str, allowed: usize| {
        std::fs::write(&path, text)?;
        let items = Collector::new();
        let calls = std::cell::Cell::new(0);
        let function = by_value(
            |item: T, _| match calls.replace(calls.get() + 1) < allowed {
                true => Ok(Some(item)),
                false => Err(Error::msg("planned failure")),
            },
        );
        let step = ChunkStep::new("read", function).chunk(1);
        test.run_step(step.read(reader(&path)).write(items.clone()))?;
        Ok(items.items())
    };
    assert_has(run(before, 1).unwrap_err(), &["planned failure"]);
    run(after, usize::MAX)
}

#[test]
fn a_restart_keeps_the_guess_when_later_rows_were_edited() {
    let amounts = |before, after| resumed::<Amount>(before, after, |path| CsvReader::new(path));
    let same_mark = amounts("v;w\n1,250;x\n0,5;x\n", "v;w\n1,250;x\n2,500;x\n").unwrap();
    assert_eq!(same_mark[0].v.to_string(), "2.500");
    let other_mark = amounts("v;w\n1.250;x\n1;x\n", "v;w\n1.250;x\n0,5;x\n");
    assert_has(other_mark.unwrap_err(), &["line 3", ".decimal_mark("]);

    let before = "v\n03/04/2026\n13/04/2026\n";
    let dates = resumed::<One<Date>>(before, "v\n03/04/2026\n04/13/2026\n", |path| {
        CsvReader::new(path)
    });
    assert_has(dates.unwrap_err(), &["line 3", ".date_format("]);

    let headless = |path: &Path| CsvReader::<(String, String)>::new(path).no_header();
    let pairs = resumed("a;b,c\nd;e\n", "a;b,c\nd;e,f\n", headless).unwrap();
    assert_eq!(pairs, [("d".to_owned(), "e,f".to_owned())]);
}

#[test]
fn slices_share_the_guess_of_the_files_first_records() {
    let input = file(format!("v;w\n0,5;x\n{}", "1,250;x\n".repeat(300)));
    let reader = || CsvReader::<Amount>::new(&input);
    let total = Mutex::new(Decimal::ZERO);
    let part = |slice| {
        let add = by_value(|one: Amount, _| {
            *total.lock().unwrap() += one.v;
            Ok(Some(()))
        });
        ChunkStep::new("read", add)
            .read(reader().slice(slice))
            .write(Discard)
    };
    let plan = Plan::of(reader().find_slices(3).unwrap());
    let test = TestJob::new().unwrap();
    test.run_step(Partitioned::new("read", plan, part)).unwrap();
    assert_eq!(total.lock().unwrap().to_string(), "375.500");
}
