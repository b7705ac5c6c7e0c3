//! Secrets and sensitive records are neither stored nor shown, and other text is left as it is.

use std::fs;

use batch_runtime::{by_ref, pass_through, prelude::*};
use serde::{Deserialize, Serialize};

use crate::support::{Place, Ran, assert_has};

fn all_that_is_stored(place: &Place) -> String {
    let tables = [
        "instance",
        "execution",
        "step",
        "step_execution",
        "checkpoint",
        "skip",
        "output",
    ];
    let connection = rusqlite::Connection::open(&place.url).unwrap();
    let mut text = String::new();
    for table in tables {
        let mut statement = connection
            .prepare(&format!("SELECT * FROM batch_{table}"))
            .unwrap();
        let columns = statement.column_count();
        let mut rows = statement.query([]).unwrap();
        while let Some(row) = rows.next().unwrap() {
            text.extend((0..columns).map(|column| {
                format!(
                    "{:?}\n",
                    row.get::<_, rusqlite::types::Value>(column).unwrap()
                )
            }));
        }
    }
    text
}

#[test]
fn a_secret_is_hidden_however_it_is_spelled() {
    for secret in [
        "swordfish\n",
        "sword\"fish",
        "sword'fish",
        "sword\\fish",
        "sword  fish",
        "BEGIN KEY\nswordfish\nEND KEY",
    ] {
        for url in [
            "postgres://u:hunter 2@127.0.0.1:1/d",
            "postgres://u:hun\"ter@127.0.0.1:1/d",
            "x://h?password=hunter 2",
        ] {
            let place = Place::sqlite();
            let mut text = String::new();
            for arguments in [
                &["run", "leak", "--url", url][..],
                &["run", "leak", "--json", "--url", url],
                &["status"],
                &["list", url],
            ] {
                let ran = Ran::of(
                    place
                        .command("")
                        .args(arguments)
                        .env("BATCH_API_TOKEN", secret),
                );
                text += &(ran.out + &ran.err);
            }
            text += &all_that_is_stored(&place);
            assert_has(&text, &["refused \"[secret]", "length('[secret]"]);
            assert!(
                ["swordf", "sword ", "fish", "hunt", ":hun", "ter 2", "ter@"]
                    .iter()
                    .all(|part| !text.contains(part)),
                "{text}"
            );
        }
    }
}

#[test]
fn a_record_without_a_password_is_shown_as_it_is() {
    let place = Place::sqlite();
    let record = "https://b.example,2027-01-03T11:45,bob@b.example";
    place.write("in.csv", format!("id,name,cents\n{record}\n"));
    place.run("run load --input in.csv").exits(0);
    place.run("skips").exits(0).says(&[record]);
    assert_eq!(
        place.run("skips --json").exits(0).json()["skips"][0]["original"],
        format!("{record}\n")
    );
}

#[derive(Clone, Serialize, Deserialize)]
enum Diagnosis {
    Flu,
}

#[derive(Clone, Serialize, Deserialize)]
struct Patient {
    name: String,
    diagnosis: Diagnosis,
}

#[derive(Debug, thiserror::Error)]
#[error("{0} is not insured")]
struct Uninsured(String);

#[test]
fn a_sensitive_step_stores_the_kind_and_the_column_of_an_error_and_none_of_its_text() {
    let place = Place::sqlite();
    let input = place.write(
        "in.csv",
        "name,diagnosis\nAlice,HIV stage 3\nBartholomew,Flu\nCordelia,Flu\n",
    );
    let test = place.test();
    let check = by_ref(|patient: &Patient, _| match patient.name.as_str() {
        "Bartholomew" => Err(Uninsured(patient.name.clone()).into()),
        name => Err::<Option<()>, _>(format!("{name} has left").into()),
    });
    let step = ChunkStep::new("admit", check)
        .chunk(1)
        .skip(Errors::any())
        .skip_limit(2)
        .sensitive();
    test.run_step(step.read(CsvReader::new(&input)).write(Discard))
        .unwrap_err();
    let errors: Vec<String> = test
        .skips()
        .unwrap()
        .into_iter()
        .map(|skip| skip.error)
        .collect();
    assert_has(&errors[0], &["ParseError in column `diagnosis`"]);
    assert_has(&errors[1], &["Uninsured"]);

    let panics = by_ref(|name: &&str, _| -> Result<Option<()>> { panic!("{name} is unknown") });
    let step = ChunkStep::new("panic", panics)
        .sensitive()
        .read(IterReader::new(["Cordelia"]))
        .write(Discard);
    assert!(matches!(
        test.run_step(step.rerun()).unwrap_err().failure(),
        Some(Failure::Panicked(_))
    ));

    // Without a header, the first record is taken for one.
    fs::write(&input, "Alice,HIV stage 3\n").unwrap();
    let step = ChunkStep::new("other", pass_through::<Patient>())
        .sensitive()
        .rerun();
    assert_has(
        test.run_step(step.read(CsvReader::new(&input)).write(Discard))
            .unwrap_err(),
        &["missing column"],
    );

    let stored = all_that_is_stored(&place);
    assert!(
        ["Alice", "HIV", "Bartholomew", "Cordelia"]
            .iter()
            .all(|value| !stored.contains(value)),
        "{stored}"
    );
}
