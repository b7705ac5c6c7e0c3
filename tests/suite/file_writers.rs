//! What holds for every file writer, and what is particular to each format.

use std::fmt::Debug;
use std::fs;
use std::time::Duration;

use batch_runtime::testing::{Collector, Sweep, TestJob};
use batch_runtime::{Chunk, Effects, Footer, pass_through, prelude::*};
use jiff::civil::{Date, date};
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use crate::support::{Place, assert_has, entries_csv};

const OUTPUTS: &[&str] = &[
    "out.csv",
    "out.jsonl",
    "out.json",
    "out.dat",
    "out.txt",
    "out.csv.gz",
    "out.json.zst",
    "out.csv --rollover 37",
    "out.json.gz --rollover 100",
    #[cfg(feature = "xml")]
    "out.xml --rollover 150",
    #[cfg(feature = "parquet")]
    "out.parquet",
    #[cfg(feature = "xlsx")]
    "out.xlsx",
];

fn contents(place: &Place) -> Vec<(String, Vec<u8>)> {
    place
        .files()
        .into_iter()
        .map(|name| (name.clone(), fs::read(place.path(&name)).unwrap()))
        .collect()
}

fn with_input() -> Place {
    let place = Place::sqlite();
    place.write("in.csv", entries_csv(300, 41));
    place
}

#[test]
fn after_kills_at_any_point_the_output_equals_an_undisturbed_runs() {
    let mut rng = fastrand::Rng::with_seed(5);
    for output in OUTPUTS {
        let calm = with_input();
        let troubled = with_input();
        let run = format!("run export --input in.csv --output {output}");
        calm.run(&run).exits(0);
        for record in [1, 11, 38, 150, 300] {
            troubled
                .run(&format!("{run} --die-at {record}"))
                .was_killed();
            assert!(
                troubled
                    .files()
                    .iter()
                    .all(|name| name == "in.csv" || name.starts_with('.')),
                "{output}"
            );
        }
        // These land in the last chunk, the sealing and the publishing.
        for round in 0.. {
            let running = troubled.spawn(&run);
            std::thread::sleep(Duration::from_micros(round * 700 + rng.u64(..700)));
            if matches!(running.kill().code, Some(0 | 3)) {
                break;
            }
        }
        assert!(
            contents(&troubled) == contents(&calm),
            "{output}: {:?}",
            troubled.files()
        );
    }
}

#[test]
fn headers_and_footers_stand_in_each_file_of_a_series_that_replaces_the_last() {
    let place = Place::sqlite();
    place.write("in.csv", entries_csv(5, 0));
    place
        .run("run export --input in.csv --output out.csv --rollover 1")
        .exits(0);
    place
        .run("run export --input in.csv --output out.csv --rollover 3")
        .exits(0);
    assert_eq!(place.files(), ["in.csv", "out-00001.csv", "out-00002.csv"]);
    assert_eq!(
        place.read("out-00002.csv"),
        "Entries\nid,name,cents\n4,name 4,4\n5,name 5,5\n2 items, 15 cents in all\n"
    );
}

#[test]
fn two_instances_with_one_output_do_not_share_their_bytes() {
    let place = with_input();
    let calm = with_input();
    place.write("other.csv", entries_csv(300, 7));
    place
        .run("run export --input in.csv --output out.csv --die-at 100")
        .was_killed();
    place
        .run("run export --input other.csv --output out.csv --die-at 200")
        .was_killed();
    place
        .run("run export --input in.csv --output out.csv")
        .exits(0);
    calm.run("run export --input in.csv --output out.csv")
        .exits(0);
    assert_eq!(place.read("out.csv"), calm.read("out.csv"));
}

#[test]
fn a_partial_output_that_is_damaged_is_refused_by_name() {
    for (damage, part) in [
        ("cut", "shorter"),
        ("changed", "does not hold"),
        ("gone", "is gone"),
    ] {
        let place = with_input();
        // A slow step flushes each chunk.
        place
            .run("run export --input in.csv --output out.csv --pause-micros 11000 --fail-at 35")
            .exits(1);
        let partial = place.files().remove(0);
        match damage {
            "cut" => drop(place.write(&partial, &place.read(&partial)[..30])),
            "changed" => {
                drop(place.write(&partial, place.read(&partial).replace("name 1,", "name X,")))
            }
            _ => fs::remove_file(place.path(&partial)).unwrap(),
        }
        place
            .run("run export --input in.csv --output out.csv")
            .exits(1)
            .says(&[&partial, part, "--new-instance"]);
        assert!(!place.path("out.csv").exists());
    }
}

