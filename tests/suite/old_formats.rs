//! What earlier releases stored still opens, and resumes. `tests/fixtures/make.sh` says how each
//! run ended.

use std::fs::{self, File};
use std::io::Read;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use batch_runtime::Status;
use flate2::read::MultiGzDecoder;

use crate::support::{Place, Ran, tests_on};

tests_on!(sqlite, postgres:
    finished_instances_are_refused,
    a_paused_job_goes_on,
    incremental_positions_hold,
    half_read_inputs_resume,
    a_separate_target_resumes,
    slices_resume,
    half_written_files_resume,
    a_killed_export_resumes,
    sealed_files_are_published,
    a_tee_resumes,
    partitions_with_files_resume,
    history_can_be_shown_and_pruned,
);

pub fn version_1() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/v1")
}

/// Copies the files of a directory, and not its subdirectories.
fn copy_files(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from)
        .unwrap()
        .map(Result::unwrap)
        .filter(|entry| entry.path().is_file())
    {
        fs::copy(entry.path(), to.join(entry.file_name())).unwrap();
    }
}

fn gunzip(path: &Path) -> Vec<u8> {
    let mut bytes = Vec::new();
    MultiGzDecoder::new(File::open(path).unwrap())
        .read_to_end(&mut bytes)
        .unwrap();
    bytes
}

#[test]
fn format_version_1_resumes() {
    let place = Place::sqlite();
    copy_files(&version_1(), &place.path("."));
    place.write("batch.db", gunzip(&place.path("repository.db.gz")));

    place.run("run seed --rows 500").exits(3);
    place
        .run("skips 3")
        .exits(0)
        .says(&["in.csv line 71", "70,name 70,many"]);
    place
        .run("restart 2")
        .exits(0)
        .says(&["resumed after record 200"]);
    assert_eq!(
        place.one::<u32>("SELECT count(email_key) FROM customers"),
        500
    );

    place
        .run("run load --input /proc/self/cwd/in.csv")
        .exits(0)
        .says(&["resumed after record 200"]);
    place
        .run("run spread --parts 3 --each 30")
        .exits(0)
        .says(&["resumed after record 70"]);
    let totals =
        "SELECT count(*), count(DISTINCT id) FROM entries GROUP BY name LIKE 'name%' ORDER BY 1";
    assert_eq!(place.query::<(u32, u32)>(totals), [(90, 90), (296, 296)]);

    place
        .run("run export --input /proc/self/cwd/in.csv --output /proc/self/cwd/out.csv")
        .exits(0)
        .says(&["resumed after record 150"]);
    let rows: String = (1..=300)
        .filter(|id| id % 70 != 0)
        .map(|id| format!("{id},name {id},{id}\n"))
        .collect();
    assert_eq!(
        place.read("out.csv"),
        format!("Entries\nid,name,cents\n{rows}296 items, 44450 cents in all\n")
    );
}

/// A copy of what the jobs in `tests/app/stored.rs` left: their files, their repository and a
/// separate target.
struct Stored<'a> {
    home: &'a Place,
    target: Place,
}

impl<'a> Stored<'a> {
    fn restore(home: &'a Place) -> Self {
        let fixture = version_1().join(if home.is_postgres() {
            "postgres"
        } else {
            "sqlite"
        });
        for directory in ["in", "out", "out/parts", "out/joint"] {
            copy_files(&fixture.join(directory), &home.path(directory));
        }
        let target = home.another();
        restore_database(&fixture.join("repository"), home);
        restore_database(&fixture.join("target"), &target);
        Self { home, target }
    }

    /// `./` in the arguments stands for the directory as the fixture knows it.
    fn run(&self, arguments: &str) -> Ran {
        self.home.run(&arguments.replace("./", "/proc/self/cwd/"))
    }

    fn run_with_target(&self, arguments: &str) -> Ran {
        Ran::of(
            self.home
                .command(&arguments.replace("./", "/proc/self/cwd/"))
                .env("BATCH_TARGET", &self.target.url),
        )
    }

    /// The names in `out` that have this in them, hidden ones too.
    fn outputs(&self, part: &str) -> Vec<String> {
        let entries = fs::read_dir(self.home.path("out")).unwrap();
        let mut names: Vec<_> = entries
            .map(|entry| entry.unwrap().file_name().into_string().unwrap())
            .collect();
        names.retain(|name| name.contains(part));
        names.sort();
        names
    }

