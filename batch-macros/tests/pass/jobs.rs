//! Every kind of job parameter.

use std::{path::PathBuf, str::FromStr};

use batch_runtime::prelude::*;

/// It can be parsed, but neither shown nor compared.
struct Region(usize);

impl FromStr for Region {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Ok(Self(text.len()))
    }
}

fn is_short(name: &impl AsRef<str>) -> Result<(), &'static str> {
    if name.as_ref().len() < 5 { Ok(()) } else { Err("too long") }
}

/// Check the parameters.
#[job(name = "all-kinds", restartable = false, version = "2", steps = ["elsewhere"])]
#[allow(clippy::too_many_arguments)]
fn kinds(
    _job: &Job,
    /// Where to read.
    input: PathBuf,
    #[param(validate = is_short)] name: String,
    #[param(default = 30, identifying = false)] days: u32,
    limit: Option<i64>,
    tags: Vec<String>,
    force: bool,
    #[param(secret, env = "NO_SUCH_TOKEN")] token: Option<String>,
) {
    assert!(input.is_absolute() && force);
    assert_eq!((name.as_str(), days, limit, tags.len(), token), ("Ada", 7, None, 2, None));
}

#[job]
fn opaque(job: &Job, region: Region) -> Result<()> {
    job.run(Tasklet::new("check", |_, _| if region.0 == 2 { Ok(()) } else { Err("wrong".into()) }))
}

fn main() -> Result<()> {
    let launcher = JobLauncher::new(JobRepository::open(":memory:")?);
    let request = |name| kinds::request("in.csv", name, 7, None, ["a".into(), "b".into()], true);
    assert_eq!(launcher.run(request("Ada"))?.status, Status::Completed);
    assert!(matches!(launcher.run(request("Augusta")), Err(LaunchError::InvalidParameters(_))));
    assert_eq!(launcher.run(JobRequest::new("opaque").param("region", "EU"))?.status, Status::Completed);

    let definition = kinds::definition();
    assert_eq!((definition.name(), definition.description()), ("all-kinds", "Check the parameters."));
    assert_eq!(definition.params()[0].help, "Where to read.");
    assert_eq!(definition.params()[2].default.as_deref(), Some("30"));
    Ok(())
}
