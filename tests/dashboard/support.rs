//! A directory with a repository, the program that serves it, and a client.

use std::fmt::Write;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use ureq::http::{HeaderMap, Request};

pub const SECRET: &str = "hunter2-key";
pub const MARKUP: &str = "<img src=x onerror=alert(1)><b id=injected>bold</b>";

/// The directory, and the location of the repository.
pub struct Folder(tempfile::TempDir, String);

impl Folder {
    pub fn new() -> Self {
        Self::with_repository("batch.db".to_owned())
    }

    pub fn with_repository(location: String) -> Self {
        Self(tempfile::tempdir().unwrap(), location)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        std::fs::write(self.path(name), text).unwrap();
    }

    /// Writes `books.csv`, with the year that `year` gives for each number from 1.
    pub fn books<'a>(&self, rows: u64, year: impl Fn(u64) -> &'a str) {
        let mut text = String::from("id,title,year\n");
        (1..=rows).for_each(|id| writeln!(text, "{id},Book {id},{}", year(id)).unwrap());
        self.write("books.csv", &text);
    }

    pub fn app(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_dashboard-app"));
        command
            .args(arguments)
            .current_dir(self.0.path())
            .env_clear()
            .env("BATCH_SHOP_KEY", SECRET)
            .env("BATCH_DATABASE", &self.1);
        command
    }

    /// Runs a job in a process of its own, and returns its execution.
    pub fn run(&self, arguments: &[&str]) -> Value {
        serde_json::from_slice(
            &self
                .app(&["--json", "run"])
                .args(arguments)
                .output()
                .unwrap()
                .stdout,
        )
        .unwrap()
    }

    pub fn serve(&self, arguments: &[&str]) -> Server {
        Server::start(
            self.app(&["serve", "--listen", "127.0.0.1:0"])
                .args(arguments),
        )
    }
}

/// A child that does not outlive its test.
pub struct Process(pub Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub struct Server {
    pub process: Process,
    /// As it was printed, with the token.
    pub login: String,
    pub url: String,
    pub token: String,
}

impl Server {
    pub fn start(command: &mut Command) -> Self {
        let mut process = Process(command.stdout(Stdio::piped()).spawn().unwrap());
        let login = BufReader::new(process.0.stdout.take().unwrap())
            .lines()
            .next()
            .unwrap()
            .unwrap();
        let (url, token) = login.split_once("/?token=").unwrap();
        Self {
            process,
            url: url.to_owned(),
            token: token.to_owned(),
            login,
        }
    }

    pub fn get(&self, path: &str) -> Reply {
        self.send("GET", path, &[], "")
    }

    pub fn post(&self, path: &str, body: Value) -> Reply {
        self.send(
            "POST",
            path,
            &[("content-type", "application/json")],
            &body.to_string(),
        )
    }

    /// Sends a request with the token.
    pub fn send(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &str) -> Reply {
        let bearer = format!("Bearer {}", self.token);
        request(
            method,
            &format!("{}{path}", self.url),
            &[headers, &[("authorization", &bearer)]].concat(),
            body,
        )
    }

    /// Waits until the API shows an execution that passes the test.
    pub fn await_execution(&self, id: i64, test: impl Fn(&Value) -> bool) -> Value {
        eventually("the execution", || {
            Some(self.get(&format!("/api/executions/{id}")).json()).filter(&test)
        })
    }
}

pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
}

impl Reply {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_else(|_| panic!("{} is not JSON", self.body))
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers[name].to_str().unwrap()
    }
}

pub fn request(method: &str, url: &str, headers: &[(&str, &str)], body: &str) -> Reply {
    let config = ureq::Agent::config_builder()
        .http_status_as_error(false)
        .max_redirects(0)
        .proxy(None);
    let agent = config
        .timeout_global(Some(Duration::from_secs(120)))
        .build()
        .new_agent();
    let request = headers
        .iter()
        .fold(Request::builder(), |request, (name, value)| {
            request.header(*name, *value)
        });
    let (head, mut body) = agent
        .run(request.method(method).uri(url).body(body).unwrap())
        .unwrap()
        .into_parts();
    let body = String::from_utf8(body.with_config().read_to_vec().unwrap()).unwrap();
    Reply {
        status: head.status.as_u16(),
        headers: head.headers,
        body,
    }
}

#[track_caller]
pub fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(
            start.elapsed() < Duration::from_secs(60),
            "gave up waiting for {what}"
        );
        std::thread::sleep(Duration::from_millis(25));
    }
}