    /// Asserts that a series has these three files, and that nothing else of it is left.
    #[track_caller]
    fn series(&self, stem: &str, extension: &str) -> Vec<(PathBuf, RangeInclusive<u32>)> {
        let names = [1, 2, 3].map(|number| format!("{stem}-0000{number}.{extension}"));
        let mut found = self.outputs(&format!("{stem}-"));
        found.retain(|name| name.contains(extension));
        assert_eq!(found, names);
        names
            .iter()
            .map(|name| self.home.path("out").join(name))
            .zip([1..=21, 22..=43, 44..=60])
            .collect()
    }
}

/// Loads it without this crate, which would upgrade it.
pub fn restore_database(stem: &Path, place: &Place) {
    #[cfg(feature = "postgres")]
    if place.is_postgres() {
        let dump = fs::read_to_string(stem.with_extension("sql")).unwrap();
        return ::postgres::Client::connect(&place.url, ::postgres::NoTls)
            .unwrap()
            .batch_execute(&dump)
            .unwrap();
    }
    place.write("batch.db", gunzip(&stem.with_extension("db.gz")));
    place.write("batch.db-wal", gunzip(&stem.with_extension("db-wal.gz")));
}

type Sale = (u32, String, String, String, bool);

fn sale(id: u32) -> Sale {
    (
        id,
        format!("né, {id}"),
        format!("2027-01-{:02}", id % 28 + 1),
        format!("{id}.25"),
        id.is_multiple_of(2),
    )
}

/// The ids that are not skipped.
fn booked(ids: RangeInclusive<u32>) -> impl Iterator<Item = u32> {
    ids.filter(|id| !id.is_multiple_of(14))
}

#[track_caller]
fn assert_table(place: &Place, table: &str, ids: RangeInclusive<u32>) {
    let rows = place.query::<Sale>(&format!("SELECT * FROM {table} ORDER BY id"));
    assert_eq!(rows, booked(ids).map(sale).collect::<Vec<_>>(), "{table}");
}

fn csv(ids: impl IntoIterator<Item = u32>) -> String {
    let line = |(id, name, day, price, paid)| format!("{id},\"{name}\",{day},{price},{paid}\n");
    ids.into_iter()
        .map(sale)
        .map(line)
        .fold("id,name,day,price,paid\n".to_owned(), |text, line| {
            text + &line
        })
}

fn csv_with_footer(ids: RangeInclusive<u32>) -> String {
    format!(
        "{}{} sales here, 1704.00 in all\n",
        csv(booked(ids.clone())),
        booked(ids).count()
    )
}

#[cfg(feature = "parquet")]
#[track_caller]
fn assert_parquet(path: &Path, ids: RangeInclusive<u32>) {
    use parquet::file::reader::SerializedFileReader;

    let rows = SerializedFileReader::new(File::open(path).unwrap())
        .unwrap()
        .into_iter();
    let text = |(id, name, day, price, paid)| {
        format!("{{id: {id}, name: \"{name}\", day: {day}, price: {price}, paid: {paid}}}")
    };
    let expected: Vec<_> = booked(ids).map(sale).map(text).collect();
    assert_eq!(
        rows.map(|row| row.unwrap().to_string()).collect::<Vec<_>>(),
        expected
    );
}

const RESUMED: &[&str] = &["resumed after record 30"];

fn finished_instances_are_refused(place: &Place) {
    let stored = Stored::restore(place);
    for (table, code, last_id) in [
        ("completed", 3, 60),
        ("pruned", 3, 60),
        ("abandoned", 6, 30),
    ] {
        stored
            .run(&format!(
                "run stored_load --input ./in/sales.csv --table {table}"
            ))
            .exits(code);
        assert_table(place, table, 1..=last_id);
    }
    stored
        .run("run stored_export --output ./out/completed.csv")
        .exits(3);
    assert_eq!(place.read("out/completed.csv"), csv_with_footer(1..=60));
    stored
        .run_with_target("run stored_load --input ./in/sales.csv --table completed_there")
        .exits(3);
    stored
        .run_with_target("run stored_slices --table completed_slices_there")
        .exits(3);

    // The checkpoints that completed partitions left in the target do not stand in a new instance's
    // way.
    stored.target.execute("DELETE FROM completed_slices_there");
    stored
        .run_with_target("run stored_slices --table completed_slices_there --new-instance")
        .exits(0);
    assert_table(&stored.target, "completed_slices_there", 1..=60);
}

