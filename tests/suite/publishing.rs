//! Success means that the output is there, and that it is the bytes which were committed.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::Path;
use std::sync::Mutex;

use batch_runtime::testing::{Sweep, TestJob};
use batch_runtime::{Footer, by_ref, pass_through, prelude::*};

use crate::support::{Place, Running, assert_has, entries_csv, tests_on, wait_for};

tests_on!(sqlite, postgres:
    an_owner_that_was_taken_over_cannot_touch_the_file,
    partitions_that_name_one_file_are_refused_before_any_is_published,
    a_partitioned_steps_check_comes_before_its_files,
);

fn lines(numbers: std::ops::Range<u32>) -> String {
    numbers.map(|n| format!("{n}\n")).collect()
}

/// Writes the numbers below 10 in chunks of 2, and calls `mishap` when it has reached 9.
fn write_with(
    test: &TestJob,
    writer: impl Writer<u32>,
    mishap: impl Fn() -> Result<()>,
) -> Result<StepReport> {
    let function = by_ref(|n: &u32, _| {
        if *n == 9 {
            mishap().map(|()| Some(*n))
        } else {
            Ok(Some(*n))
        }
    });
    test.run_step(
        ChunkStep::new("write", function)
            .chunk(2)
            .read(IterReader::new(0..10))
            .write(writer),
    )
}

fn write(writer: impl Writer<u32>) -> Result<StepReport> {
    write_with(&TestJob::new()?, writer, || Ok(()))
}

fn hidden_files(directory: &Path) -> Vec<std::path::PathBuf> {
    let entries = fs::read_dir(directory).unwrap().map(Result::unwrap);
    entries
        .filter(|entry| entry.file_name().to_string_lossy().starts_with('.'))
        .map(|entry| entry.path())
        .collect()
}

#[test]
fn a_partial_output_that_is_harmed_during_the_run_fails_the_step() {
    let mishaps: [fn(&Path) -> std::io::Result<()>; 4] = [
        |out| hidden_files(out).iter().try_for_each(fs::remove_file),
        |out| fs::rename(out, out.with_extension("old")).and_then(|()| fs::create_dir(out)),
        |out| {
            hidden_files(out)
                .iter()
                .try_for_each(|file| fs::write(file, ""))
        },
        |out| {
            hidden_files(out)
                .iter()
                .try_for_each(|file| fs::remove_file(file).and_then(|()| fs::write(file, "0")))
        },
    ];
    for mishap in mishaps {
        for (name, rollover) in [("a.txt", None), ("a.txt.gz", None), ("a.txt", Some(3))] {
            let test = TestJob::new().unwrap();
            let writer = LineWriter::new(test.path("out").join(name));
            let writer = if let Some(items) = rollover {
                writer.rollover(items)
            } else {
                writer
            };
            let error = write_with(&test, writer, || Ok(mishap(&test.path("out"))?)).unwrap_err();
            assert_has(
                error,
                &["the partial output", "`JobRequest::new_instance()`"],
            );
            assert_eq!(
                fs::read_dir(test.path("out")).unwrap().count(),
                hidden_files(&test.path("out")).len()
            );
        }
    }
}

#[test]
fn a_sealed_output_that_is_lost_before_the_restart_is_not_taken_for_published() {
    for (output, is_lost) in [("out.txt", true), ("out.txt.gz", true), ("out.txt", false)] {
        let place = Place::sqlite();
        place.write(output, "yesterday");
        let run = format!("run seal --output {output}");
        place.run(&run).was_killed();
        place.write("survive", "");
        let hidden: Vec<_> = hidden_files(&place.path(""))
            .into_iter()
            .map(|path| (fs::read(&path).unwrap(), path))
            .collect();
        for (_, path) in &hidden {
            if is_lost {
                fs::remove_file(path)
            } else {
                fs::write(path, "1\n2\n4\n")
            }
            .unwrap();
        }
        place
            .run(&run)
            .exits(1)
            .says(&[if is_lost { "is gone" } else { "does not hold" }]);
        assert_eq!(place.read(output), "yesterday");

        hidden
            .iter()
            .for_each(|(bytes, path)| fs::write(path, bytes).unwrap());
        place.run(&run).exits(0);
        assert_eq!(place.files(), [output, "survive"]);
    }
}

/// Puts a directory in the way when the step is about to publish for the first time.
struct Obstacle(Option<std::path::PathBuf>);

