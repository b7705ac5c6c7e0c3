//! What the test programs share: a scratch place with a database, and the test app as a process.
#![allow(dead_code, reason = "each test program uses a part")]

pub mod hooked;
pub mod memory_store;
#[cfg(feature = "postgres")]
pub mod postgres;
#[cfg(feature = "temporal")]
pub mod temporal;

use std::fmt::Write as _;
use std::fs;
use std::path::PathBuf;
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use batch_runtime::{prelude::*, testing::TestJob};
use nix::sys::signal::{Signal, kill};
use serde::de::DeserializeOwned;
use tempfile::TempDir;

/// A scratch directory and an empty database.
pub struct Place {
    directory: TempDir,
    pub url: String,
    /// For `:memory:`, which has to be opened once.
    memory: Option<Database>,
}

impl Place {
    pub fn at(url: impl FnOnce(&std::path::Path) -> String) -> Self {
        let directory = TempDir::new().unwrap();
        Self {
            url: url(directory.path()),
            directory,
            memory: None,
        }
    }

    pub fn memory() -> Self {
        Self {
            memory: Some(Database::open(":memory:").unwrap()),
            ..Self::at(|_| ":memory:".to_owned())
        }
    }

    pub fn sqlite() -> Self {
        Self::at(|directory| directory.join("batch.db").display().to_string())
    }

    #[cfg(feature = "postgres")]
    pub fn postgres() -> Self {
        Self::at(|_| postgres::new_schema(&postgres::shared()))
    }

    /// Another empty place of the same kind.
    pub fn another(&self) -> Self {
        #[cfg(feature = "postgres")]
        if self.is_postgres() {
            return Self::postgres();
        }
        if self.memory.is_some() {
            Self::memory()
        } else {
            Self::sqlite()
        }
    }

    pub fn is_postgres(&self) -> bool {
        self.url.starts_with("postgres")
    }

    pub fn database(&self) -> Database {
        self.memory
            .clone()
            .unwrap_or_else(|| Database::open(&self.url).unwrap())
    }

    pub fn test(&self) -> TestJob {
        TestJob::on(self.database()).unwrap()
    }

    pub fn repository(&self) -> JobRepository {
        JobRepository::with_prefix(self.database(), "batch_").unwrap()
    }

    pub fn latest(&self) -> Option<JobExecution> {
        JobExplorer::new(self.repository()).latest(None).unwrap()
    }

    pub fn execute(&self, sql: &str) {
        self.database()
            .connect()
            .unwrap()
            .execute_batch(sql)
            .unwrap();
    }

    pub fn query<T: DeserializeOwned>(&self, sql: &str) -> Vec<T> {
        self.database().connect().unwrap().query(sql, ()).unwrap()
    }

