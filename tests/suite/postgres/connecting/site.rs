//! Servers and a home directory, on which a table of settings is run.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::support::postgres::{Server, program};
use crate::support::{Place, Ran};

/// Each way in which a row spells the password, whole or in part.
const SECRETS: [&str; 3] = ["ss:word", "ss%3Aword", "hunter"];

pub struct Site {
    servers: Vec<(&'static str, Server)>,
    /// The clients' home and working directory.
    pub home: Place,
    /// Takes connections, and never answers.
    silent: TcpListener,
}

impl Site {
    /// Anybody may log in, but `app` and `slash` need their passwords.
    pub fn new(names: &[&'static str]) -> Self {
        let servers = names.iter().map(|name| (*name, Server::new())).collect();
        let site = Self {
            servers,
            home: Place::sqlite(),
            silent: TcpListener::bind("127.0.0.1:0").unwrap(),
        };
        for (name, server) in &site.servers {
            let place = Place::at(|_| server.url());
            place.execute("CREATE DATABASE shop");
            place.execute(
                "CREATE ROLE app LOGIN SUPERUSER PASSWORD 'p@ss:word'; CREATE ROLE \"me@corp\" LOGIN SUPERUSER;
                 CREATE ROLE slash LOGIN SUPERUSER PASSWORD 'hunter/?#2'",
            );
            site.restart(
                name,
                "local all app scram-sha-256\nhost all app,slash 127.0.0.1/32 scram-sha-256",
                "",
            );
        }
        site
    }

    pub fn server(&self, name: &str) -> &Server {
        &self
            .servers
            .iter()
            .find(|(known, _)| *known == name)
            .unwrap()
            .1
    }

    pub fn restart(&self, name: &str, rules: &str, options: &str) {
        let server = self.server(name);
        let rules = format!("{rules}\nlocal all all trust\nhost all all 127.0.0.1/32 trust\n");
        fs::write(server.directory.join("pg_hba.conf"), rules).unwrap();
        server.crash();
        server.start(&format!(
            "-F -c log_connections=on -c log_statement=all -c log_line_prefix=%p: {options}"
        ));
    }

    /// `{a}` is a server's address and port, `{a.port}` and `{a.dir}` its port and directory.
    /// Nothing is at `{down}`.
    pub fn expand(&self, text: &str) -> String {
        let mut text = text
            .replace("{down}", "127.0.0.2:{a.port}")
            .replace("{silent}", &self.silent.local_addr().unwrap().to_string())
            .replace("{app}", "app:p%40ss%3Aword");
        for (name, server) in &self.servers {
            text = text
                .replace(
                    &format!("{{{name}}}"),
                    &format!("127.0.0.1:{}", server.port),
                )
                .replace(&format!("{{{name}.port}}"), &server.port.to_string())
                .replace(
                    &format!("{{{name}.dir}}"),
                    server.directory.to_str().unwrap(),
                );
        }
        text
    }

    pub fn write(&self, name: &str, mode: u32, content: &str) {
        fs::create_dir_all(self.home.path(name).parent().unwrap()).unwrap();
        let file = self.home.write(name, self.expand(content));
        fs::set_permissions(file, fs::Permissions::from_mode(mode)).unwrap();
    }

    /// Runs a client, and finds the session in which it went on to work.
    fn observe(&self, command: &mut Command, variables: &str) -> (Option<String>, Ran) {
        let logs = || {
            self.servers
                .iter()
                .map(|(_, server)| fs::read(server.directory.join("log")).unwrap())
        };
        let before: Vec<usize> = logs().map(|log| log.len()).collect();
        // The defaults lead nowhere, so that no row can reach a server that is not the test's.
        let defaults = self.expand(
            "PGHOST=127.0.0.2 PGPORT={a.port} PGUSER=batch PGDATABASE=postgres PGSYSCONFDIR=etc",
        );
        command
            .env_clear()
            .env("HOME", self.home.path(""))
            .current_dir(self.home.path(""));
        for variable in defaults.split(' ').chain(variables.split_whitespace()) {
            match variable.split_once('=') {
                Some((name, value)) => command.env(name, value),
                None => command.env_remove(variable.trim_start_matches('-')),
            };
        }
        let ran = Ran::of(command);
        let mut sessions =
            self.servers
                .iter()
                .zip(logs())
                .zip(before)
                .filter_map(|(((name, _), log), start)| {
                    Some(format!(
                        "{name} {}",
                        working_session(&String::from_utf8_lossy(&log[start..]))?
                    ))
                });
        let session = sessions.next();
        assert_eq!(sessions.next(), None, "{command:?} worked on two servers");
        (session, ran)
    }

    #[track_caller]
    pub fn check(&self, table: &str) {
        let mut faults = Vec::new();
        for row in table.lines().map(str::trim).filter(|row| !row.is_empty()) {
            let expanded = self.expand(row);
            let (settings, outcome) = expanded
                .split_once(" => ")
                .or(expanded.split_once(" ~> "))
                .unwrap();
            let (variables, url) = settings.rsplit_once(' ').unwrap_or(("", settings));
            let expected = Some(outcome).filter(|outcome| !outcome.starts_with('!'));
            let (session, ran) =
                self.observe(self.home.command("list --database").arg(url), variables);
            let is_explained = outcome
                .strip_prefix('!')
                .is_none_or(|part| ran.code == Some(1) && ran.err.contains(part));
            let shows_secret = SECRETS
                .iter()
                .any(|secret| format!("{ran:?}").contains(secret));
            if session.as_deref() != expected || !is_explained || shows_secret {
                faults.push(format!("{row}\n    we: {session:?} {}", ran.err));
            }
            if row.contains(" => ") {
                let (session, ran) = self.observe(
                    Command::new(program("psql")).args(["-Xwc", "SELECT", url]),
                    variables,
                );
                if session.as_deref() != expected {
                    faults.push(format!("{row}\n    psql: {session:?} {}", ran.err));
                }
            }
        }
        assert!(faults.is_empty(), "\n{}", faults.join("\n"));
    }
}

/// The user, database and encryption of the first session that did more than ask for the server's
/// role.
fn working_session(log: &str) -> Option<String> {
    let is_probe =
        |line: &str| line.contains("pg_is_in_recovery") || line.contains("transaction_read_only");
    let statements = log
        .lines()
        .filter(|line| line.contains("LOG:  statement:") || line.contains("LOG:  execute"));
    let login = statements
        .filter(|line| !is_probe(line))
        .find_map(|statement| {
            let start = format!(
                "{}:LOG:  connection authorized:",
                statement.split(':').next()?
            );
            log.lines().find(|line| line.starts_with(&start))
        })?;
    let field = |name: &str| login.split_once(name)?.1.split([' ', ',']).next();
    Some(format!(
        "{} {} {}",
        field("user=")?,
        field("database=")?,
        field("protocol=").unwrap_or("plain")
    ))
}