impl Writer<u32> for Obstacle {
    type Checkpoint = ();

    fn effects(&self) -> batch_runtime::Effects {
        batch_runtime::Effects::None
    }

    fn write(&mut self, _: &[u32], _: &mut batch_runtime::Chunk) -> Result<()> {
        Ok(())
    }

    fn checkpoint(&mut self, _: bool) -> Result<()> {
        Ok(())
    }

    fn publish(&mut self) -> Result<()> {
        Ok(self.0.iter().try_for_each(fs::create_dir)?)
    }
}

#[test]
fn a_series_whose_publication_broke_off_is_completed_or_refused() {
    for mishap in ["none", "lost", "replaced"] {
        let test = TestJob::new().unwrap();
        let third = test.path("out-00003.txt");
        let run = |obstacle| {
            write_with(
                &test,
                Tee::new(
                    Obstacle(obstacle),
                    LineWriter::new(test.path("out.txt")).rollover(3),
                ),
                || Ok(()),
            )
        };
        run(Some(third.clone())).unwrap_err();
        fs::remove_dir(&third).unwrap();
        fs::remove_file(test.path("out-00001.txt")).unwrap();
        match mishap {
            "lost" => {
                let is_third =
                    |path: &&std::path::PathBuf| path.to_string_lossy().contains("out-00003");
                hidden_files(&test.path(""))
                    .iter()
                    .filter(is_third)
                    .for_each(|path| fs::remove_file(path).unwrap());
                assert_has(run(None).unwrap_err(), &["out-00003", "is gone"]);
            }
            "replaced" => {
                fs::write(test.path("out-00002.txt"), "another run's").unwrap();
                assert_has(run(None).unwrap_err(), &["out-00002", "a mixture"]);
            }
            _ => {
                run(None).unwrap();
                assert_eq!(fs::read_to_string(&third).unwrap(), "6\n7\n8\n");
                assert!(
                    !test.path("out-00001.txt").exists() && hidden_files(&test.path("")).is_empty()
                );
            }
        }
    }
}

#[test]
fn a_partial_output_that_is_deleted_between_two_quick_runs_is_refused() {
    let test = TestJob::new().unwrap();
    write_with(&test, LineWriter::new(test.path("out.txt")), || {
        Err("no".into())
    })
    .unwrap_err();
    hidden_files(&test.path(""))
        .iter()
        .for_each(|file| fs::remove_file(file).unwrap());
    assert_has(
        write_with(&test, LineWriter::new(test.path("out.txt")), || Ok(())).unwrap_err(),
        &["is gone"],
    );
}

#[test]
fn a_file_that_a_consumer_takes_at_once_is_published_once_through_any_failure() {
    let taken = Mutex::new(Vec::new());
    let run = |test: &TestJob| {
        let outcome = write_with(test, LineWriter::new(test.path("out.txt")), || Ok(()));
        if let Ok(text) = fs::read_to_string(test.path("out.txt")) {
            taken.lock().unwrap().push(text);
            fs::remove_file(test.path("out.txt"))?;
        }
        outcome
    };
    let observe = |test: &TestJob| {
        Ok((
            std::mem::take(&mut *taken.lock().unwrap()),
            hidden_files(&test.path("")),
        ))
    };
    Sweep::new(run).every_operation().check(observe).unwrap();
}

fn an_owner_that_was_taken_over_cannot_touch_the_file(place: &Place) {
    for (rollover, wakes_first) in [
        ("", false),
        ("", true),
        ("--rollover 70", false),
        ("--rollover 70", true),
    ] {
        let place = place.another();
        let launcher = place.spawn(&format!("run numbers --external-workers {rollover}"));
        let worker = |hold_at: &str| {
            Running::of(
                place
                    .command("partition numbers --index 0")
                    .env("HOLD_AT", hold_at),
            )
        };
        let slow = worker("250");
        wait_for(|| fs::remove_file(place.path("holding")).ok());
        if wakes_first {
            // The next owner is killed halfway, and the first writes to what it still has open.
            let second = worker("650");
            wait_for(|| fs::remove_file(place.path("holding")).ok());
            second.kill();
        } else {
            place.run("partition numbers --index 0").exits(0);
            wait_for(|| (place.latest()?.status == Status::Completed).then_some(()));
        }
        place.write("wake", "");
        slow.wait().exits(1);
        if wakes_first {
            place.run("partition numbers --index 0").exits(0);
        }
        launcher.wait().exits(0);
        let published = place
            .files()
            .into_iter()
            .filter(|name| name.starts_with("out"));
        assert_eq!(
            published.map(|name| place.read(&name)).collect::<String>(),
            lines(0..1000)
        );
    }
}

