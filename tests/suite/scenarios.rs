//! Skip, retry and restart on the numbers 1 to 20 in chunks of 5, as real processes.

use crate::support::{Place, tests_on};

tests_on!(sqlite, postgres: chunks_and_filters, read_faults, process_faults, write_faults, limits_and_fatal_errors, restarts, kills);

const COMPLETED: Option<i32> = Some(0);
const FAILED: Option<i32> = Some(1);
const REFUSED: Option<i32> = Some(3);
const KILLED: Option<i32> = None;

/// A launch: its flags and faults, how it ends, and then the last item committed, the items skipped
/// and those filtered.
type Launch = (
    &'static str,
    Option<i32>,
    u32,
    &'static [u32],
    &'static [u32],
);

#[track_caller]
fn check(kind: &Place, launches: &[Launch]) {
    let place = kind.another();
    for &(flags, exit, through, skipped, filtered) in launches {
        let arguments: Vec<String> = flags
            .split_whitespace()
            .map(|word| {
                if word.contains(':') {
                    format!("--fault={word}")
                } else {
                    format!("--{word}")
                }
            })
            .collect();
        let ran = place.run(&format!("run scenario {}", arguments.join(" ")));
        assert_eq!(ran.code, exit, "{flags}: {}", ran.err);

        let written: Vec<u32> = (1..=through)
            .filter(|item| !skipped.contains(item) && !filtered.contains(item))
            .collect();
        assert_eq!(
            place.query::<u32>("SELECT n FROM numbers ORDER BY n"),
            written,
            "{flags}"
        );
        assert_eq!(
            place.query::<u32>("SELECT record FROM batch_skip ORDER BY record"),
            skipped,
            "{flags}"
        );
        let step = place.latest().unwrap().steps.pop().unwrap();
        let counts = [written.len(), filtered.len(), skipped.len()].map(|count| count as u64);
        assert_eq!(
            (step.read, [step.written, step.filtered, step.skipped]),
            (through.into(), counts),
            "{flags}"
        );
    }
}

fn chunks_and_filters(place: &Place) {
    check(
        place,
        &[("", COMPLETED, 20, &[], &[]), ("", REFUSED, 20, &[], &[])],
    );
    check(place, &[("items=18", COMPLETED, 18, &[], &[])]);
    check(place, &[("items=0", COMPLETED, 0, &[], &[])]);
    check(
        place,
        &[(
            "process:3:filter process:7:filter",
            COMPLETED,
            20,
            &[],
            &[3, 7],
        )],
    );
    let whole_chunk =
        "process:6:filter process:7:filter process:8:filter process:9:filter process:10:filter";
    check(
        place,
        &[(whole_chunk, COMPLETED, 20, &[], &[6, 7, 8, 9, 10])],
    );
}

fn read_faults(place: &Place) {
    check(place, &[("skip=2 read:3:skip", COMPLETED, 20, &[3], &[])]);
    check(
        place,
        &[(
            "skip=2 read:3:skip read:8:skip",
            COMPLETED,
            20,
            &[3, 8],
            &[],
        )],
    );
    check(
        place,
        &[(
            "skip=2 read:3:skip read:8:skip read:13:skip",
            FAILED,
            10,
            &[3, 8],
            &[],
        )],
    );
    check(
        place,
        &[(
            "skip=2 read:7:skip read:8:skip read:9:skip",
            FAILED,
            5,
            &[],
            &[],
        )],
    );
    check(place, &[("retry=3 read:8:retry:1", FAILED, 5, &[], &[])]);
}

fn process_faults(place: &Place) {
    check(
        place,
        &[("skip=2 process:8:skip", COMPLETED, 20, &[8], &[])],
    );
    check(
        place,
        &[(
            "skip=2 process:7:skip process:8:skip process:9:skip",
            FAILED,
            5,
            &[],
            &[],
        )],
    );
    check(
        place,
        &[("retry=3 process:8:retry:2", COMPLETED, 20, &[], &[])],
    );
    check(place, &[("retry=3 process:8:retry:3", FAILED, 5, &[], &[])]);
    check(
        place,
        &[("retry=3 skip=2 process:8:both", COMPLETED, 20, &[8], &[])],
    );
    check(place, &[("retry=3 process:8:retry", FAILED, 5, &[], &[])]);
}

