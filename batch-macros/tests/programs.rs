//! Compiles the programs in the directories beside this file as a user's project, with the dependency
//! renamed.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

const LINTS: &str = r#"
[lints.rust]
missing_docs = "warn"
unsafe_code = "forbid"
unused_qualifications = "warn"
rust_2018_idioms = { level = "warn", priority = -1 }

[lints.clippy]
pedantic = "warn"
"#;

const PASSING: &[&str] = if cfg!(feature = "async") {
    &["pass", "pass_with_async"]
} else {
    &["pass"]
};
const FAILING: &[&str] = &[
    "fail",
    if cfg!(feature = "async") {
        "fail_with_async"
    } else {
        "fail_without_async"
    },
];

/// A case ends in `//~` lines: the error's line and column, and then its message, labels and notes.
/// The rest of what the compiler prints differs between its versions.
#[test]
fn each_mistake_gives_one_error_that_explains_it() {
    let project = Project::new("mistakes", FAILING, 2024, "");
    let output = project.cargo(&["check", "--keep-going", "--message-format=json"]);
    // Cargo shows identical errors once.
    let mut errors = BTreeMap::<String, BTreeSet<String>>::new();
    for line in String::from_utf8(output.stdout).unwrap().lines() {
        let line: serde_json::Value = serde_json::from_str(line).unwrap();
        let case = line["target"]["name"].as_str().unwrap_or_default();
        let message = &line["message"];
        if let Some(span) = message["spans"]
            .as_array()
            .into_iter()
            .flatten()
            .find(|span| span["is_primary"] == true)
        {
            let rendered = message["rendered"].as_str().unwrap();
            let error = format!(
                "{}:{}\n{rendered}",
                span["line_start"], span["column_start"]
            );
            errors.entry(case.to_owned()).or_default().insert(error);
        }
    }
    assert!(
        !errors.is_empty(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let unexplained = |(case, source): (&String, &String)| {
        let expected: Vec<&str> = source
            .lines()
            .filter_map(|line| line.strip_prefix("//~ "))
            .collect();
        let found: Vec<&str> = errors
            .get(case)
            .into_iter()
            .flatten()
            .map(String::as_str)
            .collect();
        match (&found[..], &expected[..]) {
            ([error], [place, words @ ..])
                if error.lines().next() == Some(place)
                    && words.iter().all(|words| error.contains(words)) =>
            {
                None
            }
            _ => Some(format!(
                "{case} should give {expected:#?}, and gave:\n{}",
                found.concat()
            )),
        }
    };
    let faults: Vec<String> = project.cases.iter().filter_map(unexplained).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn correct_programs_run() {
    let project = Project::new("correct", PASSING, 2024, "");
    project
        .cases
        .keys()
        .for_each(|case| project.succeed(&["run", "--bin", case]));
}

#[test]
fn generated_code_is_clean_under_strict_lints_in_both_editions() {
    for edition in [2021, 2024] {
        Project::new("lints", PASSING, edition, LINTS).succeed(&[
            "clippy",
            "--keep-going",
            "--",
            "--deny",
            "warnings",
        ]);
    }
}

struct Project {
    directory: PathBuf,
    /// The source of each program, by its name.
    cases: BTreeMap<String, String>,
}

impl Project {
    fn new(name: &str, directories: &[&str], edition: u32, lints: &str) -> Self {
        let here = Path::new(env!("CARGO_MANIFEST_DIR"));
        let directory = Path::new(env!("CARGO_TARGET_TMPDIR"))
            .join("macro-programs")
            .join(name);
        if directory.exists() {
            fs::remove_dir_all(&directory).unwrap();
        }
        fs::create_dir_all(directory.join("src/bin")).unwrap();
        fs::copy(here.join("../Cargo.lock"), directory.join("Cargo.lock")).unwrap();

        let mut cases = BTreeMap::new();
        for case in directories
            .iter()
            .flat_map(|directory| fs::read_dir(here.join("tests").join(directory)).unwrap())
        {
            let path = case.unwrap().path();
            let case = path.file_stem().unwrap().to_str().unwrap();
            let source = fs::read_to_string(&path).unwrap();
            // A name of the same length leaves the columns of errors as they are.
            fs::write(
                directory.join(format!("src/bin/{case}.rs")),
                source.replace("batch_runtime", "renamed_batch"),
            )
            .unwrap();
            cases.insert(case.to_owned(), source);
        }
        let runtime = here.join("../batch-runtime");
        let features = cfg!(feature = "async").then_some("async");
        let manifest = format!(
            r#"package = {{ name = "{name}", edition = "{edition}" }}
            workspace = {{}}
            profile.dev.debug = false
            dependencies.renamed_batch = {{ package = "batch-runtime", path = {runtime:?}, features = {:?} }}
            dependencies.serde = {{ version = "1", features = ["derive"] }}
            {lints}"#,
            features.as_slice()
        );
        fs::write(directory.join("Cargo.toml"), manifest).unwrap();
        Self { directory, cases }
    }

    fn cargo(&self, arguments: &[&str]) -> Output {
        let mut command = Command::new(env!("CARGO"));
        command
            .current_dir(&self.directory)
            .env("CARGO_TARGET_DIR", self.directory.with_file_name("target"));
        command
            .args(["--offline", "--quiet"])
            .args(arguments)
            .output()
            .unwrap()
    }

    fn succeed(&self, arguments: &[&str]) {
        let output = self.cargo(arguments);
        assert!(
            output.status.success(),
            "{arguments:?}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
    }
}
