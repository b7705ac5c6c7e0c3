//! The registry, the launcher, the explorer and the operator, from Rust.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use batch_runtime::{ExecutionFilter, Param, SkipFilter, by_value, prelude::*};
use jiff::civil::{Date, date};

use crate::support::{Place, assert_has, tests_on, wait_for};

tests_on!(memory, sqlite, postgres: the_four_refusals_are_typed, an_operator_stops_restarts_and_runs_the_next_instance, the_explorer_filters_and_pages);

#[job]
fn until_stopped(job: &Job, #[param(identifying = false)] waits: bool) -> Result<()> {
    job.run(Tasklet::new("wait", |_, context| {
        if waits {
            context.stop_signal().sleep(std::time::Duration::MAX)
        } else {
            Ok(())
        }
    }))
}

#[job(name = "typed", restartable = false)]
fn typed_job(
    _job: &Job,
    day: Date,
    file: PathBuf,
    tags: Vec<u8>,
    limit: Option<i32>,
) -> anyhow::Result<()> {
    anyhow::ensure!(limit.is_none(), "{day} {} {tags:?}", file.is_absolute());
    Ok(())
}

fn the_four_refusals_are_typed(place: &Place) {
    let launcher = JobLauncher::new(place.repository());
    let failing = || typed_job::request(date(2027, 1, 2), "a.csv", [1, 2], Some(-1));
    let failed = launcher.run(failing()).unwrap();
    assert_eq!(
        (failed.status, failed.error.as_deref()),
        (Status::Failed, Some("2027-01-02 true [1, 2]"))
    );
    assert!(matches!(
        launcher.run(failing()),
        Err(LaunchError::NotRestartable { .. })
    ));

    assert_eq!(
        launcher
            .run(typed_job::request(date(2027, 1, 2), "a.csv", [], None))
            .unwrap()
            .status,
        Status::Completed
    );
    let by_name = || {
        JobRequest::new("typed")
            .path("file", "./a.csv")
            .param("day", "2027-01-02")
    };
    assert!(matches!(
        launcher.run(by_name()),
        Err(LaunchError::AlreadyComplete { .. })
    ));
    for invalid in [
        by_name().param("limit", "x"),
        by_name().param("colour", "red"),
        by_name().set("x"),
        JobRequest::new("nothing"),
    ] {
        assert!(matches!(
            launcher.run(invalid),
            Err(LaunchError::InvalidParameters(_))
        ));
    }

    let running = launcher.start(until_stopped::request(true)).unwrap();
    assert!(
        matches!(launcher.run(until_stopped::request(false)), Err(LaunchError::AlreadyRunning { execution, .. }) if execution == running.execution_id())
    );
    running.stop();
    assert_eq!(running.join().unwrap().status, Status::Stopped);
}

fn an_operator_stops_restarts_and_runs_the_next_instance(place: &Place) {
    let operator = JobOperator::new(JobLauncher::new(place.repository()));
    let first = operator.start(until_stopped::request(true)).unwrap();
    assert_eq!(operator.explorer().running().unwrap().len(), 1);
    assert_has(operator.abandon(1).unwrap_err(), &["is running"]);
    operator.stop(1).unwrap();
    wait_for(|| first.is_finished().then_some(()));
    assert_has(
        operator.summary(1).unwrap(),
        &["until_stopped: STOPPED", "waits = true"],
    );

    let ended = |handle: batch_runtime::JobHandle| {
        handle.stop();
        handle.join().unwrap().instance
    };
    assert_eq!(
        [
            ended(operator.restart(1).unwrap()),
            ended(operator.next_instance("until_stopped").unwrap()),
            ended(operator.restart(3).unwrap())
        ],
        [1, 2, 2]
    );
    assert_has(operator.restart(1).unwrap_err(), &["a later instance"]);
    operator.abandon(3).unwrap();
    assert!(matches!(
        operator.restart(4),
        Err(LaunchError::NotRestartable { .. })
    ));
}