fn a_paused_job_goes_on(place: &Place) {
    Stored::restore(place).run("run stored_pause").exits(0);
    assert_table(place, "paused", 1..=60);
    assert_eq!(
        place.query::<String>("SELECT total FROM posted"),
        ["1704.00"]
    );
}

fn incremental_positions_hold(place: &Place) {
    let stored = Stored::restore(place);
    for night in [2, 3] {
        for table in ["nightly", "nightly_pruned", "nightly_failed"] {
            stored
                .run(&format!(
                    "run stored_nightly --night {night} --table {table}"
                ))
                .exits(0);
            assert_table(place, table, 1..=night * 20);
        }
        stored
            .run_with_target(&format!(
                "run stored_nightly --night {night} --table nightly_there"
            ))
            .exits(0);
        assert_table(&stored.target, "nightly_there", 1..=night * 20);

        let output = format!("out/night-{night}.csv");
        stored
            .run(&format!(
                "run stored_nightly --night {night} --table nightly_file --output ./{output}"
            ))
            .exits(0);
        assert_eq!(
            place.read(&output),
            csv(booked(night * 20 - 19..=night * 20))
        );
    }
}

fn half_read_inputs_resume(place: &Place) {
    let stored = Stored::restore(place);
    // The pattern's stored list of files does not have this one.
    place.write("in/part-00000.csv", csv([100]));
    let inputs = [
        ("part-*.csv", "from_glob"),
        ("sales.json.gz", "from_json"),
        #[cfg(feature = "xml")]
        ("sales.xml", "from_xml"),
        #[cfg(feature = "xlsx")]
        ("sales.xlsx", "from_xlsx"),
        #[cfg(feature = "parquet")]
        ("sales.parquet", "from_parquet"),
    ];
    for (input, table) in inputs {
        let ran = stored
            .run(&format!(
                "run stored_load --input ./in/{input} --table {table}"
            ))
            .exits(0)
            .says(RESUMED);
        // The other positions are offsets into the file's own text, which still have their meaning.
        let warnings = usize::from(["from_xlsx", "from_parquet"].contains(&table));
        assert_eq!(
            ran.err
                .matches("the part already read cannot be verified")
                .count(),
            warnings,
            "{}",
            ran.err
        );
        assert_table(place, table, 1..=60);
    }
}

fn a_separate_target_resumes(place: &Place) {
    let stored = Stored::restore(place);
    // The kill left the repository behind the target.
    assert_eq!(place.latest().unwrap().status, Status::Dead);
    for table in ["failed_there", "killed_there"] {
        stored
            .run_with_target(&format!(
                "run stored_load --input ./in/sales.csv --table {table}"
            ))
            .exits(0);
        assert_table(&stored.target, table, 1..=60);
        stored.run("skips --export rejects.csv").exits(0);
        assert_eq!(place.read("rejects.csv"), csv([14, 28, 42, 56]));
    }
}

fn slices_resume(place: &Place) {
    let stored = Stored::restore(place);
    stored.run("run stored_slices --table slices").exits(0);
    assert_table(place, "slices", 1..=60);
    stored
        .run_with_target("run stored_slices --table slices_there")
        .exits(0);
    assert_table(&stored.target, "slices_there", 1..=60);
}

#[cfg(all(feature = "parquet", feature = "xlsx"))]
#[test]
fn slices_of_a_workbook_and_a_parquet_file_resume() {
    let place = Place::sqlite();
    let fixture = version_1().join("sliced_rows");
    copy_files(&fixture.join("in"), &place.path("in"));
    restore_database(&fixture.join("repository"), &place);
    for input in ["parquet", "xlsx"] {
        assert!(place.one::<u32>(&format!("SELECT count(*) FROM {input}")) > 20);
        place
            .run(&format!("run stored_sliced_rows --input {input}"))
            .exits(0)
            .says(&["resumed after record", "cannot be verified"]);
        assert_table(&place, input, 1..=60);
    }
}

