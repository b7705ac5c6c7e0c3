//! The examples, on their own samples.

use crate::support::{Place, tests_on};

tests_on!(sqlite, postgres: bookvault_loads_its_catalog_and_reports_overdue_loans, settlement_posts_only_a_file_that_adds_up, backfill_stops_and_resumes);

fn bookvault_loads_its_catalog_and_reports_overdue_loans(place: &Place) {
    place.write(
        "books.csv",
        include_str!("../../examples/bookvault/books.csv"),
    );
    place.write(
        "loans.csv",
        include_str!("../../examples/bookvault/loans.csv"),
    );
    place.run("run catalog --input books.csv").exits(0).says(&[
        "books.csv line 6: original_publication_year is blank",
        "books.csv line 10",
    ]);
    place.run("run catalog --input books.csv").exits(3);
    assert_eq!(
        place.one::<(u32, u32, i32)>("SELECT count(*), count(isbn), min(year) FROM books"),
        (10, 8, -700)
    );
    place.run("run loans --input loans.csv").exits(0);
    place.run("run overdue --report-date 2027-01-04").exits(0);
    let report = "\u{feff}loan,member,title,days_late,fine\n2,M-0023,\"Moby-Dick; or, The \
        Whale\",14,2.80\n3,M-0417,Les Misérables,5,1.00\n5,M-0311,こころ,2,0.40\nTotal,,,,4.20\n";
    assert_eq!(place.read("overdue-2027-01-04.csv"), report);
}

fn settlement_posts_only_a_file_that_adds_up(place: &Place) {
    let sample = include_str!("../../examples/settlement/payments.txt");
    place.write("wrong.txt", sample.replace("12550", "12551"));
    place.write("cut.txt", &sample[..sample.find("T0000").unwrap()]);
    place
        .run("run settle --input wrong.txt")
        .exits(1)
        .says(&["the trailer says 5 payments of 14996.49 in all, and the file has 5 of 14996.50"]);
    place
        .run("run settle --input cut.txt")
        .exits(1)
        .says(&["no trailer"]);
    assert_eq!(place.one::<u32>("SELECT count(*) FROM postings"), 0);

    place.write("payments.txt", sample);
    place
        .run("run settle --input payments.txt --out-dir out")
        .exits(0);
    assert_eq!(
        place.read("out/rejected-2027-01-04.txt"),
        "DPAY0000003AC100001AC999999000000007000\n"
    );
    assert_eq!(
        place.read("out/settlement-2027-01-04.csv"),
        "\u{feff}account,postings,net\nAC100001,3,9875.49\nAC100002,3,-14674.50\nAC100003,2,4799.01\nBalance,,0.00\n"
    );
}

fn backfill_stops_and_resumes(place: &Place) {
    place.run("run seed --rows 5000").exits(0);
    place
        .run("run backfill --set normalize.rate_limit=500 --stop-after 100ms")
        .exits(5);
    assert!((1..5000).contains(&place.one::<u32>("SELECT count(email_key) FROM customers")));
    place.run("run backfill").exits(0);
    assert_eq!(
        place.one::<u32>(
            "SELECT count(*) FROM customers WHERE email_key = 'customer.' || id || '@example.com'"
        ),
        5000
    );
}

#[cfg(feature = "async")]
#[test]
fn enrich_waits_when_it_is_told_to() {
    let place = Place::sqlite();
    place
        .run("run enrich --parcels 600")
        .exits(0)
        .says(&["trying again in 1.0s: too many requests"]);
    let expected: String = (1..=600)
        .map(|id| {
            format!(
                "{{\"id\":{id},\"depot\":\"{}\"}}\n",
                ["north", "east", "south", "west"][id % 4]
            )
        })
        .collect();
    assert_eq!(place.read("parcels.jsonl"), expected);
}
