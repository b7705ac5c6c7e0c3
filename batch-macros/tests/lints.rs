//! The passing cases once more: under strict lints, in both editions, and with the dependency renamed.

use std::path::Path;
use std::{fs, process::Command};

const LINTS: &str = r#"
[lints.rust]
missing_docs = "warn"
unsafe_code = "forbid"
unused_qualifications = "warn"
rust_2018_idioms = { level = "warn", priority = -1 }

[lints.clippy]
pedantic = "warn"
"#;

#[test]
fn generated_code_is_clean() {
    let here = Path::new(env!("CARGO_MANIFEST_DIR"));
    let project = Path::new(env!("CARGO_TARGET_TMPDIR")).join("macro-lints");
    let programs = project.join("src/bin");
    if programs.exists() {
        fs::remove_dir_all(&programs).unwrap();
    }
    fs::create_dir_all(&programs).unwrap();
    fs::copy(here.join("../Cargo.lock"), project.join("Cargo.lock")).unwrap();

    let (folders, features): (&[&str], &[&str]) =
        if cfg!(feature = "async") { (&["pass", "pass_with_async"], &["async"]) } else { (&["pass"], &[]) };
    for case in folders.iter().flat_map(|folder| fs::read_dir(here.join("tests").join(folder)).unwrap()) {
        let case = case.unwrap();
        let source = fs::read_to_string(case.path()).unwrap();
        fs::write(programs.join(case.file_name()), source.replace("batch_runtime", "batch")).unwrap();
    }
    for edition in [2021, 2024] {
        let runtime = here.join("../batch-runtime");
        let manifest = format!(
            r#"package = {{ name = "macro-lints", edition = "{edition}" }}
            workspace = {{}}
            profile.dev.debug = false
            dependencies.batch = {{ package = "batch-runtime", path = {runtime:?}, features = {features:?} }}
            dependencies.serde = {{ version = "1", features = ["derive"] }}
            {LINTS}"#
        );
        fs::write(project.join("Cargo.toml"), manifest).unwrap();
        cargo(&project, &["clippy", "--keep-going", "--", "--deny", "warnings"]);
    }
    // Here and not with trybuild, which cannot turn on a feature of the runtime.
    if cfg!(feature = "async") {
        cargo(&project, &["run", "--bin", "async_steps"]);
    }
}

fn cargo(project: &Path, arguments: &[&str]) {
    let mut command = Command::new(env!("CARGO"));
    command.current_dir(project).env("CARGO_TARGET_DIR", project.join("target")).args(["--offline", "--quiet"]);
    let output = command.args(arguments).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}
