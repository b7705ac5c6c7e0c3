//! Small jobs for the tests of the command line.

use std::path::PathBuf;

use batch_runtime::prelude::*;
use jiff::civil::Date;

fn is_small(count: &u32) -> Result<(), &'static str> {
    if *count <= 100 {
        Ok(())
    } else {
        Err("at most 100")
    }
}

/// Take one parameter of each kind.
#[job]
#[allow(clippy::too_many_arguments)]
fn kinds(
    job: &Job,
    /// The day to work on.
    day: Date,
    #[param(default = 10, validate = is_small)] count: u32,
    file: Option<PathBuf>,
    region: Vec<String>,
    full: bool,
    #[param(identifying = false)] comment: Option<String>,
    #[param(secret)] api_token: Option<String>,
) -> Result<()> {
    let seen = format!(
        "{day} {count} {:?} {region:?} {full} {comment:?} {}",
        file.as_ref().and_then(|file| file.file_name()),
        api_token.is_some()
    );
    job.run(Tasklet::new("note", |db, _| {
        db.execute_batch("CREATE TABLE IF NOT EXISTS seen (text TEXT)")?;
        db.execute("INSERT INTO seen VALUES (?)", seen)
    }))?;
    Ok(())
}

#[step]
fn complain(message: String, times: usize, panics: bool) -> Result<()> {
    assert!(!panics, "{message}");
    Err(Error::msg("the root cause").context(message.repeat(times)))
}

#[job]
fn fail(
    job: &Job,
    #[param(default = "no")] message: String,
    #[param(default = 1)] times: usize,
    panics: bool,
    #[param(secret)] api_token: Option<String>,
) -> Result<()> {
    job.run(complain::step(
        message + &api_token.unwrap_or_default(),
        times,
        panics,
    ))
}

#[job(restartable = false)]
fn once(job: &Job) -> Result<()> {
    job.run(complain::step("once".to_owned(), 1, false))
}

#[job]
fn twice(job: &Job) -> Result<()> {
    job.run(complain::step("twice".to_owned(), 1, false).start_limit(2))
}

#[step(chunk = 1, retry = Transient, backoff = fixed("1h"))]
fn hold_off(_item: u32) -> Result<(), Transient> {
    Err(Transient::new("not yet"))
}

#[job]
fn back_off(job: &Job) -> Result<()> {
    job.run(hold_off::step().read(IterReader::new([1])).write(Discard))
        .map(drop)
}

/// Holds the write lock, and heeds no stop.
#[job]
fn stuck(job: &Job) -> Result<()> {
    job.run(Tasklet::new("stuck", |db, _| {
        db.execute_batch("CREATE TABLE stuck (n INT)")?;
        std::fs::write("stuck", "")?;
        std::thread::sleep(std::time::Duration::from_secs(600));
        Ok(())
    }))
}

#[step]
fn archive(file: PathBuf) -> Result<()> {
    Ok(std::fs::rename(&file, file.with_extension("done"))?)
}

#[step]
fn measure(file: PathBuf) -> Result<u64> {
    Ok(file.metadata()?.len())
}

#[job]
fn tidy(job: &Job, input: PathBuf) -> Result<()> {
    job.run(measure::step(input.clone()))?;
    job.run(archive::step(input))
}

/// Lets its secret slip in every way that a program might.
#[job]
fn leak(job: &Job, url: Option<String>, #[param(secret)] api_token: String) -> Result<()> {
    job.run(
        Tasklet::new("create", |db, _| {
            db.execute_batch("CREATE TABLE IF NOT EXISTS keys (n INT, key TEXT)")
        })
        .key(url.clone().unwrap_or_default()),
    )?;
    let insert = SqlWriter::new(format!(
        "INSERT INTO keys VALUES (:n, length('{}'))",
        api_token.replace('\'', "''")
    ));
    let numbers = IterReader::new([Number { n: 1 }]);
    job.run(
        ChunkStep::new("insert", batch_runtime::pass_through())
            .read(numbers)
            .write(Tee::new(
                insert,
                JsonWriter::new(format!("{api_token}.json")),
            )),
    )?;
    let quoted = format!("{api_token:?}");
    let json = serde_json::to_string(&api_token)?;
    Err(format!(
        "refused {quoted} {quoted:?} {json} {} {url:?}",
        api_token.trim()
    )
    .into())
}

#[derive(serde::Serialize)]
struct Number {
    n: u32,
}

/// Has one writer of each kind.
#[job]
fn everywhere(job: &Job) -> Result<()> {
    job.run(Tasklet::new("create", |db, _| {
        db.execute_batch("CREATE TABLE numbers (n INT CHECK (n <> 3))")
    }))?;
    let mail =
        FnWriter::new(|number: &Number, _| Ok(std::fs::write(format!("mail-{}", number.n), "")?));
    let odd = batch_runtime::by_value(|n: u32, _| Ok((n % 2 == 1).then_some(Number { n })));
    let step = ChunkStep::new("send", odd)
        .chunk(2)
        .skip(Errors::of::<ConstraintViolation>())
        .skip_limit(1);
    let writers = Tee::new(
        TableWriter::new("numbers"),
        Tee::new(CsvWriter::new("numbers.csv"), mail),
    );
    job.run(step.read(IterReader::new(1..=6)).write(writers))
        .map(drop)
}
