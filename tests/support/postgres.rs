//! A throwaway PostgreSQL on loopback. `BATCH_TEST_POSTGRES` names a server to share instead, and
//! `BATCH_TEST_POSTGRES_BIN` the directory of the server's programs.

use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;

use batch_runtime::Database;
use nix::unistd::{User, geteuid};

pub struct Server {
    pub directory: PathBuf,
    pub port: u16,
    /// Stops the server and removes its directory when its standard input closes, however this process
    /// ends.
    keeper: Child,
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port()
}

pub fn program(name: &str) -> PathBuf {
    let debian = || {
        std::fs::read_dir("/usr/lib/postgresql")
            .ok()?
            .filter_map(|version| Some(version.ok()?.path().join("bin")))
            .max()
    };
    std::env::var_os("BATCH_TEST_POSTGRES_BIN")
        .map(PathBuf::from)
        .or_else(debian)
        .unwrap_or_default()
        .join(name)
}

/// PostgreSQL refuses to run as root.
pub fn unprivileged(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new(program);
    if geteuid().is_root() {
        let nobody = User::from_name("nobody").unwrap().unwrap();
        command.uid(nobody.uid.as_raw()).gid(nobody.gid.as_raw());
    }
    command.current_dir(std::env::temp_dir());
    command
}

pub fn succeed(command: &mut Command) {
    let output = command.output().unwrap_or_else(|error| {
        panic!("cannot run {command:?}: {error}; is PostgreSQL installed?")
    });
    assert!(
        output.status.success(),
        "{command:?}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
}

impl Server {
    pub fn new() -> Self {
        let directory =
            std::env::temp_dir().join(format!("batch-postgres-{:x}", fastrand::u64(..)));
        let port = free_port();
        succeed(
            unprivileged(program("initdb"))
                .args([
                    "--auth=trust",
                    "--username=batch",
                    "--encoding=UTF8",
                    "--locale=C",
                    "--no-sync",
                ])
                .arg(&directory),
        );
        let script = r#"read -r _; "$0" stop -D "$1" -m immediate; rm -rf "$1""#;
        let mut keeper = unprivileged("sh");
        keeper
            .args(["-c", script])
            .arg(program("pg_ctl"))
            .arg(&directory)
            .process_group(0);
        let server = Self {
            keeper: keeper
                .stdin(Stdio::piped())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
            directory,
            port,
        };
        server.start("");
        server
    }

    pub fn start(&self, more_options: &str) {
        let options = format!(
            "-p {} -h 127.0.0.1 -k {} -N 300 {more_options}",
            self.port,
            self.directory.display()
        );
        succeed(
            unprivileged(program("pg_ctl"))
                .args(["start", "-w", "-o", &options, "-l"])
                .arg(self.directory.join("log"))
                .arg("-D")
                .arg(&self.directory),
        );
    }

    /// Ends the server without a checkpoint, losing the commits that it has not written out.
    pub fn crash(&self) {
        succeed(
            unprivileged(program("pg_ctl"))
                .args(["stop", "-m", "immediate", "-D"])
                .arg(&self.directory),
        );
    }

    pub fn url(&self) -> String {
        format!("postgres://batch@127.0.0.1:{}/postgres", self.port)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.keeper.wait();
    }
}

/// The URL of the server that tests share.
pub fn shared() -> String {
    static SERVER: OnceLock<Server> = OnceLock::new();
    std::env::var("BATCH_TEST_POSTGRES").unwrap_or_else(|_| SERVER.get_or_init(Server::new).url())
}

/// A URL on the same server that leads to a new, empty schema.
pub fn new_schema(server: &str) -> String {
    let schema = format!("test_{:x}", fastrand::u64(..));
    Database::open(server)
        .unwrap()
        .connect()
        .unwrap()
        .execute_batch(&format!("CREATE SCHEMA {schema}"))
        .unwrap();
    format!(
        "{server}{}options=-csearch_path%3D{schema}",
        if server.contains('?') { '&' } else { '?' }
    )
}