#[test]
fn a_restart_after_publishing_does_not_write_again_what_a_consumer_took() {
    /// Takes the file as soon as it is there, and fails as a kill would.
    struct Consumer<'a>(&'a TestJob);
    impl Writer<u8> for Consumer<'_> {
        type Checkpoint = ();

        fn effects(&self) -> Effects {
            Effects::Database
        }

        fn write(&mut self, _: &[u8], _: &mut Chunk) -> Result<()> {
            Ok(())
        }

        fn checkpoint(&mut self, _: bool) -> Result<()> {
            Ok(())
        }

        fn publish(&mut self) -> Result<()> {
            fs::rename(self.0.path("out.txt"), self.0.path("taken.txt"))
                .map_or(Ok(()), |()| Err("killed".into()))
        }
    }
    let test = TestJob::new().unwrap();
    let run = || {
        test.run_step(
            ChunkStep::new("write", pass_through())
                .read(IterReader::new([1, 2]))
                .write(Tee::new(
                    LineWriter::new(test.path("out.txt")),
                    Consumer(&test),
                )),
        )
    };
    run().unwrap_err();
    assert_eq!(
        (
            run().unwrap().written,
            test.path("out.txt").exists(),
            fs::read(test.path("taken.txt")).unwrap()
        ),
        (2, false, b"1\n2\n".to_vec())
    );
}

#[test]
fn a_compressed_series_survives_a_failure_at_each_commit() {
    let run = |test: &TestJob| {
        let file = JsonWriter::new(test.path("out.json.gz")).rollover(3);
        test.run_step(
            ChunkStep::new("write", pass_through())
                .chunk(2)
                .retry(Errors::of::<Transient>())
                .read(IterReader::new(0..7))
                .write(file),
        )
    };
    let observe = |test: &TestJob| {
        read_all(JsonReader::<u8>::new(test.path("out-*.json.gz")).glob())
            .inspect(|all| assert_eq!(all.len(), 7))
    };
    Sweep::new(run).check(observe).unwrap();
}

pub fn read_all<R: Reader<Item: Clone>>(reader: R) -> Result<Vec<R::Item>> {
    let items = Collector::new();
    TestJob::new()?.run_step(
        ChunkStep::new("read", pass_through())
            .read(reader)
            .write(items.clone()),
    )?;
    Ok(items.items())
}

/// Writes the items, and returns the errors of those that were refused.
fn write<T: Send + 'static>(items: Vec<T>, writer: impl Writer<T>) -> Result<Vec<String>> {
    let test = TestJob::new()?;
    let step = ChunkStep::new("write", pass_through())
        .skip(Errors::any())
        .skip_limit(9);
    test.run_step(step.read(IterReader::new(items)).write(writer))?;
    Ok(test.skips()?.into_iter().map(|skip| skip.error).collect())
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Exact {
    amount: Decimal,
    day: Date,
    text: String,
    ratio: f64,
    count: Option<u64>,
}

#[test]
fn decimals_dates_and_text_pass_through_every_format_unchanged() {
    let exact = |amount: &str, day, text: &str, ratio, count| Exact {
        amount: amount.parse().unwrap(),
        day,
        text: text.into(),
        ratio,
        count,
    };
    let items = vec![
        exact(
            "-12345678901234567890123456.70",
            date(1969, 12, 31),
            " a,\"b\" <&> é",
            0.1 + 0.2,
            None,
        ),
        exact("0.10", date(2027, 1, 2), "=1+1", -2.5, Some(u64::MAX)),
    ];
    let place = Place::memory();
    macro_rules! passes {
        ($writer:ident($($written:expr),*) $(.$option:ident $arguments:tt)?, $reader:ident($($read:expr),*)) => {
            let path = place.path(stringify!($writer));
            assert_eq!(write(items.clone(), $writer::new(&path, $($written),*)$(.$option $arguments)?).unwrap(), [""; 0]);
            assert_eq!(format!("{:?}", read_all($reader::<Exact>::new(&path, $($read),*)).unwrap()), format!("{items:?}"), "{path:?}");
        };
    }
    let layout = || {
        Layout::new()
            .implied_decimal("amount", 30, 2)
            .date("day", "%d%m%Y")
            .text("text", 20)
            .number("ratio", 20)
            .number("count", 20)
    };
    passes!(CsvWriter(), CsvReader());
    passes!(JsonLinesWriter(), JsonLinesReader());
    passes!(JsonWriter(), JsonReader());
    passes!(FixedWidthWriter(layout()), FixedWidthReader(layout()));
    #[cfg(feature = "xml")]
    passes!(XmlWriter("all", "one"), XmlReader("one"));
    #[cfg(feature = "parquet")]
    passes!(
        ParquetWriter().column_type("amount", ParquetType::Decimal(28, 2)),
        ParquetReader()
    );

    // As a JSON number, which would lose digits on its way through a float.
    let number = place.write(
        "number.jsonl",
        r#"{"amount":12345678901234567890.10,"day":"2027-01-02","text":"","ratio":1}"#,
    );
    assert_eq!(
        read_all(JsonLinesReader::<Exact>::new(number)).unwrap()[0]
            .amount
            .to_string(),
        "12345678901234567890.10"
    );
}