fn the_explorer_filters_and_pages(place: &Place) {
    let launcher = JobLauncher::new(place.repository());
    let explorer = JobExplorer::new(place.repository());
    let body = |job: &Job| {
        let odd_or_even = |n: u32, _: &StepContext| {
            Err::<Option<()>, _>(format!("{n} is {}", ["even", "odd"][n as usize % 2]).into())
        };
        let step = ChunkStep::new("all", by_value(odd_or_even))
            .skip(Errors::any())
            .skip_limit(1200);
        job.run(
            step.read(IterReader::new(1..=job.parameter("count")?))
                .write(Discard),
        )
        .map(drop)
    };
    for (name, count) in [("a", 1), ("b", 1300), ("a", 2), ("a", 1101)] {
        launcher
            .run(
                JobRequest::of(JobDefinition::new(name, body).param(Param::new::<u32>("count")))
                    .param("count", count),
            )
            .unwrap();
    }
    let ids = |filter| {
        explorer
            .executions(&filter)
            .unwrap()
            .iter()
            .map(|execution| execution.id)
            .collect::<Vec<_>>()
    };
    assert_eq!(explorer.job_names().unwrap(), ["a", "b"]);
    assert_eq!(
        ids(ExecutionFilter {
            job: Some("a".into()),
            before: Some(4),
            limit: 1,
            ..Default::default()
        }),
        [3]
    );
    assert_eq!(
        ids(ExecutionFilter {
            status: Some(Status::Failed),
            ..Default::default()
        }),
        [2]
    );
    assert_eq!(
        explorer
            .instances(&ExecutionFilter {
                status: Some(Status::Completed),
                ..Default::default()
            })
            .unwrap()
            .len(),
        3
    );

    let groups: Vec<_> = explorer
        .skip_groups(4)
        .unwrap()
        .into_iter()
        .map(|group| (group.kind, group.count))
        .collect();
    assert_eq!(
        groups,
        [("# is odd".to_owned(), 551), ("# is even".to_owned(), 550)]
    );
    let page = SkipFilter {
        kind: Some("# is even".into()),
        after: Some(("all".into(), 10)),
        limit: 2,
        ..Default::default()
    };
    assert_eq!(
        explorer
            .skips(4, &page)
            .unwrap()
            .iter()
            .map(|skip| skip.record)
            .collect::<Vec<_>>(),
        [12, 14]
    );
}

#[test]
fn a_registry_finds_jobs_and_refuses_a_second_of_one_name() {
    let found = JobRegistry::discover().unwrap();
    assert!(
        found.get("typed").is_some()
            && JobRegistry::new()
                .register(typed_job::definition())
                .unwrap()
                .get("until_stopped")
                .is_none()
    );
    assert_has(
        found.register(typed_job::definition()).unwrap_err(),
        &["two jobs are named `typed`"],
    );
}

#[cfg(all(feature = "async", feature = "postgres"))]
#[tokio::test]
async fn a_job_can_be_started_from_a_tokio_service() {
    let place = Place::postgres();
    let handle = JobLauncher::new(place.repository())
        .start(until_stopped::request(false))
        .unwrap();
    assert_eq!(
        tokio::task::spawn_blocking(|| handle.join())
            .await
            .unwrap()
            .unwrap()
            .status,
        Status::Completed
    );
    assert_eq!(place.latest().unwrap().status, Status::Completed);
}

#[test]
fn metrics_count_records_and_spans_name_the_job_and_the_step() {
    use metrics_util::debugging::{DebugValue, DebuggingRecorder};

    #[derive(Clone, Default)]
    struct Log(Arc<Mutex<Vec<u8>>>);
    impl std::io::Write for Log {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            self.0.lock().unwrap().write(bytes)
        }

        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }
    let recorder = DebuggingRecorder::new();
    let log = Log::default();
    let values = recorder.snapshotter();
    let sink = log.clone();
    // For all threads: with only a local subscriber, another test could switch the call sites off.
    tracing_subscriber::fmt()
        .with_ansi(false)
        .with_writer(move || sink.clone())
        .init();
    let step = ChunkStep::new(
        "halve",
        by_value(|n: u8, _| Ok(n.is_multiple_of(2).then_some(n))),
    )
    .chunk(4);
    metrics::with_local_recorder(&recorder, || {
        Place::memory()
            .test()
            .run_step(step.read(IterReader::new(0..10)).write(Discard))
    })
    .unwrap();

    let values = values.snapshot().into_vec();
    let value = |name: &str| {
        &values
            .iter()
            .find(|(key, ..)| key.key().name() == name)
            .unwrap()
            .3
    };
    assert_eq!(
        (
            value("batch_records_read_total"),
            value("batch_records_filtered_total")
        ),
        (&DebugValue::Counter(10), &DebugValue::Counter(5))
    );
    assert!(
        matches!(value("batch_chunk_duration_seconds"), DebugValue::Histogram(chunks) if chunks.len() == 3)
    );
    let log = log.0.lock().unwrap().clone();
    assert_has(
        String::from_utf8_lossy(&log),
        &["job{job=\"test\" instance=1 execution=1}:step{step=\"halve\"}"],
    );
}