fn write_faults(place: &Place) {
    check(place, &[("skip=2 write:8:skip", COMPLETED, 20, &[8], &[])]);
    check(
        place,
        &[(
            "skip=2 write:7:skip write:9:skip",
            COMPLETED,
            20,
            &[7, 9],
            &[],
        )],
    );
    check(
        place,
        &[("skip=2 write:10:skip", COMPLETED, 20, &[10], &[])],
    );
    check(
        place,
        &[("items=18 skip=2 write:18:skip", COMPLETED, 18, &[18], &[])],
    );
    check(
        place,
        &[("retry=3 write:8:retry:2", COMPLETED, 20, &[], &[])],
    );
    check(
        place,
        &[("retry=3 skip=2 write:8:both", COMPLETED, 20, &[8], &[])],
    );
    check(place, &[("retry=3 write:8:retry", FAILED, 5, &[], &[])]);
}

fn limits_and_fatal_errors(place: &Place) {
    check(
        place,
        &[(
            "skip=3 read:3:skip process:8:skip write:13:skip",
            COMPLETED,
            20,
            &[3, 8, 13],
            &[],
        )],
    );
    check(
        place,
        &[(
            "skip=2 read:3:skip process:8:skip write:13:skip",
            FAILED,
            10,
            &[3, 8],
            &[],
        )],
    );
    check(
        place,
        &[("skip=2 retry=3 read:8:fatal", FAILED, 5, &[], &[])],
    );
    check(
        place,
        &[("skip=2 retry=3 process:8:fatal", FAILED, 5, &[], &[])],
    );
    check(
        place,
        &[("skip=2 retry=3 write:8:fatal", FAILED, 5, &[], &[])],
    );
}

fn restarts(place: &Place) {
    check(
        place,
        &[
            ("process:13:fatal", FAILED, 10, &[], &[]),
            ("", COMPLETED, 20, &[], &[]),
        ],
    );
    // The limit is reached in the middle of isolating a chunk's bad items.
    check(
        place,
        &[
            ("skip=1 write:7:skip write:9:skip", FAILED, 5, &[], &[]),
            ("skip=1", COMPLETED, 20, &[], &[]),
        ],
    );
    check(
        place,
        &[
            ("skip=2 write:7:skip write:9:fatal", FAILED, 5, &[], &[]),
            ("skip=2 write:7:skip", COMPLETED, 20, &[7], &[]),
        ],
    );
    // The limit covers the instance, so launching again earns no more skips.
    let too_few: Launch = (
        "skip=2 process:3:skip process:8:skip process:13:skip process:18:skip",
        FAILED,
        10,
        &[3, 8],
        &[],
    );
    let enough = "skip=4 process:3:skip process:8:skip process:13:skip process:18:skip";
    check(
        place,
        &[
            too_few,
            too_few,
            (enough, COMPLETED, 20, &[3, 8, 13, 18], &[]),
        ],
    );
}

fn kills(place: &Place) {
    check(
        place,
        &[
            ("skip=2 write:7:skip write:9:kill", KILLED, 5, &[], &[]),
            ("skip=2 write:7:skip", COMPLETED, 20, &[7], &[]),
        ],
    );
    check(
        place,
        &[
            ("skip=2 write:8:kill write:10:skip", KILLED, 5, &[], &[]),
            ("skip=2 write:10:skip", COMPLETED, 20, &[10], &[]),
        ],
    );
    check(
        place,
        &[
            ("write:8:kill", KILLED, 5, &[], &[]),
            ("", COMPLETED, 20, &[], &[]),
        ],
    );
}
