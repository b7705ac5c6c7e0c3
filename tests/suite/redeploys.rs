//! An instance stays one instance through a changed program, another spelling, and a restored
//! repository.

use std::fs;
use std::sync::{Arc, Mutex};

use batch_runtime::testing::TestJob;
use batch_runtime::{Param, ParamSpec, by_ref, prelude::*};
use serde::Serialize;

use crate::support::{Place, assert_has, entries_csv, tests_on};

tests_on!(sqlite, postgres:
    a_parameter_that_is_added_with_a_default_keeps_old_instances,
    a_changed_default_refuses_the_command_that_began_an_unfinished_instance,
    a_parameter_that_is_taken_away_again_keeps_the_instances_that_left_it_alone,
    an_input_is_the_same_through_a_link,
    a_link_that_is_pointed_at_the_next_file_does_not_change_an_instance,
    a_renamed_step_is_refused_before_it_writes,
    an_instance_that_was_replaced_cannot_be_restarted,
    a_restored_repository_goes_on_from_the_target,
    prune_removes_what_partitions_left_in_a_target,
);

/// Launches a job with the parameter `file` and these others, and gives its instance.
fn launch(
    place: &Place,
    params: &[ParamSpec],
    given: &[(&str, &str)],
    fails: bool,
) -> Result<i64, LaunchError> {
    let job = JobDefinition::new(
        "load",
        move |_| if fails { Err("no".into()) } else { Ok(()) },
    );
    let job = params.iter().cloned().fold(
        job.param(Param::new::<String>("file")),
        JobDefinition::param,
    );
    let request = given
        .iter()
        .fold(JobRequest::of(job), |request, (name, value)| {
            request.param(name, value)
        });
    JobLauncher::new(place.repository())
        .run(request)
        .map(|execution| execution.instance)
}

#[track_caller]
fn assert_complete(launched: Result<i64, LaunchError>, expected: i64) {
    assert!(
        matches!(launched, Err(LaunchError::AlreadyComplete { instance, .. }) if instance == expected),
        "{launched:?}"
    );
}

fn a_parameter_that_is_added_with_a_default_keeps_old_instances(place: &Place) {
    let since = ParamSpec::from(Param::new::<u32>("since").fixed_default(1900));
    let strict = ParamSpec::from(Param::new::<bool>("strict").fixed_default(true));
    let day = |today: &str| ParamSpec::from(Param::new::<String>("day").default(today));
    let done = launch(place, &[], &[("file", "done")], false).unwrap();
    let dead = launch(
        place,
        std::slice::from_ref(&since),
        &[("file", "dead")],
        true,
    )
    .unwrap();

    let on = |today| [day(today), since.clone(), strict.clone()];
    assert_complete(
        launch(place, &on("Monday"), &[("file", "done")], false),
        done,
    );
    assert_complete(
        launch(
            place,
            &on("Monday"),
            &[("file", "done"), ("since", "1900")],
            false,
        ),
        done,
    );
    assert_eq!(
        launch(place, &on("Monday"), &[("file", "dead")], true).unwrap(),
        dead
    );
    assert_eq!(
        launch(
            place,
            &on("Tuesday"),
            &[("file", "dead"), ("day", "Monday")],
            false
        )
        .unwrap(),
        dead
    );

    // Other values, and tomorrow's default, are other work.
    for (today, name, value) in [
        ("Monday", "since", "1950"),
        ("Monday", "strict", "false"),
        ("Tuesday", "since", "1900"),
    ] {
        assert!(
            launch(place, &on(today), &[("file", "done"), (name, value)], false).unwrap() > dead
        );
    }
    assert_complete(launch(place, &[], &[("file", "done")], false), done);
}

#[job]
fn before(_job: &Job, #[param(default = 1900)] _since: u32) -> Result<()> {
    Err("no".into())
}

fn a_changed_default_refuses_the_command_that_began_an_unfinished_instance(place: &Place) {
    let since = |default: u32| {
        [ParamSpec::from(
            Param::new::<u32>("since").fixed_default(default),
        )]
    };
    let dead = launch(place, &since(1900), &[("file", "a")], true).unwrap();
    launch(
        place,
        &since(1900),
        &[("file", "b"), ("since", "1950")],
        true,
    )
    .unwrap();
    let refusal = launch(place, &since(2000), &[("file", "a")], false).unwrap_err();
    assert_has(
        refusal,
        &[
            &format!("instance {dead}"),
            r#"resume it with `JobRequest::param("since", "1900")`"#,
        ],
    );
    launch(place, &since(2000), &[("file", "b")], false).unwrap();
    assert_eq!(
        launch(
            place,
            &since(2000),
            &[("file", "a"), ("since", "1900")],
            false
        )
        .unwrap(),
        dead
    );
    assert!(launch(place, &since(2000), &[("file", "a")], false).unwrap() > dead);

    // The attribute's literal is such a default.
    let launcher = JobLauncher::new(place.repository());
    launcher.run(JobRequest::of(before::definition())).unwrap();
    let after = JobDefinition::new("before", |_| Ok(())).param(since(2000)[0].clone());
    assert!(matches!(
        launcher.run(JobRequest::of(after)),
        Err(LaunchError::DefaultChanged { .. })
    ));
}

