//! The generated launcher, as an operator meets it.

use std::fs;
use std::process::Stdio;

use serde_json::json;

use crate::support::{Place, Ran, assert_has, entries_csv, tests_on};

tests_on!(sqlite, postgres:
    skips_are_grouped_listed_and_exported_to_be_fed_again,
    a_dry_run_leaves_nothing_behind,
    restart_abandon_and_prune_keep_identity,
    the_schema_can_be_made_by_hand_under_a_prefix,
    a_changed_input_is_refused_with_ways_forward_that_work,
);

#[test]
fn parameters_are_typed_and_their_spelling_is_no_part_of_identity() {
    let place = Place::sqlite();
    fs::create_dir(place.path("sub")).unwrap();
    place
        .run("run kinds --day 2027-01-02 --file a.csv --region eu --region us --full --count 7 --comment one")
        .exits(0);
    place
        .run("run kinds --count 007 --full --region eu us --file ./sub/../a.csv --day=2027-01-02 --comment two")
        .exits(3)
        .says(&["--new-instance"]);
    place.run("run kinds --day 2027-01-02").exits(0);
    place
        .run("run kinds --day 2027-01-02 --count 10 --full=false")
        .exits(3);
    Ran::of(
        place
            .command("run kinds --day 2027-01-02 --new-instance")
            .env("BATCH_API_TOKEN", "hunter2"),
    )
    .exits(0);
    let seen = [
        r#"2027-01-02 7 Some("a.csv") ["eu", "us"] true Some("one") false"#,
        "2027-01-02 10 None [] false None false",
        "2027-01-02 10 None [] false None true",
    ];
    assert_eq!(place.query::<String>("SELECT text FROM seen"), seen);
}

#[test]
fn bad_usage_is_named_exits_2_and_leaves_no_database() {
    let place = Place::sqlite();
    place.run("run kinds").exits(2).says(&["--day"]);
    place
        .run("run kinds --day tomorrow")
        .exits(2)
        .says(&["\"tomorrow\" is not valid for --day"]);
    place
        .run("run kinds --day 2027-01-02 --count 101")
        .exits(2)
        .says(&["--count: at most 100"]);
    place
        .run("run kinds --day 2027-01-02 --api-token x")
        .exits(2)
        .says(&["--api-token"]);
    place.run("run lod").exits(2).says(&["load"]);
    place
        .run("run load --input a --set enter.chunks=5")
        .exits(2)
        .says(&["no setting `chunks`"]);
    place
        .run("run load --input a --set enter.chunk=0")
        .exits(2)
        .says(&["from 1"]);
    assert_eq!(
        place.run("--json run kinds").exits(2).json()["status"],
        "INVALID"
    );
    place.run("status").exits(1).says(&["there is no database"]);
    assert!(!place.path("batch.db").exists());
    place
        .run("run load --input a --set entre.chunk=5")
        .exits(2)
        .says(&["did you mean `enter`?"]);
    place.run("run kinds --help").exits(0).says(&[
        "The day to work on.",
        "[default: 10]",
        "BATCH_API_TOKEN",
    ]);
}

#[test]
fn bad_files_and_databases_are_named_without_a_panic() {
    let place = Place::sqlite();
    place.write("short.csv", "id,name\n1,a\n");
    place.write(
        "notes.db",
        "These are notes, and long enough to be taken for the header of a database file. "
            .repeat(9),
    );
    fs::create_dir(place.path("directory.db")).unwrap();
    for (arguments, parts) in [
        ("--input missing.csv", &["missing.csv", "No such file"][..]),
        ("--input short.csv", &["short.csv", "no column `cents`"]),
        ("--input directory.db", &["directory.db"]),
        (
            "--input short.csv --database notes.db",
            &["notes.db", "not a database"],
        ),
        (
            "--input short.csv --database nowhere/batch.db",
            &["nowhere/batch.db"],
        ),
        (
            "--input short.csv --database directory.db",
            &["directory.db", "directory"],
        ),
        (
            "--input short.csv --database /proc/batch.db",
            &["/proc/batch.db"],
        ),
        (
            "--input short.csv --database mysql://host/db",
            &["mysql://"],
        ),
    ] {
        let ran = place
            .run(&format!("run load {arguments}"))
            .exits(1)
            .says(parts);
        assert!(!ran.err.contains("panicked"));
    }
    assert!(
        place.read("notes.db").starts_with("These are notes")
            && !place.path("notes.db-locks").exists()
    );
}