fn partitions_that_name_one_file_are_refused_before_any_is_published(place: &Place) {
    symlink(place.path(""), place.path("link")).unwrap();
    let test = place.test();
    let run = |name: fn(u32) -> String| {
        let step = Partitioned::new("export", Plan::of([0, 1, 2]), |part| {
            let numbers = IterReader::new(part * 10..part * 10 + 10);
            ChunkStep::new("write", pass_through())
                .read(numbers)
                .write(LineWriter::new(place.path(&name(part))))
        });
        test.run_step(step.workers(1))
    };
    let error = run(|part| ["a.txt", "b.txt", "link/a.txt"][part as usize].to_owned()).unwrap_err();
    assert_has(error, &["partition 2", "`export#0` writes", "a.txt"]);
    assert!(!place.path("a.txt").exists() && !place.path("b.txt").exists());

    run(|part| ["a.txt", "b.txt", "c.txt"][part as usize].to_owned()).unwrap();
    assert_eq!(
        ["a.txt", "b.txt", "c.txt"]
            .map(|name| place.read(name))
            .concat(),
        lines(0..30)
    );
    assert_eq!(
        hidden_files(&place.path("")),
        [""; 0].map(std::path::PathBuf::from)
    );
}

#[test]
fn two_outputs_of_one_job_never_share_a_path() {
    let place = Place::memory();
    let file = |name: &str| LineWriter::new(place.path(name));
    assert_has(
        write(Route::new(|n: &u32| *n < 5, file("a.txt"), file("a.txt"))).unwrap_err(),
        &["two outputs"],
    );
    assert_has(
        write(Tee::new(file("a.txt").rollover(2), file("a-00009.txt"))).unwrap_err(),
        &["two outputs"],
    );
    let step = |name: &str| ChunkStep::new(name, pass_through()).read(IterReader::new(0..3));
    let rejecting = step("a")
        .write(file("a.txt"))
        .reject_file(place.path("a.txt"));
    assert_has(
        TestJob::new().unwrap().run_step(rejecting).unwrap_err(),
        &["a.txt", "give each its own"],
    );
    for rejects in ["a-00002.txt", "missing/../a-00002.txt"] {
        let rejecting = step("a")
            .write(file("a.txt").rollover(1))
            .reject_file(place.path(rejects));
        assert_has(
            TestJob::new().unwrap().run_step(rejecting).unwrap_err(),
            &["two outputs"],
        );
    }
    assert_eq!(place.files(), [""; 0]);
    let series_after = |first: LineWriter| {
        TestJob::new().unwrap().run(|job| {
            job.run(step("first").write(first))?;
            job.run(step("second").write(file("s.txt").rollover(2)))
        })
    };
    assert_has(
        series_after(file("s.txt").rollover(1)).unwrap_err(),
        &["`first` writes"],
    );
    assert_has(
        series_after(file("s-00003.txt")).unwrap_err(),
        &["`first` writes"],
    );
    write(Tee::new(file("b-00001.txt"), file("b-00002.txt"))).unwrap();

    let two_steps = |between: &dyn Fn()| {
        TestJob::new().unwrap().run(|job| {
            job.run(step("first").write(file("c.txt")))?;
            between();
            job.run(step("second").write(file("c.txt")))
        })
    };
    assert_has(two_steps(&|| {}).unwrap_err(), &["`first` writes", "c.txt"]);
    two_steps(&|| fs::remove_file(place.path("c.txt")).unwrap()).unwrap();

    // A step that the job went on from will never publish.
    let with_fallback = TestJob::new().unwrap().run(|job| {
        job.attempt(
            step("primary")
                .write(file("d.txt"))
                .check(|_| Err("no".into())),
        )?
        .unwrap_err();
        job.run(step("backup").write(file("d.txt")))
    });
    assert_eq!(with_fallback.unwrap().written, 3);
}

#[test]
fn the_repository_is_not_replaced_by_an_output() {
    let place = Place::sqlite();
    place.write("in.csv", entries_csv(3, 0));
    place
        .run("run export --input in.csv --output batch.db")
        .exits(1)
        .says(&["the job's own database"]);
    place
        .run("skips --export batch.db")
        .exits(1)
        .says(&["the job's own database"]);
    place.run("list").exits(0).says(&["FAILED"]);
}

