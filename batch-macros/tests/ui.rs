//! What the compiler says about each mistake, and that correct programs compile and run.
//!
//! After a change to a message, run with `TRYBUILD=overwrite` and read the difference.

use std::fs;

#[test]
fn mistakes_are_explained() {
    let cases = trybuild::TestCases::new();
    cases.compile_fail("tests/fail/*.rs");
    cases.compile_fail(if cfg!(feature = "async") {
        "tests/fail_with_async/*.rs"
    } else {
        "tests/fail_without_async/*.rs"
    });
}

/// Apart from the failing cases, which can then all be checked in one run of Cargo.
#[test]
fn correct_programs_run() {
    trybuild::TestCases::new().pass("tests/pass/*.rs");
}

/// Keeps an overwrite from accepting a cascade, or output that changes with the toolchain's sources or a new reader.
#[test]
fn each_mistake_gives_one_stable_error() {
    let folders = ["tests/fail", "tests/fail_with_async", "tests/fail_without_async"];
    for path in folders.iter().flat_map(|folder| fs::read_dir(folder).unwrap()).map(|entry| entry.unwrap().path()) {
        let output = fs::read_to_string(path.with_extension("stderr")).unwrap();
        let errors = output.lines().filter(|line| line.starts_with("error") || line.starts_with("warning"));
        assert_eq!(errors.count(), 1, "{}", path.display());
        for unstable in ["$RUST", "other types implement"] {
            assert!(!output.contains(unstable), "{} has {unstable:?}", path.display());
        }
    }
}