#[test]
fn any_text_that_the_csv_writer_writes_the_csv_crate_reads_back() {
    let place = Place::memory();
    let mut rng = fastrand::Rng::with_seed(9);
    let mut text = || {
        (0..rng.usize(..6))
            .map(|_| {
                rng.choice(["a", "\"", ",", ";", "\n", "\r", " ", "語", "="])
                    .unwrap()
            })
            .collect::<String>()
    };
    let rows: Vec<(String, String)> = (0..2000).map(|_| (text(), text())).collect();
    write(
        rows.clone(),
        CsvWriter::new(place.path("out.csv")).separator(';'),
    )
    .unwrap();
    let file = csv::ReaderBuilder::new()
        .has_headers(false)
        .delimiter(b';')
        .from_path(place.path("out.csv"))
        .unwrap();
    assert_eq!(
        file.into_deserialize()
            .collect::<Result<Vec<(String, String)>, _>>()
            .unwrap(),
        rows
    );
}

#[test]
fn a_spreadsheet_gets_no_formula() {
    #[derive(Serialize)]
    struct Cell {
        text: &'static str,
        number: i8,
    }
    let place = Place::memory();
    let cells = ["=SUM(A1)", "+1+1", "-2.50", "@x", " =1", "a;=1", "plain"]
        .map(|text| Cell { text, number: -1 });
    write(
        cells.into(),
        CsvWriter::new(place.path("out.csv")).for_spreadsheet(),
    )
    .unwrap();
    assert_eq!(
        place.read("out.csv"),
        "\u{feff}text,number\n\"'=SUM(A1)\",-1\n\"'+1+1\",-1\n-2.50,-1\n\"'@x\",-1\n\"' \
         =1\",-1\n\"a;=1\",-1\nplain,-1\n"
    );
}

#[test]
fn an_item_that_a_format_cannot_hold_is_refused_and_never_altered() {
    #[derive(Serialize)]
    enum Record {
        Head { name: &'static str },
        Detail { name: &'static str, cents: i64 },
    }
    let place = Place::memory();
    let layouts = [
        Layout::tagged("H").variant("Head").text("name", 4),
        Layout::tagged("D")
            .variant("Detail")
            .number("cents", 4)
            .text("name", 3),
    ];
    let records = vec![
        Record::Head { name: "é" },
        Record::Detail {
            name: "long",
            cents: 1,
        },
        Record::Detail {
            name: "a",
            cents: -12,
        },
        Record::Head { name: "a\nb" },
    ];
    let refused = write(
        records,
        FixedWidthWriter::new(place.path("out.dat"), layouts),
    )
    .unwrap();
    assert_eq!(
        refused,
        [
            "field `name` holds \"long\": wider than 3 characters",
            "field `name` holds \"a\\nb\": it has a line break"
        ]
    );
    assert_eq!(place.read("out.dat"), "Hé   \nD-012a  \n");

    assert_eq!(
        write(vec![f64::NAN, 1.0], JsonWriter::new(place.path("out.json"))).unwrap(),
        ["JSON cannot hold NaN or infinity"]
    );
    assert_eq!(place.read("out.json"), "[\n1.0\n]\n");
    assert_eq!(
        write(vec!["a\nb", "c"], LineWriter::new(place.path("out.txt")))
            .unwrap()
            .len(),
        1
    );
    #[cfg(feature = "xml")]
    assert_has(
        write(
            vec!["\u{1}"],
            XmlWriter::new(place.path("out.xml"), "a", "b"),
        )
        .unwrap()
        .concat(),
        &["XML cannot hold"],
    );
}

#[test]
fn an_empty_output_is_still_a_valid_file_and_keeps_the_old_ones_permissions() {
    use std::os::unix::fs::PermissionsExt;
    let place = Place::memory();
    fs::set_permissions(
        place.write("out.json", "old"),
        fs::Permissions::from_mode(0o600),
    )
    .unwrap();
    write(Vec::<Exact>::new(), JsonWriter::new(place.path("out.json"))).unwrap();
    write(
        Vec::<Exact>::new(),
        CsvWriter::new(place.path("new/out.csv")).columns(["day", "text"]),
    )
    .unwrap();
    assert_eq!(
        [place.read("out.json"), place.read("new/out.csv")],
        ["[]\n", "day,text\n"]
    );
    assert_eq!(
        fs::metadata(place.path("out.json"))
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o600
    );
}

#[test]
fn a_writer_that_cannot_work_fails_before_the_first_chunk() {
    let place = Place::memory();
    assert_has(
        write(vec![1], LineWriter::new(place.path(""))).unwrap_err(),
        &["not a regular file"],
    );
    assert_has(
        write(
            vec![1],
            LineWriter::new(place.path("a")).footer(|end: &Footer<u8>| end.state.to_string()),
        )
        .unwrap_err(),
        &["footer wants a `u8`"],
    );
}

#[test]
fn a_row_that_is_longer_than_the_first_is_never_cut() {
    let place = Place::memory();
    assert_has(
        write(
            vec![vec![1, 2], vec![1, 2, 3]],
            CsvWriter::new(place.path("out.csv")),
        )
        .unwrap_err(),
        &["record 2", "columns"],
    );
}