#[test]
#[cfg(target_os = "linux")]
fn a_user_who_may_not_write_the_database_is_told_and_leaves_nothing_behind() {
    use std::os::fd::AsRawFd;
    use std::os::unix::{fs::PermissionsExt, process::CommandExt};

    let place = Place::sqlite();
    place.write("in.csv", entries_csv(3, 5));
    place.run("run load --input in.csv").exits(0);
    for (path, mode) in [("", 0o777), ("batch.db", 0o444)] {
        fs::set_permissions(place.path(path), fs::Permissions::from_mode(mode)).unwrap();
    }
    // Through a descriptor, since another user may not be able to reach the build directory.
    let program = fs::File::open(env!("CARGO_BIN_EXE_test-app")).unwrap();
    let mut command = std::process::Command::new(format!("/proc/self/fd/{}", program.as_raw_fd()));
    if nix::unistd::geteuid().is_root() {
        command.uid(65534).gid(65534);
    }
    let before = place.files();
    crate::support::Ran::of(command.arg("list").current_dir(place.path("")))
        .exits(1)
        .says(&["batch.db", "read-only"]);
    assert_eq!(place.files(), before);
    assert!(!place.path("batch.db-shm").exists());
}

#[test]
fn every_command_has_json() {
    let place = Place::sqlite();
    place.write("in.csv", entries_csv(10, 5));
    let ran = place.run("run --json load --input in.csv").exits(0).json();
    let step = &ran["steps"][1];
    assert_eq!(
        json!([
            ran["execution"],
            ran["status"],
            step["name"],
            step["status"]
        ]),
        json!([1, "COMPLETED", "enter", "COMPLETED"])
    );
    assert_eq!(
        json!([
            step["read"],
            step["written"],
            step["filtered"],
            step["skipped"]
        ]),
        json!([10, 8, 0, 2])
    );
    assert_eq!(place.run("--json status").exits(0).json(), ran);
    assert_eq!(place.run("list load --json").exits(0).json(), json!([ran]));
    assert_eq!(
        place.run("list --status failed --json").exits(0).json(),
        json!([])
    );
    assert_eq!(
        place.run("run load --input in.csv --json").exits(3).json()["status"],
        "ALREADY_COMPLETE"
    );
    assert_eq!(
        place.run("skips --json").exits(0).json()["skips"][0]["original"],
        "5,name 5,many\n"
    );
    assert!(
        place
            .run("jobs --json")
            .exits(0)
            .json()
            .as_array()
            .unwrap()
            .iter()
            .any(|job| job["name"] == "load")
    );
    assert_eq!(
        place.run("prune --older-than 30d --json").exits(0).json(),
        json!({ "executions": 0, "skips": 0 })
    );
    assert_has(
        &place.run("schema --json").exits(0).json()["schema"],
        &["CREATE TABLE batch_instance"],
    );
    assert_has(
        &place.run("completions bash --json").exits(0).json()["script"],
        &["--new-instance"],
    );
    place
        .run("run load --input in.csv --database :memory:")
        .exits(0);
}

#[test]
fn settings_come_from_the_file_the_environment_and_the_line_in_that_order() {
    let place = Place::sqlite();
    place.write("in.csv", entries_csv(60, 0));
    place.write("batch.toml", "[jobs.load]\nenter.chunk = 10\n");
    let commits = |command: &mut std::process::Command| {
        Ran::of(command.args(["--json", "--new-instance"]))
            .exits(0)
            .json()["steps"][1]["commits"]
            .clone()
    };
    assert_eq!(commits(&mut place.command("run load --input in.csv")), 6);
    assert_eq!(
        commits(
            place
                .command("run load --input in.csv")
                .env("BATCH_SET", "enter.chunk=20")
        ),
        3
    );
    assert_eq!(
        commits(
            place
                .command("run load --input in.csv --set enter.chunk=30")
                .env("BATCH_SET", "enter.chunk=20")
        ),
        2
    );
    place
        .run("run load --input in.csv --new-instance --set total.chunk=5")
        .exits(0)
        .says(&["no step that ran took the setting `total.chunk=5`"]);
    place
        .run("run load --input in.csv --new-instance --set enter.threads=2")
        .exits(1)
        .says(&["`enter.threads=2` does not apply"]);
    place.write("batch.toml", "[jobs.lod]\nenter.chunk = 10\n");
    place
        .run("list")
        .exits(2)
        .says(&["batch.toml", "no job `lod`"]);
    place.write("batch.toml", "\ndatabse = \"postgres://u:hunter2@h/d\"\n");
    assert!(
        !place
            .run("list")
            .exits(2)
            .says(&["line 2", "databse"])
            .err
            .contains("hunter2")
    );
}