fn half_written_files_resume(place: &Place) {
    let stored = Stored::restore(place);
    let resume = |output: &str| {
        stored
            .run(&format!("run stored_export --output ./out/{output}"))
            .exits(0)
            .says(RESUMED)
    };

    resume("series.csv.gz --rollover 20");
    for (path, ids) in stored.series("series", "csv.gz") {
        assert_eq!(
            String::from_utf8(gunzip(&path)).unwrap(),
            csv_with_footer(ids)
        );
    }

    resume("series.jsonl.zst --rollover 20");
    for (path, ids) in stored.series("series", "jsonl.zst") {
        let line = |(id, name, day, price, paid)| {
            format!(
                r#"{{"id":{id},"name":"{name}","day":"{day}","price":"{price}","paid":{paid}}}"#
            ) + "\n"
        };
        let text = String::from_utf8(zstd::decode_all(File::open(path).unwrap()).unwrap()).unwrap();
        assert_eq!(text, booked(ids).map(sale).map(line).collect::<String>());
    }

    #[cfg(feature = "parquet")]
    {
        resume("series.parquet --rollover 20");
        stored
            .series("series", "parquet")
            .into_iter()
            .for_each(|(path, ids)| assert_parquet(&path, ids));
        resume("whole.parquet");
        assert_parquet(&place.path("out/whole.parquet"), 1..=60);
    }

    #[cfg(feature = "xml")]
    {
        resume("whole.xml");
        let line = |(id, name, day, price, paid)| {
            format!(
                "<sale><id>{id}</id><name>{name}</name><day>{day}</day>\
                 <price>{price}</price><paid>{paid}</paid></sale>\n"
            )
        };
        let sales: String = booked(1..=60).map(sale).map(line).collect();
        let declaration = r#"<?xml version="1.0" encoding="UTF-8"?>"#;
        assert_eq!(
            place.read("out/whole.xml"),
            format!("{declaration}\n<sales>\n{sales}</sales>\n")
        );
    }
}

fn a_killed_export_resumes(place: &Place) {
    let stored = Stored::restore(place);
    stored
        .run("run stored_export --output ./out/killed.csv")
        .exits(0)
        .says(RESUMED);
    assert_eq!(place.read("out/killed.csv"), csv_with_footer(1..=60));
    assert_eq!(stored.outputs("killed"), ["killed.csv"]);
}

/// Of the series, the first file has been renamed and the others have not.
fn sealed_files_are_published(place: &Place) {
    let stored = Stored::restore(place);
    stored
        .run("run stored_export --output ./out/sealed.csv")
        .exits(0)
        .says(&["resumed after record 60"]);
    assert_eq!(place.read("out/sealed.csv"), csv_with_footer(1..=60));
    assert_eq!(stored.outputs("sealed.csv"), ["sealed.csv"]);

    stored
        .run("run stored_export --output ./out/sealed.csv.gz --rollover 20")
        .exits(0);
    for (path, ids) in stored.series("sealed", "csv.gz") {
        assert_eq!(
            String::from_utf8(gunzip(&path)).unwrap(),
            csv_with_footer(ids)
        );
    }
}

fn a_tee_resumes(place: &Place) {
    Stored::restore(place)
        .run("run stored_tee")
        .exits(0)
        .says(RESUMED);
    assert_table(place, "tee", 1..=60);
    assert_eq!(place.read("out/tee.csv"), csv(booked(1..=60)));
}

/// The first and the last partition have completed.
fn partitions_with_files_resume(place: &Place) {
    let stored = Stored::restore(place);
    stored.run("run stored_parts --output ./out/parts").exits(0);
    stored
        .run("run stored_parts --output ./out/joint --rejects ./out/joint/rejects.csv")
        .exits(0);
    for (part, skipped) in [(1, &[14][..]), (2, &[28]), (3, &[42, 56])] {
        let expected = csv(booked(part * 20 - 19..=part * 20));
        assert_eq!(
            place.read(&format!("out/parts/part-0000{part}.csv")),
            expected
        );
        assert_eq!(
            place.read(&format!("out/joint/part-0000{part}.csv")),
            expected
        );
        assert_eq!(
            place.read(&format!("out/parts/part-0000{part}.rejects")),
            csv(skipped.iter().copied())
        );
    }
    assert_eq!(place.read("out/joint/rejects.csv"), csv([14, 28, 42, 56]));
}

fn history_can_be_shown_and_pruned(place: &Place) {
    let stored = Stored::restore(place);
    let listed = stored.run("list --limit 100 --json").exits(0).json();
    assert_eq!(listed.as_array().unwrap().len(), 32);
    for execution in 3..=34 {
        stored.run(&format!("status {execution}")).exits(0);
    }
    stored
        .run("skips 3")
        .exits(0)
        .says(&["sales.csv line 15", "an unlucky number"]);

    stored.run("prune --older-than 0s").exits(0);
    stored
        .run("run stored_load --input ./in/sales.csv --table completed")
        .exits(3);
    stored
        .run("run stored_nightly --night 2 --table nightly")
        .exits(0);
    assert_table(place, "nightly", 1..=40);
}
