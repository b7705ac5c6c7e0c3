//! XML job definitions, through the command line of a real process.

mod chunks;
mod flows;
mod loading;

use std::fs;
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

/// A working directory with `jobs.xml` in it.
struct Site(TempDir);

struct Run {
    code: i32,
    json: Value,
    stderr: String,
}

impl Site {
    fn of_file(xml: impl AsRef<[u8]>) -> Self {
        let site = Self(TempDir::new().unwrap());
        site.write("jobs.xml", xml);
        site
    }

    /// The job `j`, whose states begin on line 2.
    fn new(states: &str) -> Self {
        Self::of_file(format!(
            "<job id='j' xmlns='http://www.springframework.org/schema/batch'>\n{states}\n</job>"
        ))
    }

    fn path(&self, name: &str) -> std::path::PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    fn remove(&self, name: &str) {
        fs::remove_file(self.path(name)).unwrap();
    }

    fn command(&self, words: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_xml-app"));
        command
            .current_dir(&self.0)
            .env_remove("BATCH_DATABASE")
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
            .args(words.split(' '))
            .args(["--jobs", "jobs.xml", "--json"]);
        command
    }

    #[track_caller]
    fn expect(&self, words: &str, code: i32) -> Run {
        let output = self.command(words).output().unwrap();
        let run = Run {
            code: output.status.code().expect("it was not killed"),
            json: serde_json::from_slice(&output.stdout).unwrap_or_default(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        };
        assert_eq!(run.code, code, "{}\n{}", run.json, run.stderr);
        run
    }

    fn column<T: rusqlite::types::FromSql>(&self, sql: &str) -> Vec<T> {
        let db = rusqlite::Connection::open(self.path("batch.db")).unwrap();
        db.prepare(sql)
            .unwrap()
            .query_map([], |row| row.get(0))
            .unwrap()
            .map(Result::unwrap)
            .collect()
    }

    /// The `note` steps that have committed, in order.
    fn notes(&self) -> String {
        self.column::<String>("SELECT step FROM notes").join(" ")
    }

    fn rows(&self) -> Vec<i64> {
        self.column("SELECT n FROM rows")
    }
}

impl Run {
    #[track_caller]
    fn says(&self, text: &str) {
        let said = format!(
            "{}\n{}",
            self.stderr,
            self.json["error"].as_str().unwrap_or_default()
        );
        assert!(said.contains(text), "expected {text:?} in:\n{said}");
    }
}

/// A step that notes its name.
fn note(id: &str, attributes: &str, transitions: &str) -> String {
    format!("<step id='{id}' {attributes}><tasklet ref='note'/>{transitions}</step>")
}