fn a_partitioned_steps_check_comes_before_its_files(place: &Place) {
    #[derive(serde::Deserialize)]
    struct Entry {
        cents: i64,
    }
    let input = place.write("in.csv", entries_csv(40, 5));
    let test = place.test();
    let run = |expected: u64| {
        let step = Partitioned::new(
            "load",
            Plan::slices(CsvReader::<Entry>::new(&input), 4),
            |slice| {
                let name = format!(
                    "{:x}.out",
                    xxhash_rust::xxh3::xxh3_64(format!("{slice:?}").as_bytes())
                );
                let step = ChunkStep::new("load", pass_through::<Entry>())
                    .skip(Errors::any())
                    .skip_limit(9);
                let step = step
                    .map(|entry| entry.cents)
                    .reject_file(place.path("rejects.csv"));
                step.read(CsvReader::new(&input).slice(slice))
                    .write(LineWriter::new(place.path(&name)))
            },
        );
        test.run_step(step.check(|report| {
            if report.written == expected {
                Ok(())
            } else {
                Err("wrong total".into())
            }
        }))
    };
    let visible = || {
        place
            .files()
            .into_iter()
            .filter(|name| !name.starts_with('.'))
            .count()
    };
    assert_has(run(0).unwrap_err(), &["wrong total"]);
    assert_eq!(visible(), 1);

    let lost = hidden_files(&place.path("")).pop().unwrap();
    fs::rename(&lost, place.path(".aside")).unwrap();
    assert_has(run(36).unwrap_err(), &["is gone"]);
    assert_eq!(visible(), 1);

    fs::rename(place.path(".aside"), &lost).unwrap();
    run(36).unwrap();
    assert_eq!((visible(), place.files().len()), (6, 6));
    let rejects = [5, 15, 25, 35]
        .map(|id| format!("{id},name {id},many\n"))
        .concat();
    assert_eq!(
        place.read("rejects.csv"),
        format!("id,name,cents\n{rejects}")
    );
}

#[test]
fn a_replaced_file_keeps_its_mode_and_owner_and_a_link_keeps_its_file() {
    let place = Place::memory();
    fs::create_dir(place.path("real")).unwrap();
    for (name, mode) in [
        ("out.txt", 0o440),
        ("out.txt.gz", 0o600),
        ("open.txt", 0o666),
    ] {
        let real = place.write(&format!("real/{name}"), "old");
        let rejects = place.write("real/rejects", "old");
        let access = |path: &Path| {
            fs::metadata(path)
                .map(|file| (file.mode() & 0o777, file.uid(), file.gid()))
                .unwrap()
        };
        for file in [&real, &rejects] {
            // Only root can test with another owner.
            let _ = std::os::unix::fs::chown(file, Some(4321), Some(4321));
            fs::set_permissions(file, fs::Permissions::from_mode(mode)).unwrap();
        }
        let before = access(&real);
        symlink(Path::new("real").join(name), place.path(name)).unwrap();

        let test = TestJob::new().unwrap();
        let run = |fails: bool| {
            let function = by_ref(|n: &u32, _| {
                if fails && *n == 9 {
                    Err("no".into())
                } else {
                    Ok(Some(*n))
                }
            });
            let step = ChunkStep::new("write", function)
                .chunk(2)
                .reject_file(&rejects);
            test.run_step(
                step.read(IterReader::new(0..10))
                    .write(LineWriter::new(place.path(name))),
            )
        };
        run(true).unwrap_err();
        assert_eq!(
            hidden_files(&place.path("real"))
                .iter()
                .map(|file| access(file))
                .collect::<Vec<_>>(),
            [before]
        );
        run(false).unwrap();
        assert!(place.path(name).is_symlink() && fs::read(&real).unwrap() != b"old");
        assert_eq!((access(&real), access(&rejects)), (before, before));
        fs::remove_file(rejects).unwrap();
    }
}