#[test]
fn what_may_not_be_restarted_exits_6() {
    let place = Place::sqlite();
    place.run("run once").exits(1);
    place
        .run("run once")
        .exits(6)
        .says(&["restartable = false"]);
    place.run("run once --new-instance").exits(1);
    for code in [1, 1, 6] {
        place.run("run twice").exits(code);
    }
}

#[test]
fn a_record_cannot_repaint_the_terminal() {
    let place = Place::sqlite();
    place.write(
        "in.csv",
        "id,name,cents\n1,\u{1b}[2J\u{9b}31m\u{7}\u{202e},\u{1b}]0;x\n",
    );
    let panicking = Ran::of(
        place
            .command("run fail --panics --message")
            .arg("\u{1b}[2J"),
    )
    .exits(1);
    let shown = [
        "run load --input in.csv",
        "skips",
        "skips --json",
        "status",
        "status 1",
        "list",
    ]
    .map(|arguments| place.run(arguments).exits(0));
    for ran in shown.iter().chain([&panicking]) {
        assert!(
            !format!("{}{}", ran.out, ran.err)
                .contains(|c: char| c.is_control() && c != '\n' || c == '\u{202e}'),
            "{ran:?}"
        );
    }
    assert_has(&shown[1].out, &["\\u{1b}[2J"]);
}

#[test]
fn secrets_and_passwords_are_neither_shown_nor_stored() {
    let place = Place::sqlite();
    let mut text = String::new();
    for arguments in [
        "run fail",
        "run fail --panics",
        "run kinds --day 2027-01-02",
        "run load --input a --database postgres://u:hunter2@127.0.0.1:1/d",
        "run load --input a --database postgres://u@127.0.0.1:1/d?password=hunter2",
        "run load postgres://u:hunter2@127.0.0.1:1/d",
        "run fail --message postgres://u:hunter2@127.0.0.1:1/d",
        "list --json",
        "--help",
    ] {
        let ran = Ran::of(place.command(arguments).env("BATCH_API_TOKEN", "swordfish"));
        text += &(ran.out + &ran.err);
    }
    text += &String::from_utf8_lossy(&fs::read(place.path("batch.db")).unwrap());
    assert!(
        text.contains("no[secret]") && !text.contains("swordfish") && !text.contains("hunter2")
    );
}

#[test]
fn a_closed_pipe_is_no_error() {
    let place = Place::sqlite();
    place.write("in.csv", entries_csv(100, 2));
    for arguments in [
        "run load --input in.csv",
        "skips",
        "list --json",
        "completions zsh",
        "--help",
    ] {
        let closed = || Stdio::from(std::io::pipe().unwrap().1);
        assert_eq!(
            place
                .command(arguments)
                .stdout(closed())
                .stderr(closed())
                .status()
                .unwrap()
                .code(),
            Some(0),
            "{arguments}"
        );
    }
}