    pub fn one<T: DeserializeOwned>(&self, sql: &str) -> T {
        self.query(sql).pop().unwrap()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        fs::write(self.path(name), content).unwrap();
        self.path(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The names in the directory, apart from the database's.
    pub fn files(&self) -> Vec<String> {
        let names = fs::read_dir(self.directory.path())
            .unwrap()
            .map(|entry| entry.unwrap().file_name().into_string().unwrap());
        let mut names: Vec<String> = names.filter(|name| !name.starts_with("batch.db")).collect();
        names.sort();
        names
    }

    /// The test app, in the directory and on the database, with arguments that are split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_test-app"));
        command
            .args(arguments.split_whitespace())
            .current_dir(self.directory.path())
            .env("BATCH_DATABASE", &self.url);
        command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    pub fn run(&self, arguments: &str) -> Ran {
        Ran::of(&mut self.command(arguments))
    }

    pub fn spawn(&self, arguments: &str) -> Running {
        Running::of(&mut self.command(arguments))
    }

    /// Waits until the latest execution's last step has read more than this, and returns how much.
    pub fn wait_for_progress(&self, beyond: u64) -> u64 {
        let explorer = JobExplorer::new(self.repository());
        wait_for(|| {
            explorer
                .latest(None)
                .unwrap()?
                .steps
                .iter()
                .map(|step| step.read)
                .max()
                .filter(|read| *read > beyond)
        })
    }

    /// Asserts that `entries` has each of the ids from 1 to `count` once, but for those that
    /// `entries_csv` made bad.
    #[track_caller]
    pub fn assert_entries(&self, count: u64, bad_every: u64) {
        let good = || (1..=count).filter(|id| bad_every == 0 || id % bad_every != 0);
        let found: (usize, usize, u64) =
            self.one("SELECT count(*), count(DISTINCT id), coalesce(sum(id), 0) FROM entries");
        assert_eq!(found, (good().count(), good().count(), good().sum()));
    }
}

/// Rows for the `load` job. Every `bad_every`th is bad: in turn unreadable, and refused by the
/// table.
pub fn entries_csv(count: u64, bad_every: u64) -> String {
    (1..=count).fold("id,name,cents\n".to_owned(), |mut text, id| {
        let cents = match id.checked_rem(bad_every) {
            Some(0) if (id / bad_every) % 2 == 1 => "many".to_owned(),
            Some(0) => "-1".to_owned(),
            _ => (id % 1000).to_string(),
        };
        writeln!(text, "{id},name {id},{cents}").unwrap();
        text
    })
}

pub fn wait_for<T>(mut condition: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(value) = condition() {
            return value;
        }
        assert!(
            started.elapsed() < Duration::from_secs(120),
            "waited two minutes in vain"
        );
        std::thread::sleep(Duration::from_millis(3));
    }
}

#[track_caller]
pub fn assert_has(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    for part in parts {
        assert!(text.contains(part), "expected {part:?} in:\n{text}");
    }
}

/// A process that has ended.
#[derive(Debug)]
pub struct Ran {
    /// None after a kill.
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{}\n{}", self.out, self.err);
        self
    }

    #[track_caller]
    pub fn was_killed(self) {
        assert_eq!(self.code, None, "\n{}\n{}", self.out, self.err);
    }

    #[track_caller]
    pub fn says(self, parts: &[&str]) -> Self {
        assert_has(format!("{}{}", self.out, self.err), parts);
        self
    }

    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.out).unwrap()
    }
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        Self {
            code: output.status.code(),
            out: String::from_utf8(output.stdout).unwrap(),
            err: String::from_utf8(output.stderr).unwrap(),
        }
    }
}

/// A process that is killed when this is dropped.
pub struct Running(Option<Child>);

impl Running {
    pub fn of(command: &mut Command) -> Self {
        Self(Some(command.spawn().unwrap()))
    }

    pub fn child(&mut self) -> &mut Child {
        self.0.as_mut().unwrap()
    }

    pub fn signal(&mut self, signal: Signal) {
        kill(nix::unistd::Pid::from_raw(self.child().id() as i32), signal).unwrap();
    }

    pub fn has_ended(&mut self) -> bool {
        self.child().try_wait().unwrap().is_some()
    }

    pub fn wait(mut self) -> Ran {
        wait_for(|| self.has_ended().then_some(()));
        self.0.take().unwrap().wait_with_output().unwrap().into()
    }

    pub fn kill(mut self) -> Ran {
        self.child().kill().unwrap();
        self.wait()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(mut child) = self.0.take() {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}

/// Makes a test of each function on each of these kinds of place. PostgreSQL needs its feature.
#[allow(unused_macros)]
macro_rules! tests_on {
    (memory, $($rest:tt)*) => { tests_on!(@kind memory; $($rest)*); tests_on!($($rest)*); };
    (sqlite, postgres: $($name:ident),* $(,)?) => {
        tests_on!(@kind sqlite; sqlite, postgres: $($name),*);
        #[cfg(feature = "postgres")]
        tests_on!(@kind postgres; sqlite, postgres: $($name),*);
    };
    (@kind $kind:ident; sqlite, postgres: $($name:ident),* $(,)?) => {
        mod $kind {$(
            #[test]
            fn $name() {
                super::$name(&$crate::support::Place::$kind());
            }
        )*}
    };
}
#[allow(unused_imports)]
pub(crate) use tests_on;