#[cfg(feature = "xml")]
#[test]
fn xml_with_a_header_or_footer_is_well_formed() {
    let place = Place::memory();
    let xml = |count: u32, header: &str, footer: &'static str| {
        let writer = XmlWriter::new(place.path("out.xml"), "all", "n")
            .header(header)
            .footer(move |_: &Footer| footer.to_owned());
        let step = ChunkStep::new("write", pass_through())
            .read(IterReader::new(0..count))
            .write(writer);
        TestJob::new()?
            .run_step(step)
            .map(|_| place.read("out.xml").lines().skip(1).collect::<String>())
    };
    assert_eq!(
        xml(1, "<!--a-->", "<!--z-->").unwrap(),
        "<!--a--><all><n>0</n></all><!--z-->"
    );
    assert_eq!(
        xml(1, "<mail>", "<z/></mail>").unwrap(),
        "<mail><all><n>0</n></all><z/></mail>"
    );
    assert_eq!(
        xml(1, "<a>1</a>", "<z/>").unwrap(),
        "<all><a>1</a><n>0</n><z/></all>"
    );
    assert_eq!(
        xml(0, "R&D", "1 < 2").unwrap(),
        "<all>R&amp;D1 &lt; 2</all>"
    );
    assert_has(
        xml(1, "<a></b>", "").unwrap_err(),
        &["header is not well-formed"],
    );
    assert_has(xml(1, "<mail>", "done").unwrap_err(), &["does not close"]);
}

#[test]
fn a_json_array_with_a_header_or_footer_is_json() {
    let place = Place::memory();
    let file = || JsonWriter::new(place.path("out.json"));
    assert_has(
        write(file().header("Numbers")).unwrap_err(),
        &["would not be JSON"],
    );
    assert_has(
        write(file().footer(|_: &Footer| "The end".to_owned())).unwrap_err(),
        &["would not be JSON"],
    );
    write(
        file()
            .header(r#"{"all":"#)
            .footer(|end: &Footer| format!(r#","count":{}}}"#, end.items)),
    )
    .unwrap();
    assert_eq!(
        serde_json::from_str::<serde_json::Value>(&place.read("out.json")).unwrap()["count"],
        10
    );
}

#[test]
fn a_url_is_not_taken_for_a_path() {
    let place = Place::sqlite();
    place
        .run("run export --input in.csv --output s3://bucket/x")
        .exits(2)
        .says(&["`s3://` is not supported"]);
    assert_eq!(place.files(), [""; 0]);
    assert_has(
        write(LineWriter::new("gs://bucket/x")).unwrap_err(),
        &["`gs://` is not supported"],
    );
    let step = || ChunkStep::new("copy", pass_through()).write(Discard);
    let test = TestJob::new().unwrap();
    assert_has(
        test.run_step(step().read(LineReader::new("sftp://h/x")))
            .unwrap_err(),
        &["`sftp://` is not"],
    );
    let rejecting = step()
        .read(LineReader::new(place.write("in", "")))
        .reject_file("s3://bucket/x");
    assert_has(
        test.run_step(rejecting).unwrap_err(),
        &["`s3://` is not supported"],
    );
}

#[test]
fn the_checkpoint_of_a_series_does_not_grow_with_its_files() {
    let place = Place::sqlite();
    place.write("in.csv", entries_csv(600, 0));
    place.write("out-00601.csv", "left by a longer series");
    place
        .run("run export --input in.csv --output out.csv --rollover 1 --fail-at 595")
        .exits(1);
    assert!(place.one::<usize>("SELECT length(writer) FROM batch_checkpoint") < 400);
    place
        .run("run export --input in.csv --output out.csv --rollover 1")
        .exits(0);
    assert_eq!(place.files().len(), 601);
    assert_has(place.read("out-00300.csv"), &["300,name 300,300\n1 items"]);
}

#[test]
fn a_half_written_file_keeps_its_options() {
    let file = |test: &TestJob| CsvWriter::new(test.path("out")).rollover(3);
    let changes: [fn(CsvWriter) -> CsvWriter; 6] = [
        |file| file.separator(';'),
        CsvWriter::crlf,
        CsvWriter::for_spreadsheet,
        CsvWriter::no_header,
        |file| file.rollover(4),
        |file| file.header("Numbers"),
    ];
    let test = TestJob::new().unwrap();
    write_with(&test, file(&test), || Err("no".into())).unwrap_err();
    for change in changes {
        assert_has(
            write_with(&test, change(file(&test)), || Ok(())).unwrap_err(),
            &["half written as CSV with `,`"],
        );
    }
    let other_format = JsonLinesWriter::new(test.path("out")).rollover(3);
    assert_has(
        write_with(&test, other_format, || Ok(())).unwrap_err(),
        &["now to be JSON Lines"],
    );
    write_with(&test, file(&test), || Ok(())).unwrap();
}
