//! Web pages, a JSON API and Prometheus metrics over a job repository. The `serve` command runs
//! a [`Dashboard`], and an axum application can mount one.

mod actions;
mod api;
mod download;
mod guard;
mod history;
mod metrics;
mod pages;
mod problem;
mod remedies;
mod routes;
mod search;
mod site;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use batch_core::error::{Context, Error, Result, fail};

use crate::control::{JobHandle, JobOperator, JobRegistry};
use crate::step::Settings;

/// The dashboard of one repository. Clones share the jobs that were launched through it.
///
/// ```
/// use batch_runtime::{dashboard::Dashboard, prelude::*};
///
/// let operator = JobOperator::new(JobLauncher::new(JobRepository::open(":memory:")?));
/// let dashboard = Dashboard::new(operator)?.read_only(true).allow_host("ops.example.com");
/// let app: axum::Router = axum::Router::new().nest("/batch", dashboard.router());
/// println!("{}", dashboard.login_url("https://ops.example.com/batch"));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Dashboard {
    operator: JobOperator,
    jobs: JobRegistry,
    settings: BTreeMap<String, Settings>,
    token: String,
    /// The cookie's value. Browsers send a cookie to every port of a host, so it is not the token.
    cookie: String,
    hosts: Vec<String>,
    read_only: bool,
    launched: Arc<Mutex<Vec<JobHandle>>>,
}

impl Dashboard {
    /// The environment variable that fixes the token.
    pub const TOKEN_VARIABLE: &str = "BATCH_DASHBOARD_TOKEN";

    /// A dashboard that answers only for loopback hosts. Its token is random, unless
    /// [`TOKEN_VARIABLE`](Self::TOKEN_VARIABLE) is set.
    pub fn new(operator: JobOperator) -> Result<Self> {
        let dashboard = Self {
            jobs: operator.launcher().jobs()?,
            operator,
            settings: BTreeMap::new(),
            token: random()?,
            cookie: random()?,
            hosts: ["localhost", "127.0.0.1", "::1"].map(str::to_owned).into(),
            read_only: false,
            launched: Arc::default(),
        };
        match std::env::var_os(Self::TOKEN_VARIABLE) {
            Some(token) => dashboard
                .token(token.to_string_lossy())
                .context(Self::TOKEN_VARIABLE),
            None => Ok(dashboard),
        }
    }

    /// Fixes the token. Whoever has it can do all that the dashboard can, so make it long and
    /// random.
    pub fn token(self, token: impl Into<String>) -> Result<Self> {
        let token = token.into();
        if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            fail!("a token must be one or more printable ASCII characters, without spaces");
        }
        Ok(Self { token, ..self })
    }

    /// With `true`, nothing can be launched, stopped, restarted or abandoned. Default `false`.
    pub fn read_only(self, read_only: bool) -> Self {
        Self { read_only, ..self }
    }

    /// Also answers for this host name or address, on any port. `0.0.0.0` stands for every IP
    /// address.
    pub fn allow_host(mut self, host: impl AsRef<str>) -> Self {
        self.hosts.push(guard::host_name(host.as_ref()).to_owned());
        self
    }

    /// Launches and restarts this job with these settings, in place of the launcher's.
    pub fn job_settings(mut self, job: impl Into<String>, settings: Settings) -> Self {
        self.settings.insert(job.into(), settings);
        self
    }

    /// The address that signs a browser in, given the one at which the dashboard is served.
    pub fn login_url(&self, url: &str) -> String {
        site::with_query(url, &[("token", &self.token)])
    }

    /// Its routes, to serve as they are or to nest under a path.
    pub fn router<S>(&self) -> axum::Router<S> {
        routes::all(Arc::new(self.clone())).with_state(())
    }

    /// Stops the jobs that were launched through it at the end of their chunks, and waits for them.
    pub fn stop_jobs(&self) -> Result<()> {
        let jobs = std::mem::take(&mut *self.launched());
        jobs.iter().for_each(JobHandle::stop);
        jobs.into_iter()
            .map(|job| job.join().map(drop))
            .fold(Ok(()), Result::and)
    }

    fn launched(&self) -> MutexGuard<'_, Vec<JobHandle>> {
        self.launched.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Shows no token.
impl fmt::Debug for Dashboard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Dashboard")
            .field("hosts", &self.hosts)
            .field("read_only", &self.read_only)
            .finish_non_exhaustive()
    }
}

fn random() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes)
        .map_err(|why| Error::msg(why).context("cannot make a random token"))?;
    Ok(format!("{:032x}", u128::from_ne_bytes(bytes)))
}