fn an_input_is_the_same_through_a_link(place: &Place) {
    for (first, others) in [
        ("in.csv", ["link.csv", "here/in.csv"]),
        ("here/link.csv", ["in.csv", "link.csv"]),
    ] {
        let place = place.another();
        place.write("in.csv", entries_csv(300, 0));
        std::os::unix::fs::symlink("in.csv", place.path("link.csv")).unwrap();
        std::os::unix::fs::symlink(".", place.path("here")).unwrap();
        place
            .run(&format!("run load --input {first} --fail-at 250"))
            .exits(1);
        place
            .run(&format!("run load --input {}", others[0]))
            .exits(0)
            .says(&["resumed after record 200"]);
        place
            .run(&format!("run load --input {}", others[1]))
            .exits(3);
        place.assert_entries(300, 0);
    }
}

fn a_parameter_that_is_taken_away_again_keeps_the_instances_that_left_it_alone(place: &Place) {
    let number = |name| ParamSpec::from(Param::new::<u32>(name).fixed_default(1));
    let both = [number("old"), number("new")];
    let done = launch(place, &both, &[("file", "done")], false).unwrap();
    let dead = launch(place, &both, &[("file", "dead")], true).unwrap();
    let other = launch(place, &both, &[("file", "other"), ("new", "2")], false).unwrap();
    assert_complete(launch(place, &both[..1], &[("file", "done")], false), done);
    assert_eq!(
        launch(place, &both[..1], &[("file", "dead")], false).unwrap(),
        dead
    );
    assert!(launch(place, &both[..1], &[("file", "other")], false).unwrap() > other);
    assert!(launch(place, &both[..1], &[("file", "done"), ("old", "2")], false).unwrap() > other);
}

fn a_link_that_is_pointed_at_the_next_file_does_not_change_an_instance(place: &Place) {
    let point_at = |file: &str| {
        let _ = fs::remove_file(place.path("current.csv"));
        std::os::unix::fs::symlink(file, place.path("current.csv")).unwrap();
    };
    place.write("monday.csv", entries_csv(300, 0));
    place.write("copy.csv", entries_csv(300, 0));
    place.write("tuesday.csv", "id,name,cents\n301,name,1\n");
    point_at("monday.csv");
    place
        .run("run load --input current.csv --fail-at 150")
        .exits(1);
    point_at("copy.csv");
    place
        .run("run load --input current.csv --fail-at 250")
        .exits(1)
        .says(&["the planned failure"]);
    point_at("tuesday.csv");
    place
        .run("restart 1")
        .exits(6)
        .says(&["monday.csv", "in place of the link"]);
    place
        .run("run load --input monday.csv")
        .exits(0)
        .says(&["resumed after record 200"]);
    place
        .run("run load --input current.csv --new-instance")
        .exits(0);
    for file in ["monday.csv", "tuesday.csv"] {
        place.run(&format!("run load --input {file}")).exits(3);
    }
    place.assert_entries(301, 0);
}

#[derive(Serialize, serde::Deserialize)]
struct Number {
    n: u32,
}

fn load(
    name: &str,
    numbers: std::ops::Range<u32>,
    fails_at: u32,
) -> impl batch_runtime::Step<Output = StepReport> + use<> {
    let check = by_ref(move |n: &u32, _| {
        if *n == fails_at {
            Err("no".into())
        } else {
            Ok(Some(Number { n: *n }))
        }
    });
    ChunkStep::new(name, check)
        .chunk(10)
        .read(IterReader::new(numbers))
        .write(TableWriter::new("numbers"))
}