fn skips_are_grouped_listed_and_exported_to_be_fed_again(place: &Place) {
    place.write(
        "in.csv",
        "\u{feff}Name;ID;Cents\r\n\"a\r\nb\";1;x\r\nc;2;5\r\nd;3;-1\r\ne;4;y",
    );
    place
        .run("run load --input in.csv --set enter.chunk=1 --fail-at 3")
        .exits(1);
    place
        .run("run load --input in.csv")
        .exits(0)
        .says(&["in.csv line 2: column `cents` holds \"x\": not a number"]);
    let listed = place.run("skips --json").exits(0).json();
    assert_eq!(
        json!([
            listed["groups"][0]["count"],
            listed["groups"][1]["phase"],
            listed["skips"][2]["line"]
        ]),
        json!([2, "write", 6])
    );
    assert_eq!(
        place.run("skips 1 --json").json()["skips"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
    assert_eq!(
        place.run("skips --search d;3 --json").json()["skips"][0]["record"],
        3
    );

    place
        .run("skips --export rejects.csv")
        .exits(0)
        .says(&["3 skipped records"]);
    assert_eq!(
        place.read("rejects.csv"),
        "\u{feff}Name;ID;Cents\r\n\"a\r\nb\";1;x\r\nd;3;-1\r\ne;4;y"
    );
    place.write(
        "rejects.csv",
        place.read("rejects.csv").replace(['x', 'y', '-'], "7"),
    );
    place.run("run load --input rejects.csv").exits(0);
    place.assert_entries(4, 0);
}

fn a_dry_run_leaves_nothing_behind(place: &Place) {
    let dry_run = || {
        let ran = place
            .run("run everywhere --dry-run --json")
            .exits(0)
            .says(&[
                "send would write {\"n\":1}",
                "no row or output file was kept",
            ])
            .json();
        assert_eq!(
            json!([
                ran["steps"][1]["written"],
                ran["steps"][1]["filtered"],
                ran["steps"][1]["skipped"]
            ]),
            json!([2, 3, 1])
        );
        assert!(place.files().is_empty());
    };
    dry_run();
    assert!(!place.path("batch.db").exists() && !place.path("batch.db-locks").exists());
    assert!(place.latest().is_none());
    dry_run();
    assert!(place.latest().is_none());
    place.run("run everywhere").exits(0);
    assert_eq!(place.files(), ["mail-1", "mail-5", "numbers.csv"]);
}

fn restart_abandon_and_prune_keep_identity(place: &Place) {
    place.write("in.csv", entries_csv(300, 7));
    place
        .run("run load --input in.csv --tag resumable --fail-at 150")
        .exits(1)
        .says(&["restart 1"]);
    place
        .run("run load --input in.csv --tag limited --set enter.skip_limit=20")
        .exits(1)
        .says(&["skip limit of 20"]);
    place.run("restart").exits(0).says(&["tag = limited"]);
    place.run("restart 2").exits(3);
    place
        .run("run load --input in.csv --tag abandoned --die-at 150")
        .was_killed();
    crate::support::wait_for(|| {
        place
            .latest()
            .filter(|execution| !execution.status.is_running())
    });
    place.run("abandon 4").exits(0);
    place.run("abandon 3").exits(1).says(&["has completed"]);

    assert_eq!(
        place.run("prune --older-than 0s --json").exits(0).json(),
        json!({ "executions": 3, "skips": 42 + 14 })
    );
    place.run("run load --input in.csv --tag limited").exits(3);
    place
        .run("run load --input in.csv --tag abandoned")
        .exits(6);
    place
        .run("run load --input in.csv --tag resumable")
        .exits(0)
        .says(&["execution 5", "resumed after record 100"]);
}

fn the_schema_can_be_made_by_hand_under_a_prefix(place: &Place) {
    place.execute(&place.run("schema --table-prefix ops_").exits(0).out);
    place
        .run("run kinds --day 2027-01-02 --table-prefix ops_")
        .exits(0);
    assert_eq!(
        place.query::<String>("SELECT status FROM ops_execution"),
        ["COMPLETED"]
    );
    place.execute("UPDATE ops_version SET version = 99");
    place
        .run("list --table-prefix ops_")
        .exits(1)
        .says(&["version 99", "newer"]);
    place
        .run("list --table-prefix a;b")
        .exits(1)
        .says(&["table prefix"]);
}

fn a_changed_input_is_refused_with_ways_forward_that_work(place: &Place) {
    let input = entries_csv(500, 0);
    place.write("in.csv", input.replace("name 50,50", "name 50,bad"));
    place.run("run load --input in.csv --fail-at 250").exits(1);
    // A repair after the checkpoint is accepted.
    place.write(
        "in.csv",
        input
            .replace("name 50,50", "name 50,bad")
            .replace("name 250", "mended"),
    );
    place
        .run("run load --input in.csv --fail-at 350")
        .exits(1)
        .says(&["the planned failure"]);

    place.write("in.csv", &input);
    let ways = [
        "has changed before line 302",
        "--set enter.resume=record",
        "already written or skipped are not read again",
        "--new-instance",
    ];
    place.run("run load --input in.csv").exits(1).says(&ways);
    place
        .run("run load --input in.csv --set enter.resume=record --fail-at 450")
        .exits(1)
        .says(&["the planned failure"]);
    place.run("run load --input in.csv").exits(0);
    assert_eq!(
        place.one::<(u32, u32)>("SELECT count(*), count(DISTINCT id) FROM entries"),
        (499, 499)
    );
}
