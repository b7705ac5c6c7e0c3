use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use nix::sys::resource::{UsageWho, getrusage};

use crate::data::{self, Shape, Total};

pub struct Bench {
    directory: std::rc::Rc<tempfile::TempDir>,
    pub rows: i64,
    rounds: usize,
    words: Vec<String>,
}

pub struct Contender {
    pub name: String,
    pub program: PathBuf,
    pub arguments: Vec<String>,
    pub expected: Total,
}

/// This program with these arguments, which are split at spaces.
pub fn own(name: &str, arguments: &str, expected: Total) -> Contender {
    let arguments = arguments.split_whitespace().map(str::to_owned).collect();
    Contender {
        name: name.to_owned(),
        program: std::env::current_exe().unwrap_or_default(),
        arguments,
        expected,
    }
}

impl Bench {
    pub fn new(words: Vec<String>) -> Result<Self> {
        let number = |name, default| std::env::var(name).map_or(Ok(default), |text| text.parse());
        // Under the build directory, since the system's temporary one may not be on a disk.
        let directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
        std::env::set_current_dir(directory.path())?;
        Ok(Self {
            directory: directory.into(),
            rows: number("BENCH_ROWS", 1_000_000)?,
            rounds: number("BENCH_ROUNDS", 5)? as usize,
            words,
        })
    }

    /// For what is too slow to repeat.
    pub fn once(&self) -> Self {
        Self {
            directory: self.directory.clone(),
            rows: self.rows,
            rounds: 1,
            words: Vec::new(),
        }
    }

    pub fn wants(&self, group: &str) -> bool {
        self.words.is_empty() || self.words.iter().any(|word| group.contains(word))
    }

    pub fn input(&self, name: &str, shape: Shape, rows: i64) -> Result<Total> {
        let total = data::write(Path::new(name), shape, rows)?;
        std::fs::File::open(name)?.sync_all()?;
        Ok(total)
    }

    /// Empties the directory `run`, where contenders keep their databases and outputs.
    pub fn clear(&self) -> Result<()> {
        let _ = std::fs::remove_dir_all("run");
        Ok(std::fs::create_dir(self.directory.path().join("run"))?)
    }

    pub fn output(&self, contender: &Contender) -> Result<String> {
        finish(Command::new(&contender.program).args(&contender.arguments))
    }

    /// Prints each contender's median time and its ratio to the first's, and returns the medians.
    /// `outcome` is given a contender's standard output, and finds what it has done.
    pub fn race(
        &self,
        title: &str,
        contenders: &[Contender],
        prepare: impl Fn() -> Result<()>,
        outcome: impl Fn(&str) -> Result<Total>,
    ) -> Result<Vec<f64>> {
        let mut times = vec![Vec::new(); contenders.len()];
        let mut accounts = Vec::new();
        // The first round warms the caches, and counts memory and flushes under a tracer.
        for round in 0..=self.rounds {
            for (contender, times) in contenders.iter().zip(&mut times) {
                prepare()?;
                let started = Instant::now();
                let output = match round {
                    0 => finish(
                        Command::new(std::env::current_exe()?)
                            .arg("account")
                            .arg(&contender.program)
                            .args(&contender.arguments),
                    )?,
                    _ => self
                        .output(contender)
                        .inspect(|_| times.push(started.elapsed().as_secs_f64()))?,
                };
                let found =
                    outcome(&output).with_context(|| format!("{title}, {}", contender.name))?;
                ensure!(
                    found == contender.expected,
                    "{title}, {}: found {found:?}, expected {:?}",
                    contender.name,
                    contender.expected
                );
                accounts.extend(
                    (round == 0)
                        .then(|| std::fs::read_to_string("account.txt"))
                        .transpose()?,
                );
            }
        }
        times
            .iter_mut()
            .for_each(|times| times.sort_by(f64::total_cmp));
        let medians: Vec<f64> = times.iter().map(|times| times[times.len() / 2]).collect();
        println!(
            "\n{title:<58} {:>8} {:>7} {:>7} {:>7} {:>8}",
            "seconds", "spread", "ratio", "MB", "flushes"
        );
        for ((contender, times), (median, account)) in contenders
            .iter()
            .zip(&times)
            .zip(medians.iter().zip(accounts))
        {
            let spread = (times[times.len() - 1] - times[0]) / median * 100.0;
            println!(
                "  {:<56} {median:>8.3} {spread:>6.0}% {:>7.2} {account}",
                contender.name,
                median / medians[0]
            );
        }
        Ok(medians)
    }
}

fn finish(command: &mut Command) -> Result<String> {
    let output = command
        .env("BATCH_DATABASE", "run/batch.db")
        .output()
        .with_context(|| format!("cannot run {command:?}"))?;
    ensure!(
        output.status.success(),
        "{command:?}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(String::from_utf8(output.stdout)?)
}

/// Runs a contender, and notes its peak memory and, where strace is installed, its flushes.
pub fn account(command: &[String]) -> Result<()> {
    let tracer = "strace --follow-forks --seccomp-bpf --trace=fsync,fdatasync --output=flushes.txt";
    let traced = Command::new("strace")
        .arg("-V")
        .stdout(Stdio::null())
        .status()
        .is_ok();
    let words: Vec<&str> = tracer
        .split(' ')
        .filter(|_| traced)
        .chain(command.iter().map(String::as_str))
        .collect();
    ensure!(Command::new(words[0]).args(&words[1..]).status()?.success());
    let flushes = if traced {
        std::fs::read_to_string("flushes.txt")?
            .matches("sync(")
            .count()
            .to_string()
    } else {
        "-".to_owned()
    };
    Ok(std::fs::write(
        "account.txt",
        format!(
            "{:>7.1} {flushes:>8}",
            getrusage(UsageWho::RUSAGE_CHILDREN)?.max_rss() as f64 / 1024.0
        ),
    )?)
}