fn a_renamed_step_is_refused_before_it_writes(place: &Place) {
    type Body = fn(&Job, &str, u32) -> Result<()>;
    let half_done: Body = |job, name, fails_at| job.run(load(name, 0..100, fails_at)).map(drop);
    let completed: Body = |job, name, fails_at| {
        job.run(load(name, 0..100, 999))?;
        if fails_at < 100 {
            Err("later".into())
        } else {
            Ok(())
        }
    };
    let partitioned: Body = |job, name, fails_at| {
        job.run(Partitioned::new(name, Plan::of([0, 50]), |from| {
            load("part", from..from + 50, fails_at)
        }))
        .map(drop)
    };
    let repeating: Body = |job, name, fails_at| {
        let round = Tasklet::repeat(name, |db, _, n: &mut u32| {
            db.execute("INSERT INTO numbers VALUES (?)", *n)?;
            *n += 1;
            if *n == fails_at {
                Err("no".into())
            } else {
                Ok(if *n < 100 {
                    Repeat::Continue
                } else {
                    Repeat::Finished
                })
            }
        });
        job.run(round).map(drop)
    };
    for body in [half_done, completed, partitioned, repeating] {
        let place = place.another();
        place.execute("CREATE TABLE numbers (n INT)");
        let count = || place.one::<u32>("SELECT count(*) FROM numbers");
        let test = place.test();
        test.run(|job| body(job, "load", 75)).unwrap_err();
        let before = count();
        assert_has(
            test.run(|job| body(job, "import", 999)).unwrap_err(),
            &["step `load`", "under a new name"],
        );
        assert_eq!(count(), before);
        test.run(|job| {
            job.run(Tasklet::new("added", |_, _| Ok(())))
                .and_then(|()| body(job, "load", 999))
        })
        .unwrap();
        assert_eq!(count(), 100);
    }
}

#[test]
fn a_branch_that_has_not_begun_is_not_taken_for_a_renamed_step() {
    let test = TestJob::new().unwrap();
    test.db()
        .unwrap()
        .execute_batch("CREATE TABLE numbers (n INT)")
        .unwrap();
    test.run(|job| job.run(load("a", 0..50, 25))).unwrap_err();
    let (second_done, wait) = std::sync::mpsc::channel();
    let restart = test.run(|job| {
        let first = move || wait.recv().map(|()| job.run(load("a", 0..50, 999)))?;
        job.split(first, move || {
            job.run(load("b", 50..100, 999))
                .inspect(|_| second_done.send(()).unwrap())
        })
    });
    assert_eq!(restart.map(|(a, b)| a.written + b.written).unwrap(), 100);
}

fn an_instance_that_was_replaced_cannot_be_restarted(place: &Place) {
    place.write("in.csv", entries_csv(1000, 0));
    place.run("run load --input in.csv --fail-at 750").exits(1);
    place.execute("DELETE FROM entries");
    place.run("run load --input in.csv --new-instance").exits(0);
    place.run("restart 1").exits(6).says(&["a later instance"]);
    assert!(!place.run("status 1").exits(0).out.contains("To resume"));
    place.assert_entries(1000, 0);
}

fn a_restored_repository_goes_on_from_the_target(target: &Place) {
    // How the run after the backup ends, and whether the backup knows the step's progress.
    for (lost_runs, backup_at) in [
        (&["--fail-at 650"][..], 350),
        (&["--fail-at 650", "--fail-at 850"], 350),
        (&[""], 350),
        (&[""], 1),
    ] {
        let place = Place::sqlite();
        let target = target.another();
        place.write("in.csv", entries_csv(1000, 0));
        let run = |more: &str| {
            crate::support::Ran::of(
                place
                    .command(&format!("run load --input in.csv {more}"))
                    .env("BATCH_TARGET", &target.url),
            )
        };
        run(&format!("--fail-at {backup_at}")).exits(1);
        let backup = fs::read(place.path("batch.db")).unwrap();
        lost_runs
            .iter()
            .for_each(|more| drop(run(more).exits(i32::from(!more.is_empty()))));
        place.write("batch.db", backup);
        assert_eq!(run("--json").exits(0).json()["steps"][1]["written"], 1000);
        run("").exits(3);
        target.assert_entries(1000, 0);
    }
}

#[test]
fn a_restored_repository_writes_the_same_reject_file() {
    let place = Place::sqlite();
    let target = Place::sqlite();
    target.execute("CREATE TABLE numbers (n INT)");
    let input = place.write("in.csv", "n\n1\ntwo\n3\n");
    let rejects = place.path("rejects.csv.gz");
    let load = || {
        let step = ChunkStep::new("load", batch_runtime::pass_through())
            .skip(Errors::of::<ParseError>())
            .skip_limit(1);
        let table = TableWriter::new("numbers").database(&target.url);
        place.test().run_step(
            step.reject_file(&rejects)
                .read(CsvReader::<Number>::new(&input))
                .write(table),
        )
    };
    place.test().run(|_| Err::<(), _>("no".into())).unwrap_err();
    let backup = fs::read(place.path("batch.db")).unwrap();
    load().unwrap();
    place.write("batch.db", backup);
    assert_eq!(load().unwrap().skipped, 1);
    let text = std::io::read_to_string(flate2::read::GzDecoder::new(
        fs::File::open(&rejects).unwrap(),
    ));
    assert_eq!(text.unwrap(), "n\ntwo\n");
}

fn load_in_parts(test: &TestJob, name: &str, target: &str) -> Result<StepReport<Vec<()>>> {
    test.run_step(Partitioned::new(name, Plan::of([0, 10, 20]), |from| {
        let numbers = IterReader::new((from..from + 10).map(|n| Number { n }));
        let table = TableWriter::new("numbers").database(target);
        ChunkStep::new("part", batch_runtime::pass_through())
            .read(numbers)
            .write(table)
    }))
}

#[test]
fn a_restored_repository_finds_the_partitions_that_ran_after_its_backup() {
    let place = Place::sqlite();
    let target = Place::sqlite();
    target.execute("CREATE TABLE numbers (n INT)");
    place.test().run(|_| Err::<(), _>("no".into())).unwrap_err();
    let backup = fs::read(place.path("batch.db")).unwrap();
    load_in_parts(&place.test(), "load", &target.url).unwrap();
    place.write("batch.db", backup);
    assert_eq!(
        load_in_parts(&place.test(), "load", &target.url)
            .unwrap()
            .written,
        30
    );
    assert_eq!(target.one::<u32>("SELECT count(*) FROM numbers"), 30);
}

fn prune_removes_what_partitions_left_in_a_target(target: &Place) {
    let place = Place::sqlite();
    target.execute("CREATE TABLE numbers (n INT)");
    load_in_parts(&place.test(), "load", &target.url).unwrap();
    let left = || {
        target.one::<(u32, u32)>(
            "SELECT (SELECT count(*) FROM batch_checkpoint), (SELECT count(*) FROM batch_finished)",
        )
    };
    assert_eq!(left(), (0, 3));
    place.run("prune --older-than 0s").exits(0);
    if target.is_postgres() {
        place.write("in.csv", entries_csv(1, 0));
        crate::support::Ran::of(
            place
                .command("run load --input in.csv")
                .env("BATCH_TARGET", &target.url),
        )
        .exits(0);
    }
    // On a server, what is left is of the two steps that have just run.
    assert_eq!(left(), (0, if target.is_postgres() { 2 } else { 0 }));
}

#[derive(Clone, Default)]
struct Alerts(Arc<Mutex<Vec<Alert>>>);

type Alert = (Status, Option<String>);

impl Listener for Alerts {
    fn after_job(&self, execution: &JobExecution) {
        self.0
            .lock()
            .unwrap()
            .push((execution.status, execution.error.clone()));
    }
}

#[cfg(feature = "postgres")]
#[test]
fn a_listener_hears_of_a_job_whose_repository_went_down() {
    let server = Arc::new(crate::support::postgres::Server::new());
    let alerts = Alerts::default();
    let launcher =
        JobLauncher::new(JobRepository::open(server.url()).unwrap()).listener(alerts.clone());
    let job = JobDefinition::new("load", move |job| {
        job.run(Tasklet::new("crash", |_, _| {
            server.crash();
            Ok(())
        }))
    });
    launcher.run(JobRequest::of(job)).unwrap_err();
    let [(Status::Failed, Some(error))] = &alerts.0.lock().unwrap()[..] else {
        panic!("no alert")
    };
    assert_has(error, &["step `crash`", "could not be recorded"]);
}

#[test]
fn a_listener_hears_of_a_job_whose_end_cannot_be_recorded() {
    let place = Place::sqlite();
    let alerts = Alerts::default();
    let job = JobDefinition::new("load", |job| {
        job.run(Tasklet::new("drop", |db, _| {
            db.execute_batch("DROP TABLE batch_execution")
        }))
    });
    JobLauncher::new(place.repository())
        .listener(alerts.clone())
        .run(JobRequest::of(job))
        .unwrap_err();
    let [(Status::Failed, Some(error))] = &alerts.0.lock().unwrap()[..] else {
        panic!("no alert")
    };
    assert_has(error, &["cannot record the end of the job"]);
}

#[test]
fn a_dry_run_leaves_out_a_tasklet_that_can_only_act_outside() {
    let place = Place::sqlite();
    place.write("in.csv", "");
    let said = [
        "did run, and what they did elsewhere stays: measure\n",
        "did not run: archive",
        "sequences advance",
    ];
    place
        .run("run tidy --input in.csv --dry-run")
        .exits(0)
        .says(&said);
    assert_eq!(place.files(), ["in.csv"]);
    place.run("run tidy --input in.csv").exits(0);
    assert_eq!(place.files(), ["in.done"]);
}
